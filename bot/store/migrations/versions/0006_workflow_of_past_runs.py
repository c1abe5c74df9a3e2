"""Each past run's workflow, so that each has a window of its own."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    column = sa.Column("workflow_id", sa.BigInteger(), nullable=False, server_default="0")
    op.add_column("past_runs", column)
