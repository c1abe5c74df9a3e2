from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import polars as pl
import pytest

from bot.model.ci import Artifact, Repository
from bot.model.results import Contents
from bot.store import tables
from bot.store.inbox import Inbox
from bot.store.orphans import GRACE
from bot.store.retention import Keep, expire
from bot.store.statuses import PastStatuses

KEEP, REPO = Keep(timedelta(days=90), timedelta(days=30)), 7
NOW = datetime.now(UTC)


def ago(days):
    return NOW - timedelta(days=days)


@pytest.fixture(autouse=True)
def installed(store):
    store.saw(Repository(REPO, "org/shop", "main", False, ""), 1)


def folder_of(store, kind):
    folder = store.blobs.new_folder(REPO, kind)
    store.blobs.put_frame(f"{folder}/0.parquet", pl.DataFrame({"a": [1]}))
    return folder


def remember(store, run, days, platform="cuda", workflow=0):
    blank = {"sha": "", "url": "", "measured": [], "has_failures": False, "versions": {}}
    key = {"repo_id": REPO, "suite": "tests", "run": str(run), "branch": "main"}
    folder = folder_of(store, "history")
    store.db.put(
        tables.past_runs,
        **key,
        **blank,
        created_at=ago(days),
        tested=[platform],
        workflow_id=workflow,
        folder=folder,
    )


def parse(store, run, days, name="junit"):
    artifact = Artifact(f"{run}-{name}", name, 1, ago(days))
    store.of(REPO).artifacts.put(run, artifact, "reading", Contents(), ago(days))


def test_a_baseline_stays_however_old_and_other_artifacts_go_when_unused(store):
    for run in range(1, 9):
        remember(store, run, 400 - run, "rare-gpu" if run == 1 else "cuda")
        parse(store, run, 400 - run)
    parse(store, 20, 31)
    parse(store, 21, 31)
    parse(store, 21, 29, "bench")
    expire(store, KEEP, NOW)
    expire(store, KEEP, NOW + GRACE)
    rows = store.db.find(tables.artifacts)
    assert sorted(row.run_id for row in rows) == [1, 4, 5, 6, 7, 8, 21, 21]
    folders = {folder for folder in store.blobs.folders(REPO) if "/artifacts/" in folder}
    assert folders == {row.folder for row in rows}


def test_history_keeps_what_the_detector_reads_and_what_was_imported(store):
    for run in range(1, 104):
        remember(store, run, 400 - run)
    remember(store, "import:data.js", 900)
    expire(store, KEEP, NOW)
    kept = {row.run for row in store.db.find(tables.past_runs)}
    assert kept == {*map(str, range(4, 104)), "import:data.js"}
    # A backup may have copied their rows a moment ago.
    assert len(store.blobs.folders(REPO)) == 104
    expire(store, KEEP, NOW + GRACE)
    assert len(store.blobs.folders(REPO)) == 101


def test_a_busy_workflow_does_not_use_up_what_is_kept_of_a_periodic_one(store):
    remember(store, 1, 400, workflow=1)
    for run in range(2, 104):
        remember(store, run, 400 - run, workflow=2)
    expire(store, KEEP, NOW)
    kept = {int(row.run) for row in store.db.find(tables.past_runs)}
    assert kept == {1, *range(4, 104)}


def test_a_folder_that_may_yet_get_its_row_stays(store):
    folder = folder_of(store, "reports")
    for now in (NOW, NOW + GRACE / 2):
        expire(store, KEEP, now)
        assert list(store.blobs.folders(REPO)) == [folder]
    expire(store, KEEP, NOW + GRACE)
    assert not store.blobs.folders(REPO)


def test_replaced_statuses_stay_for_a_backup_that_has_their_row(store):
    for run_id in (1, 2):
        past = PastStatuses(store.of(REPO).history, "tests", "main", lambda _: {})
        past.of(SimpleNamespace(run=SimpleNamespace(run_id=run_id), attempt=1), [])
        past.keep(NOW)
    assert len(store.blobs.folders(REPO)) == 2


def test_rows_go_by_their_age(store):
    for days in (13, 15, 89, 91):
        store.of(REPO).seen.first_seen(str(days), ago(days))
        with store.db.transaction() as connection:
            Inbox(store.db).record(connection, [str(days)], ago(days))
    expire(store, KEEP, NOW)
    assert {row.sha for row in store.db.find(tables.commits)} == {"13", "15", "89"}
    assert {row.name for row in store.db.find(tables.receipts)} == {"13"}
