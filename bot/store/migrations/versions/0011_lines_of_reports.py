"""The workflow of each nightly's report, and how far each run's failed jobs have been read."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_WORKFLOWS = """
UPDATE reports SET workflow = COALESCE((
    SELECT MAX(runs.workflow) FROM runs
    WHERE runs.repo_id = reports.repo_id AND runs.run = CAST(reports.run_id AS TEXT)
), '') WHERE run_id IS NOT NULL
"""


def upgrade() -> None:
    op.add_column("reports", sa.Column("workflow", sa.Text(), nullable=False, server_default=""))
    op.execute(sa.text(_WORKFLOWS))
    surveyed = sa.Column("surveyed", sa.Integer(), nullable=False, server_default="0")
    op.add_column("sightings", surveyed)
