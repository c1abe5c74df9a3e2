"""Result files are lost: what GitHub still has is rebuilt, and the rest is named."""

import shutil

import polars as pl
import pytest

from handlers.setup.storage_checks import results
from tests.scenarios.story import first_line, land, propose, roll_up, say, store_of, summary
from tests.support.reports import junit, timings
from tests.support.stores import lose, results_of

pytestmark = pytest.mark.baselines_only

TIMEOUT = '<failure message="TimeoutError: the queue did not drain"/>'
GREEN, FLAKE = {"junit": junit(sync="pass")}, {"junit": junit(sync=TIMEOUT)}


def with_a_flake(bot, repo):
    runs = [land(repo, FLAKE if number % 2 else GREEN) for number in range(5)]
    bot.settle()
    return runs


def expire(runs):
    for run in runs:
        for artifact in run.artifacts:
            artifact.expired = True


def conclusions(wire, seen):
    sent = (call.request.json for call in wire.calls[seen:] if call.request.method != "GET")
    return {body.get("conclusion") for body in sent}


@pytest.mark.postgresql
def test_a_known_flake_is_never_blamed_and_its_history_is_rebuilt(bot, wire, repo):
    with_a_flake(bot, repo)
    lose(bot, repo)
    seen, pull = len(wire.calls), propose(repo, FLAKE)
    bot.settle()
    assert roll_up(pull) == "neutral"
    assert "failed 2 of the last 5" in summary(repo, pull.sha, "paritybot / tests")
    assert "failure" not in conclusions(wire, seen)


@pytest.mark.parametrize("files", ["*/*/*", "history/*/statuses.parquet"])
def test_what_github_no_longer_has_is_named_and_blames_nobody(bot, repo, files):
    runs = with_a_flake(bot, repo)
    expire(runs[:-1])
    lose(bot, repo, "artifacts/*/*")
    lose(bot, repo, files)
    pull = propose(repo, FLAKE)
    added = propose(repo, {"junit": junit(sync="pass", new="fail")})
    bot.settle()
    assert (roll_up(pull), roll_up(added)) == ("action_required", "failure")
    assert "1 failure whose history is lost" in first_line(pull)
    assert runs[1].sha[:7] in summary(repo, pull.sha, "paritybot / tests")


def test_a_lost_run_in_which_nothing_failed_excuses_nothing(bot, repo):
    expire([land(repo, GREEN)])
    land(repo, GREEN)
    bot.settle()
    lose(bot, repo)
    pull = propose(repo, FLAKE)
    bot.settle()
    assert roll_up(pull) == "failure"


def test_a_slowdown_is_not_blamed_once_its_noise_is_lost(bot, repo):
    runs = [land(repo, {"bench": timings(sort=1 + number / 100)}) for number in range(3)]
    bot.settle()
    expire(runs[:-1])
    lose(bot, repo)
    pull = propose(repo, {"bench": timings(sort=3.0)})
    bot.settle()
    assert roll_up(pull) == "action_required"
    assert "from noise is lost" in summary(repo, pull.sha, "paritybot / benchmarks")


@pytest.mark.parametrize("files", ["*/*/*", "reports/*/0.parquet"])
@pytest.mark.baselines_only(False)
def test_a_new_look_stores_a_lost_report_again(bot, repo, files):
    land(repo, GREEN)
    pull = propose(repo, FLAKE)
    bot.settle()
    lose(bot, repo, files)
    assert "is lost" in say(bot, pull, "/parity accept tests known")
    pull.comment("/parity", "maintainer")
    bot.settle()
    reports = store_of(bot, repo).reports
    [suite] = reports.load(reports.find(f"commit:{pull.sha}")).suites
    assert suite.test_count("new_failures") == 1
    assert "Accepted 1" in say(bot, pull, "/parity accept tests known")


@pytest.mark.baselines_only(False)
def test_no_table_that_is_cut_short_is_carried_into_the_next_report(bot, new_repo):
    repo = new_repo("suites: {tests: {reference: cuda}}")
    uploads = {"junit-cuda": junit(sync="pass"), "junit-rocm": junit(sync="skip")}
    land(repo, uploads)
    pull = propose(repo, uploads)
    bot.settle()
    reports = store_of(bot, repo).reports

    def tables():
        folder = reports.find(f"commit:{pull.sha}").folder
        return sorted((results_of(bot) / folder).glob("*.parquet"))

    whole = [pl.read_parquet(table).height for table in tables()]
    assert whole
    for number in range(len(whole)):
        table = tables()[number]
        table.write_bytes(table.read_bytes()[:-10])
        repo.other_check(pull.sha, f"lint {number}", "failure", {"title": "Bad", "summary": ""})
        bot.settle()
        assert [pl.read_parquet(table).height for table in tables()] == whole


def test_doctor_finds_what_is_gone_or_cut_short(start_bot, hub):
    with start_bot() as bot:
        config = {".github/paritybot.yml": "suites: {tests: {reference: cuda}}"}
        repo = hub.create_repo("doctored/shop", config)
        land(repo, {f"junit-{platform}": GREEN["junit"] for platform in ("cuda", "rocm")})
        bot.settle()
        assert [finding.level for finding in results(bot.environment)] == ["ok"]
        lose(bot, repo, "reports/*/document.json")
        lose(bot, repo, "artifacts/*/0.parquet")
        lose(bot, repo, "facts/*/document.json")
        lose(bot, repo, "backlogs/*/document.json")
        [statuses] = results_of(bot).glob("*/history/*/statuses.parquet")
        statuses.write_bytes(statuses.read_bytes()[:-10])
        assert [(finding.level, finding.message) for finding in results(bot.environment)] == [
            ("FAILED", "lost or damaged: the history of 1 run"),
            ("warning", "lost or damaged: the files of 1 report"),
            ("warning", "lost or damaged: the parsed copy of 2 artifacts"),
            ("warning", "lost or damaged: the breakage records of 1 run"),
            ("warning", "lost or damaged: the backlog of 1 platform"),
        ]
        shutil.rmtree(results_of(bot))
        [finding] = results(bot.environment)
        assert (finding.level, finding.message.endswith("is gone")) == ("FAILED", True)
