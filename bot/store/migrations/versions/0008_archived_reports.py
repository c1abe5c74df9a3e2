"""Each report says which suites archived it, and a removed repository's data stays 30 days."""

import sqlalchemy as sa
import yaml
from alembic import op
from pydantic import TypeAdapter

from bot.model.text import decode

revision = "0008"
down_revision = "0007"

_THIRTY_DAYS = 30 * 86400
_reports = sa.table(
    "reports",
    sa.column("repo_id", sa.BigInteger),
    sa.column("subject", sa.Text),
    sa.column("trusted", sa.Boolean),
    sa.column("concerns", sa.JSON),
    sa.column("archived", sa.JSON),
)


def upgrade() -> None:
    op.add_column("reports", sa.Column("archived", sa.JSON(none_as_null=True)))
    configs = op.get_bind().execute(sa.text("SELECT repo_id, config FROM repositories"))
    for repo_id, config in configs.all():
        _archive(repo_id, _archiving(bytes(config or b"")))
    op.execute(
        f"UPDATE repositories SET purge_at = removed_at + {_THIRTY_DAYS} "
        "WHERE purge_at IS NOT NULL AND full_name <> ''"
    )


def _archiving(config: bytes) -> dict[str, bool] | None:
    """By suite, whether it keeps an archive. None where the config cannot be read.

    It does not use the config's schema, which goes on changing after this migration.
    """
    is_on = TypeAdapter(bool).validate_python
    try:
        suites = (yaml.safe_load(decode(config)) or {}).get("suites") or {}
        return {str(name): is_on((s or {}).get("archive") or False) for name, s in suites.items()}
    except (yaml.YAMLError, AttributeError, ValueError):
        return None


def _archive(repo_id: int, archiving: dict[str, bool] | None) -> None:
    """A suite that the config no longer names may be an archived one under its former name."""
    if archiving is not None and not any(archiving.values()):
        return
    connection, c = op.get_bind(), _reports.c
    nightly = c.subject.like("run:%") | c.subject.like("foreign:%")
    query = sa.select(c.subject, c.concerns).where(c.repo_id == repo_id, c.trusted, nightly)
    for subject, concerns in connection.execute(query).all():
        if suites := sorted(name for name in concerns if (archiving or {}).get(name, True)):
            this = _reports.update().where(c.repo_id == repo_id, c.subject == subject)
            connection.execute(this.values(archived=suites))
