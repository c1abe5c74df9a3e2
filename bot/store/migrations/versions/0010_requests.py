"""One table of requests takes the place of dispatches, re-runs, messages and their budget."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

_COMMANDED = "WHERE about LIKE 'attempt of run % at command %'"


def upgrade() -> None:
    requests = op.create_table(
        "requests",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("purpose", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("run_id", sa.BigInteger()),
        sa.Column("sha", sa.Text()),
        sa.Column("counted", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("asked_at", sa.Double()),
    )
    rows = {(row["repo_id"], row["purpose"]): row for row in _requests()}
    for r in _rows("spending"):
        kind = "rerun" if r.purpose.startswith("rerun ") else "dispatch"
        only_counted = _request(r.repo_id, r.purpose, kind, r.spent_at, "wanted", {})
        row = rows.setdefault((r.repo_id, r.purpose), only_counted)
        row.update(counted=True, created_at=r.spent_at)
    op.bulk_insert(requests, list(rows.values()))
    op.execute(sa.text(f"DELETE FROM memos {_COMMANDED}"))
    for table in ("dispatches", "reruns", "messages", "spending"):
        op.drop_table(table)


def _requests() -> Iterator[dict[str, Any]]:
    for r in _rows("dispatches"):
        purpose, details = f"{r.command_id}:{r.workflow}", {"workflow": r.workflow, "ref": r.ref}
        state = "started" if r.run_id else "asked"
        row = _request(r.repo_id, purpose, "dispatch", r.requested_at, state, details, r.run_id)
        yield row | {"sha": None if purpose.startswith("bisect:") else r.sha}
    for r in _rows("reruns"):
        purpose = f"rerun {r.run_id} {r.attempt} {r.job}"
        details = {"attempt": r.attempt, "job": r.job, "why": r.why}
        yield _request(r.repo_id, purpose, "rerun", r.asked_at, r.state, details, r.run_id)
    for r in _rows("messages"):
        state, details = "started" if r.sent else "wanted", {"text": r.text}
        yield _request(r.repo_id, f"message {r.id}", "message", r.written_at, state, details)
    for r in _rows(f"memos {_COMMANDED}"):
        run, command = re.findall(r"run (\d+) at command (.*)", r.about)[0]
        purpose, details = f"{command}:rerun {run}", {"attempt": int(r.fact)}
        kind = "commanded rerun"
        yield _request(r.repo_id, purpose, kind, r.written_at, "asked", details, int(run))


def _request(
    repo_id: int,
    purpose: str,
    kind: str,
    at: float,
    state: str,
    details: dict[str, Any],
    run_id: int | None = None,
) -> dict[str, Any]:
    times = {"created_at": at, "asked_at": None if state == "wanted" else at}
    rest = {"details": details, "run_id": run_id, "sha": None, "counted": False, "state": state}
    return {"repo_id": repo_id, "purpose": purpose, "kind": kind, **times, **rest}


def _rows(source: str) -> Sequence[sa.Row[Any]]:
    return op.get_bind().execute(sa.text(f"SELECT * FROM {source}")).all()
