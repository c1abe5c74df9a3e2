"""What migrations make of the rows that releases wrote, on both kinds of database."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import polars as pl
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import Boolean, MetaData, text

from bot.model.history import Window
from bot.store.reports import Trends
from bot.store.repositories import Store, removed
from bot.store.retention import Keep, count_losses, expire
from bot.store.tokens import Tokens
from tests.store.make_folder import unpack
from tests.store.test_upgrade import archive  # noqa: F401
from tests.store.upgrade_story import CONFIG, REPO_ID

ARCHIVING = CONFIG.replace("repo: up/stream", "repo: up/stream\n    archive: true")


@pytest.fixture
def released(archive, database_url, tmp_path):  # noqa: F811
    """A store with a release's tables and rows, and when that release stopped."""
    _, end = unpack(archive, tmp_path / "release")
    store = Store(database_url, (tmp_path / "release" / "results").as_uri())
    with (
        closing(sqlite3.connect(tmp_path / "release" / "paritybot.db")) as source,
        store.db.engine.begin() as target,
    ):
        source.row_factory = sqlite3.Row
        config, tables = Config(attributes={"connection": target}), MetaData()
        config.set_main_option("script_location", "bot.store:migrations")
        command.upgrade(config, source.execute("SELECT * FROM alembic_version").fetchone()[0])
        tables.reflect(target)
        for table in (t for t in tables.tables.values() if "repo_id" in t.c):
            flags = [column.name for column in table.c if isinstance(column.type, Boolean)]
            for row in source.execute(f"SELECT * FROM {table.name}"):
                names = ", ".join(f":{name}" for name in row.keys())  # noqa: SIM118
                values = {**row, **{flag: bool(row[flag]) for flag in flags}}
                target.execute(text(f"INSERT INTO {table.name} VALUES ({names})"), values)
    yield store, end
    store.db.engine.dispose()


@pytest.mark.parametrize(
    ("database_url", "config", "archived"),
    [
        ("postgresql", CONFIG, []),
        ("postgresql", ARCHIVING, [["upstream"]]),
        ("sqlite", ARCHIVING.replace("upstream:", "theirs:"), [["upstream"]]),
        ("sqlite", CONFIG.replace("reference: cuda", "archive: true"), []),
        ("sqlite", "suites: [", [["upstream"]]),
    ],
    ids=["no archive", "an archive", "just renamed", "another suite's", "unreadable"],
    indirect=["database_url"],
)
def test_what_was_archived_stays_so(released, config, archived):
    store, end = released
    store.db.execute(text("UPDATE repositories SET config = :c").bindparams(c=config.encode()))
    store.db.migrate()
    store.of(REPO_ID).keep_config(b"")
    expire(store, Keep(timedelta(days=90), timedelta(days=30)), end + timedelta(days=365))
    trends, reports = Trends(store.db, REPO_ID), store.of(REPO_ID).reports
    assert [row.archived for row in trends.archived()] == archived
    assert [[s.name for s in reports.load(row).suites] for row in trends.reports()] == archived


def test_data_that_had_a_week_left_gets_thirty_days(released):
    store, end = released
    times = {"at": end.timestamp(), "due": (end + timedelta(days=7)).timestamp()}
    unlisted = text("UPDATE repositories SET removed_at = :at, purge_at = :due")
    store.db.execute(unlisted.bindparams(**times))
    store.db.migrate()
    [repo] = removed(store)
    assert abs(repo.purge_at - end - timedelta(days=30)) < timedelta(seconds=1)


