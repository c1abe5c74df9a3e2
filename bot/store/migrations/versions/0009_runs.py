"""One table holds the trusted runs: their results, their facts, and that they were visited."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_Rows = Sequence[sa.Row[Any]]
_JOINED = ("past_runs", "run_facts", "visited_runs")
_BLANK = {
    **dict.fromkeys(["branch", "sha", "url", "workflow", "folder", "facts_folder"], ""),
    **dict.fromkeys(["standalone", "live", "has_failures"], False),
    **dict.fromkeys(["attempt", "visited_at"], 0),
    "tested": [],
    "measured": [],
    "versions": {},
}


def upgrade() -> None:
    runs = op.create_table(
        "runs",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("suite", sa.Text(), primary_key=True),
        sa.Column("run", sa.Text(), primary_key=True),
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("sha", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("standalone", sa.Boolean(), nullable=False),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("tested", sa.JSON(), nullable=False),
        sa.Column("measured", sa.JSON(), nullable=False),
        sa.Column("has_failures", sa.Boolean(), nullable=False),
        sa.Column("versions", sa.JSON(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("facts_folder", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("visited_at", sa.Double(), nullable=False),
    )
    op.create_index("runs_by_time", "runs", ["repo_id", "suite", "branch", "created_at"])
    op.create_index("runs_by_run", "runs", ["repo_id", "run"])
    connection = op.get_bind()
    old = [sa.Table(name, sa.MetaData(), autoload_with=connection) for name in _JOINED]
    # A repository at a time, so that a large installation fits in memory.
    for (repo_id,) in connection.execute(sa.union(*(sa.select(t.c.repo_id) for t in old))).all():
        rows = (connection.execute(t.select().filter_by(repo_id=repo_id)).all() for t in old)
        op.bulk_insert(runs, [{**row, "repo_id": repo_id} for row in _joined(*rows)])
    for name in (*_JOINED, "looked_up"):
        op.drop_table(name)


def _joined(past_runs: _Rows, run_facts: _Rows, visited_runs: _Rows) -> list[dict[str, object]]:
    by_run: dict[str, dict[str, dict[str, object]]] = {}

    def add(run: object, suite: str, **values: object) -> None:
        suites = by_run.setdefault(str(run), {})
        suites.setdefault(suite, {**_BLANK, "run": str(run), "suite": suite}).update(values)

    for row in past_runs:
        same = (
            "branch",
            "sha",
            "url",
            "created_at",
            "tested",
            "measured",
            "has_failures",
            "folder",
        )
        versions = row.platform_versions
        if versions is None:
            # The first release kept one list for all platforms.
            versions = dict.fromkeys([*row.tested, *row.measured], row.versions)
        add(row.run, row.suite, **{name: getattr(row, name) for name in same}, versions=versions)
    for row in run_facts:
        named = {name: row.run[name] for name in ("sha", "url", "workflow", "standalone", "live")}
        place = {"branch": row.branch, "created_at": row.created_at, "facts_folder": row.folder}
        add(row.run_id, row.suite, **named, **place)
    for row in visited_runs:
        if str(row.run_id) not in by_run:
            add(row.run_id, "", created_at=row.visited_at)
        for suite in by_run[str(row.run_id)]:
            add(row.run_id, suite, attempt=row.attempt, visited_at=row.visited_at)
    return [row for suites in by_run.values() for row in suites.values()]
