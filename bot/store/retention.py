"""Deleting what is old. Rows go first, so a crash leaves only orphaned files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, not_, select

from bot.model.history import BENCHMARK_RUNS, BREAKAGE_RUNS, PastRun, Window
from bot.store.orphans import delete_orphans
from bot.store.repositories import Store
from bot.store.tables import (
    artifacts,
    breakages,
    budgets,
    looks,
    metadata,
    receipts,
    reports,
    repositories,
    runs,
)

# The newest run may be incomplete, so the ones before it may be the baseline.
_BASELINE_RUNS = 5
_EVERY_RUN = 10**9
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
        history = store.of(repo.repo_id).history
        past = {place: history.of(*place, most=_EVERY_RUN).runs for place in history.suites()}
        _expire_history(store, repo.repo_id, past, now - keep.results)
        _expire_artifacts(store, repo.repo_id, past.values(), now - keep.artifacts)
        delete_orphans(store, repo.repo_id, now)


def _newest(past: Sequence[PastRun], measured: int, tested: int) -> set[int]:
    return {run.run_id for run in (*Window(measured).measured(past), *Window(tested).tested(past))}


def _expire_history(
    store: Store, repo_id: int, past: Mapping[tuple[str, str], Sequence[PastRun]], before: datetime
) -> None:
    """What was imported is old by nature, and does not grow. An open breakage keeps its runs."""
    standing, c = store.db.find(breakages, repo_id=repo_id, ended_at=None), runs.c
    # A run with no results is remembered for a while however old, so as not to be visited again.
    expired = runs.delete().where(c.repo_id == repo_id, (c.folder != "") | (c.visited_at < before))
    store.db.execute(expired.where(c.suite == ""))
    for (suite, branch), own in past.items():
        began = [b.began_at for b in standing if (b.suite, b.branch) == (suite, branch)]
        limit, needed = min([before, *began]), _newest(own, BREAKAGE_RUNS, BENCHMARK_RUNS)
        for run in own:
            if run.run_id and run.created_at < limit and run.run_id not in needed:
                store.db.execute(expired.where(c.suite == suite, c.run == str(run.run_id)))


def _expire_artifacts(
    store: Store, repo_id: int, past: Iterable[Sequence[PastRun]], before: datetime
) -> None:
    """A run's go together: part of them would pass for a run that had fewer tests."""
    baselines = {run_id for own in past for run_id in _newest(own, _BASELINE_RUNS, _BASELINE_RUNS)}
    unused = (
        select(artifacts.c.run_id)
        .where(artifacts.c.repo_id == repo_id)
        .group_by(artifacts.c.run_id)
        .having(func.max(artifacts.c.used_at) < before)
    )
    for row in store.db.rows(unused):
        if row.run_id not in baselines:
            store.db.remove(artifacts, repo_id=repo_id, run_id=row.run_id)
