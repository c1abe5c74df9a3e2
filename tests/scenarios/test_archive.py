"""An archived report stays, whatever becomes of the config."""

from datetime import timedelta
from io import BytesIO
from zipfile import ZipFile

import pytest

from bot.store.retention import GRACE, Keep, expire
from handlers.app import create_app
from handlers.server_settings import load_settings
from tests.scenarios.story import finished, land, nightly, redeliver, store_of
from tests.support.bots import in_process_bot
from tests.support.reports import junit

RED, GREEN = {"junit": junit(pay="fail")}, {"junit": junit(pay="pass")}
ARCHIVING = "suites: {unit: {artifact: '*', archive: true}}"
PLAIN = "suites: {unit: {artifact: '*'}}"
LATER_CONFIGS = {
    "renamed": ARCHIVING.replace("unit", "cpu"),
    "removed": "suites: {docs: {artifact: docs}}",
    "switched off": PLAIN,
    "emptied": "",
    "unreadable": "suites: [",
}


@pytest.fixture
def runner():
    return in_process_bot


@pytest.fixture
def bot(start_bot):
    """One of their own, since retention goes through every repository."""
    with start_bot() as bot:
        yield bot


def configure(bot, repo, config):
    repo.commit("main", {".github/paritybot.yml": config})
    repo.announce("repository", "edited", repo, {})
    bot.settle()


def a_year_later(bot):
    for days in (timedelta(days=365), timedelta(days=365) + GRACE):
        keep = Keep(timedelta(days=90), timedelta(days=30))
        expire(bot.services.store, keep, bot.clock.now() + days)


def api(bot, repo, path):
    client = create_app(load_settings(bot.environment)).test_client()
    return client.get(f"/api/v1/repos/{repo.full_name}{path}")


def archive(bot, repo):
    return [(row["run_id"], row["suite"]) for row in api(bot, repo, "/archive").json["rows"]]


@pytest.mark.postgresql
@pytest.mark.parametrize("later", LATER_CONFIGS)
def test_no_later_config_takes_a_report_out(bot, hub, new_repo, later):
    repo = new_repo(ARCHIVING)
    push, night = land(repo, GREEN), nightly(repo, RED)
    bot.settle()
    configure(bot, repo, LATER_CONFIGS[later])
    redeliver(hub, repo, "workflow_run")
    bot.settle()
    a_year_later(bot)
    assert archive(bot, repo) == [(night.id, "unit")]
    [suite] = api(bot, repo, f"/reports/run/{night.id}/files/report.json").json["suites"]
    assert (suite["name"], len(suite["tests"]["new_failures"])) == ("unit", 1)
    assert store_of(bot, repo).reports.find(f"commit:{push.sha}") is None


def test_an_archive_begins_with_the_reports_that_are_there_and_ends_when_told(bot, new_repo):
    repo = new_repo(PLAIN)
    before = nightly(repo, GREEN)
    bot.settle()
    assert archive(bot, repo) == []
    configure(bot, repo, ARCHIVING)
    configure(bot, repo, PLAIN)
    after = nightly(repo, GREEN)
    bot.settle()
    a_year_later(bot)
    assert archive(bot, repo) == [(before.id, "unit")]
    assert api(bot, repo, f"/reports/run/{after.id}").status_code == 404


def test_a_second_attempt_takes_the_place_of_the_first(bot, new_repo):
    repo = new_repo(ARCHIVING)
    night = nightly(repo, RED)
    bot.settle()
    configure(bot, repo, LATER_CONFIGS["renamed"])
    finished(night.restart(), GREEN)
    bot.settle()
    a_year_later(bot)
    assert archive(bot, repo) == [(night.id, "cpu")]


def test_a_manual_run_is_kept_with_its_raw_files(bot, new_repo):
    repo = new_repo(ARCHIVING)
    raw = {"version.txt": "torch==2.10.0\n", "run.log": "API_KEY=hunter2hunter2\n", "a.so": b"\0"}
    files = {"junit": junit(pay="pass") | raw}
    run = nightly(repo, files, event="workflow_dispatch", actor="maintainer")
    bot.settle()
    a_year_later(bot)
    assert archive(bot, repo) == [(run.id, "unit")]
    kept = ZipFile(BytesIO(api(bot, repo, f"/reports/run/{run.id}/files/artifacts/junit.zip").data))
    texts = {name: kept.read(name).decode() for name in kept.namelist()}
    assert texts.pop("left-out-by-paritybot.txt").startswith("a.so")
    assert texts == junit(pay="pass") | {
        "version.txt": raw["version.txt"],
        "run.log": "API_KEY=***\n",
    }
