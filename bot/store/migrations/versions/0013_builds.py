"""Other CIs' builds, what their jobs send, and the tokens that they send it with."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "tokens",
        _key("repo_id", sa.BigInteger),
        _key("id", sa.Text),
        *_required(sa.Text, "digest"),
        *_required(sa.Boolean, "baselines"),
        *_required(sa.Double, "created_at"),
        sa.Column("used_at", sa.Double),
        sa.Column("minute", sa.BigInteger),
        sa.Column("uses", sa.Integer),
    )
    op.create_index("tokens_by_digest", "tokens", ["digest"])
    op.create_table(
        "builds",
        _key("repo_id", sa.BigInteger),
        _key("id", sa.BigInteger),
        _key("attempt", sa.Integer),
        *_required(sa.BigInteger, "workflow_id"),
        *_required(sa.Text, "pipeline", "number", "event", "sha", "tested", "branch"),
        *_required(sa.Text, "head_owner", "base_branch", "base_sha", "url", "token_id"),
        sa.Column("pull_request", sa.Integer),
        sa.Column("head_repo_id", sa.BigInteger),
        *_required(sa.JSON, "statuses", "old_endings"),
        *_required(sa.Boolean, "held"),
        *_required(sa.Double, "created_at", "updated_at"),
        sa.Column("conclusion", sa.Text),
    )
    op.create_index("builds_by_commit", "builds", ["repo_id", "sha"])
    op.create_index("builds_by_time", "builds", ["repo_id", "created_at"])
    op.create_table(
        "uploads",
        _key("repo_id", sa.BigInteger),
        _key("id", sa.BigInteger),
        *_required(sa.BigInteger, "build_id", "size", "log_size"),
        *_required(sa.Integer, "attempt"),
        *_required(sa.Text, "name", "digest", "url", "folder"),
        *_required(sa.Boolean, "failed", "has_results"),
        *_required(sa.Double, "created_at"),
    )
    op.create_index("uploads_by_build", "uploads", ["repo_id", "build_id"])
