"""Flakes seen in pull requests, and the size of an accepted slowdown."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("acceptances", sa.Column("slowdowns", sa.JSON()))
    op.create_table(
        "pull_flakes",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("suite", sa.Text(), primary_key=True),
        sa.Column("pull_request", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("sha", sa.Text(), primary_key=True),
        sa.Column("failures", sa.JSON(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
    )
