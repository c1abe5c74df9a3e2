"""Backlogs, watched repositories' ids, ended sessions and runners' labels."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("diagnoses", sa.Column("runner_label", sa.Text(), nullable=True))
    op.create_table(
        "backlogs",
        sa.Column("repo_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("suite", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("branch", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("platform", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("repo_id", "suite", "branch", "platform"),
    )
    op.create_table(
        "watched",
        sa.Column("repo_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("watched_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("read_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("repo_id", "name", "watched_id"),
    )
    op.create_table(
        "ended_sessions",
        sa.Column("digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