def test_every_past_run_is_whole_and_is_not_visited_again(released):
    store, _ = released
    old = store.db.rows(text("SELECT suite, branch, sha, folder FROM past_runs"))
    visits = store.db.rows(text("SELECT run_id, attempt, had_results FROM visited_runs"))
    store.db.migrate()
    history, kept = store.of(REPO_ID).history, []
    for suite, branch in history.suites():
        own = history.of(suite, branch)
        kept += [(suite, branch, run.sha, run.folder) for run in own.runs if run.folder]
        own.values(Window(100))
        own.results(pl.lit(True), Window(100))
    assert old
    assert (sorted(kept), history.lost, count_losses(store)) == (sorted(map(tuple, old)), [], {})
    expected = {(run_id, attempt): bool(had) for run_id, attempt, had in visits}
    assert history.visited(run_id for run_id, _ in expected) == expected


def test_a_nightlys_report_gets_the_workflow_of_its_run(released):
    store, _ = released
    with store.db.engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "bot.store:migrations")
        command.upgrade(config, "0010")
        run = connection.execute(text("SELECT MIN(run) FROM runs")).scalar()
        connection.execute(text(f"UPDATE runs SET workflow = 'night.yml' WHERE run = '{run}'"))
        connection.execute(text(f"UPDATE reports SET run_id = {run} WHERE pull_request IS NULL"))
    store.db.migrate()
    reports = Trends(store.db, REPO_ID).reports()
    assert {(bool(r.run_id), r.workflow) for r in reports} == {(True, "night.yml"), (False, "")}


def test_what_was_asked_is_not_asked_again_and_still_counts(released):
    store, end = released
    with store.db.engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "bot.store:migrations")
        command.upgrade(config, "0008")
        for table, values in [
            ("dispatches", "'bisect:unit:main:x:abc:0', 'ci.yml', 'abc', 'main', 5, :at"),
            ("dispatches", "'77', 'ci.yml', 'def', 'topic', NULL, :at"),
            ("spending", "'bisect:unit:main:x:abc:0:ci.yml', :at"),
            ("spending", "'bisect:unit:main:x:fed:0:ci.yml', :at"),
            ("reruns", "6, 1, 'test (a: 1)', 'flaky', 'started', :at"),
            ("reruns", "6, 2, 'docs', 'infrastructure', 'no permission', :at"),
            ("spending", "'rerun 6 1 test (a: 1)', :at"),
            ("messages", "'0:old', 'It broke', true, :at"),
            ("messages", "'1:new', 'It is mended', false, :at"),
            ("memos", "'attempt of run 6 at command 78', '2', :at"),
        ]:
            insert = text(f"INSERT INTO {table} VALUES ({REPO_ID}, {values})")
            connection.execute(insert, {"at": end.timestamp()})
    store.db.migrate()
    requests = store.of(REPO_ID).requests

    benched = requests.find("8000150:bench.yml")
    assert requests.runs_for(benched.sha) == [8000149]
    bisecting = requests.dispatch_of(5)
    assert (bisecting.purpose, bisecting.sha) == ("bisect:unit:main:x:abc:0:ci.yml", None)
    assert [(each.purpose, each.state, each.details) for each in requests.reruns_of([6])] == [
        ("rerun 6 1 test (a: 1)", "started", {"attempt": 1, "job": "test (a: 1)", "why": "flaky"}),
        ("rerun 6 2 docs", "no permission", {"attempt": 2, "job": "docs", "why": "infrastructure"}),
    ]
    assert [each.details["text"] for each in requests.unsent_messages()] == ["It is mended"]
    assert requests.find("message 0:old").state == "started"
    assert requests.find("78:rerun 6").details == {"attempt": 2}
    assert requests.counted_since(end - timedelta(hours=1)) == 3
    requests.claim([SimpleNamespace(id=9, workflow="ci.yml", branch="topic", created_at=end)])
    assert requests.runs_for("def") == [9]


def test_a_releases_repository_can_be_given_a_token(released):
    store, end = released
    store.db.migrate()
    tokens = Tokens(store.db)
    token = tokens.find(tokens.create(REPO_ID, True, end))
    assert [tokens.count_use(token, end) for _ in range(2)] == [1, 2]
    own = store.of(REPO_ID)
    assert (own.builds.listed(), own.raw_files.of_run(1)) == ([], {})
