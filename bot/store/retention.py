"""Deleting what is old. Rows go first, so a crash leaves only orphaned files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, func, not_, select

from bot.store.breakages import DERIVED_RUNS
from bot.store.history import BENCHMARK_RUNS
from bot.store.orphans import delete_orphans
from bot.store.repositories import Store
from bot.store.tables import (
    artifacts,
    breakages,
    budgets,
    looks,
    metadata,
    past_runs,
    receipts,
    reports,
    repositories,
    run_facts,
)

# The newest run may be incomplete, so the ones before it may be the baseline.
_BASELINE_RUNS = 5
# Longer than GitHub redelivers, which is 7 days on Enterprise Server.
_RECEIPTS = timedelta(days=14)


@dataclass(frozen=True)
class Keep:
    results: timedelta
    # Since its last use.
    artifacts: timedelta


def expire(store: Store, keep: Keep, now: datetime) -> None:
    """A removed repository's data is left alone, so that all of it can come back."""
    db, c = store.db, repositories.c
    removed = select(c.repo_id).where(c.purge_at.is_not(None))
    for table in metadata.tables.values():
        spared = [table.c.repo_id.in_(removed)] if "repo_id" in table.c else []
        spared += [reports.c.archived.is_not(None)] if table is reports else []
        for age in (column for column in table.c if column.info.get("age")):
            db.execute(table.delete().where(age < now - keep.results, *map(not_, spared)))
    db.execute(receipts.delete().where(receipts.c.received_at < now - _RECEIPTS))
    db.execute(looks.delete().where(looks.c.asked_at < now - _RECEIPTS))
    db.execute(budgets.delete().where(budgets.c.resets_at < now - timedelta(days=1)))
    for repo in db.rows(select(c.repo_id).where(c.purge_at.is_(None))):
        query = past_runs.select().where(past_runs.c.repo_id == repo.repo_id)
        past = db.rows(query.order_by(past_runs.c.created_at.desc()))
        _expire_history(store, repo.repo_id, past, now - keep.results)
        _expire_artifacts(store, repo.repo_id, past, now - keep.artifacts)
        delete_orphans(store, repo.repo_id, now)


def _newest(past: Sequence[Row[Any]], measured: int, tested: int) -> Iterator[Row[Any]]:
    """Those among the newest of some suite, branch, workflow and platform."""
    seen: Counter[tuple[object, ...]] = Counter()
    most = {"measured": measured, "tested": tested}
    for row in past:
        lines = [
            (row.suite, row.branch, row.workflow_id, column, platform)
            for column in most
            for platform in getattr(row, column)
        ]
        seen.update(lines)
        if any(seen[line] <= most[line[3]] for line in lines):
            yield row


def _expire_history(store: Store, repo_id: int, past: Sequence[Row[Any]], before: datetime) -> None:
    """What was imported is old by nature, and does not grow. An open breakage keeps its runs."""
    needed = {(row.suite, row.run) for row in _newest(past, DERIVED_RUNS, BENCHMARK_RUNS)}
    standing = store.db.find(breakages, repo_id=repo_id, ended_at=None)
    began = {
        (b.suite, b.branch): b.began_at
        for b in sorted(standing, key=lambda b: -b.began_at.timestamp())
    }

    def has_expired(row: Row[Any], run: str) -> bool:
        is_old = row.created_at < min(before, began.get((row.suite, row.branch), before))
        return is_old and (row.suite, run) not in needed

    for row in past:
        if row.run.isdecimal() and has_expired(row, row.run):
            store.db.remove(past_runs, repo_id=repo_id, suite=row.suite, run=row.run)
    old = run_facts.select().filter_by(repo_id=repo_id).where(run_facts.c.created_at < before)
    for row in store.db.rows(old):
        if has_expired(row, str(row.run_id)):
            store.db.remove(run_facts, repo_id=repo_id, suite=row.suite, run_id=row.run_id)


def _expire_artifacts(
    store: Store, repo_id: int, past: Sequence[Row[Any]], before: datetime
) -> None:
    """A run's go together: part of them would pass for a run that had fewer tests."""
    baselines = {row.run for row in _newest(past, _BASELINE_RUNS, _BASELINE_RUNS)}
    unused = (
        select(artifacts.c.run_id)
        .where(artifacts.c.repo_id == repo_id)
        .group_by(artifacts.c.run_id)
        .having(func.max(artifacts.c.used_at) < before)
    )
    for row in store.db.rows(unused):
        if str(row.run_id) not in baselines:
            store.db.remove(artifacts, repo_id=repo_id, run_id=row.run_id)
