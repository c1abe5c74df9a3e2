"""Breakages, what they are derived from, and the messages about them."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("past_runs", sa.Column("platform_versions", sa.JSON()))
    op.create_table(
        "run_facts",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("suite", sa.Text(), primary_key=True),
        sa.Column("run_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("run", sa.JSON(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
    )
    op.create_index("run_facts_by_time", "run_facts", ["repo_id", "suite", "branch", "created_at"])
    op.create_table(
        "breakages",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("suite", sa.Text(), primary_key=True),
        sa.Column("branch", sa.Text(), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("began_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("breakage", sa.JSON(), nullable=False),
    )
    op.create_table(
        "looked_up",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("suite", sa.Text(), primary_key=True),
        sa.Column("branch", sa.Text(), primary_key=True),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("written_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "messages",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("sent", sa.Boolean(), nullable=False),
        sa.Column("written_at", sa.Double(), nullable=False),
    )
