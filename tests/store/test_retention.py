from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from bot.model.benchmarks import Measurement
from bot.model.breakages import RunFacts
from bot.model.ci import Artifact, Repository
from bot.model.history import PastRun
from bot.model.results import Contents, Results
from bot.store import tables
from bot.store.inbox import Inbox
from bot.store.retention import GRACE, Keep, expire
from tests.dashboard.busy import table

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


def remember(store, run, days, platform="cuda", workflow="ci.yml", facts=None):
    run = PastRun("", run, ago(days), workflow=workflow)
    measurements = [Measurement("sort", "time", 1, "s", "lower", platform=platform)]
    results = (
        Results(table(platform, [{"name": "a"}]))
        if run.run_id
        else Results(measurements=measurements)
    )
    store.of(REPO).history.remember("tests", "main", run, results, facts)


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
    remember(store, 0, 900, workflow="")
    expire(store, KEEP, NOW)
    kept = {run.run_id for run in store.of(REPO).history.of("tests", "main").runs}
    assert kept == {0, *range(4, 104)}
    # A backup may have copied their rows a moment ago.
    assert len(store.blobs.folders(REPO)) == 104
    expire(store, KEEP, NOW + GRACE)
    assert len(store.blobs.folders(REPO)) == 101


def test_a_busy_workflow_does_not_use_up_what_is_kept_of_a_periodic_one(store):
    remember(store, 1, 400, workflow="periodic.yml")
    for run in range(2, 104):
        remember(store, run, 400 - run)
    expire(store, KEEP, NOW)
    kept = {int(row.run) for row in store.db.find(tables.runs)}
    assert kept == {1, *range(4, 104)}


def test_a_folder_that_may_yet_get_its_row_stays(store):
    folder = folder_of(store, "reports")
    for now in (NOW, NOW + GRACE / 2):
        expire(store, KEEP, now)
        assert list(store.blobs.folders(REPO)) == [folder]
    expire(store, KEEP, NOW + GRACE)
    assert not store.blobs.folders(REPO)


def test_facts_stay_with_their_run_and_a_visit_outlasts_an_old_run(store):
    history = store.of(REPO).history
    remember(store, 1, 400, facts=RunFacts(PastRun(""), ("cuda",)))
    for run_id, visited in ((2, 89), (3, 91)):
        history.visit(PastRun("", run_id, ago(400)), 1, ago(visited))
    expire(store, KEEP, NOW)
    expire(store, KEEP, NOW + GRACE)
    assert {folder.split("/")[1] for folder in store.blobs.folders(REPO)} == {"history", "facts"}
    assert history.visited([2, 3]) == {(2, 1): False}


def test_rows_go_by_their_age(store):
    for days in (13, 15, 89, 91):
        store.of(REPO).seen.first_seen(str(days), ago(days))
        with store.db.transaction() as connection:
            Inbox(store.db).record(connection, [str(days)], ago(days))
    expire(store, KEEP, NOW)
    assert {row.sha for row in store.db.find(tables.commits)} == {"13", "15", "89"}
    assert {row.name for row in store.db.find(tables.receipts)} == {"13"}
