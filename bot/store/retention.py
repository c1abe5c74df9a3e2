"""Deleting what is old, and finding what is lost. Rows go first, so a crash only orphans files."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, not_, select

from bot.compare.history import FAILED, POINTS, STATUSES
from bot.model.history import BENCHMARK_RUNS, BREAKAGE_RUNS, PastRun, Window
from bot.store.blobs import Blobs
from bot.store.history import past_run, table_path
from bot.store.repositories import Store
from bot.store.tables import (
    artifacts,
    backlogs,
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
# Files that no row names stay this long after they are found. A reader or a backup may have seen
# the row, or the folder is yet to get it.
GRACE = timedelta(hours=5)
_READERS = 8


@dataclass(frozen=True)
class Keep:
    results: timedelta
    # Since its last use.
    artifacts: timedelta


def expire(store: Store, keep: Keep, now: datetime) -> None:
    """Deletes what is old, but not from a removed repository, so that all of it can come back."""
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
        store.of(repo.repo_id).builds.expire(now - keep.artifacts, now - keep.results)
        _delete_orphans(store, repo.repo_id, now)


def _newest(past: Sequence[PastRun], measured: int, tested: int) -> set[int]:
    return {run.run_id for run in (*Window(measured).measured(past), *Window(tested).tested(past))}


def _expire_history(
    store: Store, repo_id: int, past: Mapping[tuple[str, str], Sequence[PastRun]], before: datetime
) -> None:
    """Deletes old runs, but not imported ones, which do not grow, nor an open breakage's."""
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
    """Deletes a run's together, since part of them would pass for a run that had fewer tests."""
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


def _delete_orphans(store: Store, repo_id: int, now: datetime) -> None:
    stored = store.of(repo_id).values.orphans()
    known = stored.get() or {}
    orphans = set(store.blobs.folders(repo_id)) - _named(store, repo_id)
    since = {folder: known.get(folder, now.timestamp()) for folder in orphans}
    for folder in orphans:
        if since[folder] <= (now - GRACE).timestamp():
            store.blobs.delete(folder)
            del since[folder]
    if since != known:
        stored.set(since, now)


def _named(store: Store, repo_id: int) -> set[str]:
    return {
        folder
        for table in metadata.tables.values()
        for column in table.c
        if column.name.endswith("folder")
        for (folder,) in store.db.rows(select(column).where(table.c.repo_id == repo_id))
    }


def count_losses(store: Store) -> Counter[str]:
    """Counts lost or cut folders by kind. Rows are read first, since a file precedes its row."""
    db, blobs, lost = store.db, store.blobs, Counter[str]()
    named = {table.name: table.c.folder for table in (artifacts, reports, backlogs)}
    with ThreadPoolExecutor(_READERS) as pool:
        for kind, column in (named | {"facts": runs.c.facts_folder}).items():
            folders = [folder for (folder,) in db.rows(select(column)) if folder]
            lost[kind] = list(pool.map(blobs.is_whole, folders)).count(False)
        past = map(past_run, db.rows(runs.select()))
        lost["history"] = sum(pool.map(lambda run: _lacks_a_table(blobs, run), past))
    return +lost


def _lacks_a_table(blobs: Blobs, run: PastRun) -> bool:
    held = {POINTS: run.measured, STATUSES: run.tested, FAILED: run.has_failures}
    return not all(blobs.has_frame(table_path(run, table)) for table in held if held[table])
