"""A suite is evaluated again only when its inputs have changed, and large work takes turns."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from bot.compare.evaluate import evaluate
from bot.gather.context import MemoryBudget, NoRoomError
from bot.gather.evidence import gather, own_suites
from bot.gather.target import commit_target
from bot.model.findings import Quarantine
from bot.model.limits import MIB
from bot.model.tasks import Task
from bot.render.checks import checks_of
from bot.render.exports.data import report_json
from bot.store.artifacts import ParsedArtifacts
from bot.store.commands import Quarantines
from bot.tasks.perform import context_for
from handlers.demo.samples import job_log
from tests.scenarios.story import comment, finished, first_line, land, propose, roll_up
from tests.support.reports import junit, timings

pytestmark = pytest.mark.baselines_only

GREEN = {"junit": junit(add="pass", pay="pass")}
RED = {"junit": junit(add="pass", pay="fail")}
FAILED_TEST = job_log("pytest", "FAILED cart.py::pay - AssertionError: totals differ in pay")


def report_on(bot, pull, reuse):
    repo = pull.repo
    task = Task("commit", repo.installation_id, repo.id, repo.full_name, pull.sha)
    context = context_for(bot.services, task, bot.clock.now())
    evidence = gather(
        context, commit_target(context, pull.sha), own_suites(context), reuse=reuse
    ).evidence
    report = evaluate(evidence)
    shown = [(check.name, check.conclusion, check.summary) for check, _ in checks_of(report, "")]
    return (report_json(report), shown), sum(bool(suite.evaluated) for suite in evidence.suites)


@pytest.fixture
def opened(monkeypatch):
    """The parsed artifacts that are loaded."""
    names, get = [], ParsedArtifacts.get
    monkeypatch.setattr(
        ParsedArtifacts, "get", lambda *given: names.append(given[1].name) or get(*given)
    )
    return names


def test_a_reused_report_equals_a_fresh_one(bot, repo):
    older, base = land(repo, GREEN), land(repo, GREEN | {"bench": timings(sort=1.0)})
    pull = repo.open_pull()
    run = pull.start_run()
    run.job("test", "failure", log=FAILED_TEST)
    finished(run, RED | {"bench": timings(sort=1.2)})
    changes = [
        lambda: repo.other_check(pull.sha, "license", "failure", {"title": "Bad", "summary": ""}),
        lambda: finished(older.restart(), {"junit": junit(add="pass", pay="flaky")}),
        lambda: finished(base.restart(), RED | {"bench": timings(sort=0.5)}),
        lambda: finished(run.restart(), {"bench": timings(sort=1.0)}),
        lambda: finished(pull.start_run("gpu.yml"), {"junit-rocm": junit(add="fail")}),
        lambda: pull.comment("/parity quarantine pay racy", "maintainer"),
        lambda: pull.comment("/parity accept * fine", "maintainer"),
        lambda: repo.commit(
            "main", {".github/paritybot.yml": "suites: {tests: {exclude_classes: Cart}}"}
        ),
        lambda: land(repo, RED),
        lambda: finished(pull.start_run("lint.yml"), {}),
    ]
    bot.settle()
    reused = []
    for number in random.Random(0).sample(range(len(changes)), len(changes)):
        changes[number]()
        bot.settle()
        kept, count = report_on(bot, pull, reuse=True)
        assert kept == report_on(bot, pull, reuse=False)[0], number
        reused.append(count)
    assert {0, 2} <= set(reused)


def test_another_apps_check_opens_no_artifact(bot, repo, opened):
    land(repo, GREEN)
    pull = propose(repo, RED)
    bot.settle()
    opened.clear()
    repo.other_check(pull.sha, "license", "failure", {"title": "Unknown licence", "summary": ""})
    bot.settle()
    assert opened == []
    assert first_line(pull).endswith("1 new test failure, 1 failed job")


def test_runs_that_were_no_baseline_are_not_read_again(bot, repo, opened):
    whole = {"junit-1-2": junit(add="pass"), "junit-2-2": junit(pay="pass")}
    land(repo, whole)
    for _ in range(6):
        land(repo, {"junit-1-2": junit(add="pass")})
    propose(repo, whole)
    bot.settle()
    opened.clear()
    pull = propose(repo, whole)
    bot.settle()
    assert "6 commits further back" in comment(pull)
    # Twice for the head, and once for the baseline.
    assert opened.count("junit-1-2") == 3


def test_many_workflows_cost_few_calls_and_a_failure_shows_at_once(bot, hub, wire, repo):
    def uploads(number, outcome="pass"):
        return {f"junit-tool{number}": junit(add=outcome)}

    for number in range(8):
        finished(repo.start_run(workflow=f"{number}.yml"), uploads(number))
    pull = repo.open_pull()
    runs = [pull.start_run(f"{number}.yml") for number in range(8)]
    finished(runs[0], uploads(0))
    bot.settle()
    seen = len(wire.calls)
    for number in (1, 2):
        finished(runs[number], uploads(number))
        bot.settle()
    counted = [call.line for call in wire.calls[seen:] if call.response.status_code != 304]
    files = [line.rpartition("/")[2] for line in counted if "/contents/" in line]
    assert [line for line in counted if not line.startswith("GET")] == []
    # A workflow's file is read once, in place of the jobs of its base run.
    assert "paritybot.yml" not in files and len(files) == len(set(files))
    finished(runs[3], uploads(3, "fail"))
    bot.settle()
    assert first_line(pull).endswith("Waiting for several workflows; so far 1 new test failure")


def test_the_last_of_many_workflows_is_named_only_once_it_lags_behind(bot, wire, repo):
    def uploads(number):
        return {f"junit-tool{number}": junit(add="pass")}

    for number in range(5):
        finished(repo.start_run(workflow=f"{number}.yml"), uploads(number))
    pull = repo.open_pull()
    *quick, last = (pull.start_run(f"{number}.yml") for number in range(5))
    finished(quick[0], uploads(0))
    bot.settle()
    seen = len(wire.calls)
    for number, run in enumerate(quick[1:], 1):
        finished(run, uploads(number))
        bot.settle()
    assert [call.line for call in wire.calls[seen:] if not call.line.startswith("GET")] == []
    bot.advance(minutes=5)
    bot.settle()
    assert first_line(pull).endswith("Waiting for the 4 workflow")
    finished(last, uploads(4))
    bot.settle()
    assert roll_up(pull) == "success"


def test_a_large_task_is_put_off_while_small_ones_pass(bot, repo):
    padding = {"noise.bin": random.Random(0).randbytes(1_000_000)}
    land(repo, GREEN)
    bot.settle()
    with bot.services.memory.share("other", bot.clock.now()) as other:
        other.reserve(2**40)
        small = propose(repo, RED)
        bot.settle()
        large = propose(repo, {"junit": RED["junit"] | padding})
        with pytest.raises(NoRoomError):
            bot.settle()
        assert (roll_up(small), comment(large)) == ("failure", None)
    bot.settle()
    assert roll_up(large) == "failure"


def test_a_task_that_was_long_put_off_goes_before_newcomers(monkeypatch):
    # Nothing here takes the memory that it reserves.
    monkeypatch.setattr("gc.collect", lambda: 0)
    budget, start = MemoryBudget(1000 * MIB), datetime(2026, 1, 1, tzinfo=UTC)

    def admits(task, mib, seconds):
        with budget.share(task, start + timedelta(seconds=seconds)) as share, suppress(NoRoomError):
            share.reserve(mib * MIB)
            return True
        return False

    with budget.share("running", start) as share:
        share.reserve(400 * MIB)
        assert [admits("huge", 900, 0), admits("medium", 400, 1)] == [False, True]
        assert not any(admits("huge", 900, seconds) for seconds in range(5, 70, 5))
        assert [admits("medium", 400, 66), admits("small", 1, 66)] == [False, True]
    assert [admits("huge", 900, 70), admits("medium", 400, 71)] == [True, True]


def test_a_large_suite_is_evaluated_for_a_failure_and_not_again_at_the_end(bot, repo, opened):
    repo.commit("main", {".github/paritybot.yml": "suites: {tests: {artifact: 'junit-*'}}"})
    padding = {"noise.bin": random.Random(0).randbytes(1_100_000)}
    land(repo, {"junit-cuda": GREEN["junit"]})
    pull = repo.open_pull()
    tests, *others = [pull.start_run(name) for name in ("ci.yml", "lint.yml", "docs.yml")]
    tests.job("test", "failure", log=FAILED_TEST)
    finished(tests, {"junit-cuda": RED["junit"] | padding})
    bot.settle()
    assert first_line(pull).endswith("so far 1 new test failure")
    opened.clear()
    for run in others:
        finished(run, {"wheel": {"a.txt": b"a"}})
        bot.settle()
    assert (opened, roll_up(pull)) == ([], "failure")
    assert report_on(bot, pull, reuse=True) == (report_on(bot, pull, reuse=False)[0], 1)


def test_a_suite_of_many_artifacts_waits_likewise_and_misses_nothing(bot, repo, opened):
    def uploads(platform, shards, outcome="pass"):
        return {
            f"junit-{platform}-{n}-{shards}": junit(**{f"test_{n}": outcome})
            for n in range(1, shards + 1)
        }

    sizes = {"cuda": 16, "rocm": 1, "xpu": 1, "cpu": 1}
    for platform, shards in sizes.items():
        finished(repo.start_run(workflow=f"{platform}.yml"), uploads(platform, shards))
    pull = repo.open_pull()
    runs = {platform: pull.start_run(f"{platform}.yml") for platform in sizes}

    def end(platform, outcome, conclusion):
        opened.clear()
        runs[platform].job("test", conclusion, log=FAILED_TEST)
        finished(runs[platform], uploads(platform, sizes[platform], outcome))
        bot.settle()

    end("cuda", "pass", "success")
    end("rocm", "fail", "success")
    assert (opened, roll_up(pull)) == ([], "in_progress")
    end("xpu", "fail", "failure")
    assert "new test failure" in first_line(pull)
    end("cpu", "pass", "success")
    assert report_on(bot, pull, reuse=True)[0] == report_on(bot, pull, reuse=False)[0]
    assert all(platform in comment(pull) for platform in ("rocm", "xpu"))


def test_a_suite_that_first_applies_during_the_wait_is_in_the_verdict(bot, repo):
    padding = {"noise.bin": random.Random(0).randbytes(1_100_000)}
    finished(repo.start_run(workflow="tests.yml"), GREEN)
    finished(repo.start_run(workflow="speed.yml"), {"bench": timings(sort=1.0)})
    pull = repo.open_pull()
    runs = [pull.start_run(f"{name}.yml") for name in ("tests", "speed", "lint")]
    uploads = [{"junit": GREEN["junit"] | padding}, {"bench": timings(sort=3.0)}, {}]
    for run, upload in zip(runs, uploads, strict=True):
        assert roll_up(pull) in (None, "in_progress")
        finished(run, upload)
        bot.settle()
    assert first_line(pull).endswith("1 slower benchmark")


def test_a_green_run_that_ended_during_the_wait_is_in_the_verdict(bot, repo):
    padding = {"noise.bin": random.Random(0).randbytes(1_100_000)}
    names = ("cuda", "rocm", "lint")
    for name in names[:2]:
        finished(repo.start_run(workflow=f"{name}.yml"), {f"junit-{name}": GREEN["junit"]})
    pull = repo.open_pull()
    uploads = [{"junit-cuda": GREEN["junit"] | padding}, {"junit-rocm": junit(pay="fail")}, {}]
    for run, upload in zip([pull.start_run(f"{n}.yml") for n in names], uploads, strict=True):
        run.job("test")
        finished(run, upload)
        bot.settle()
    assert roll_up(pull) == "failure"


def test_a_quarantine_that_begins_during_a_look_is_not_missed(bot, repo, monkeypatch):
    land(repo, GREEN)
    bot.settle()
    now, active = bot.clock.now(), Quarantines.active
    racy = Quarantine("", "Cart", "pay", "maintainer", "racy", now, now + timedelta(days=1))

    def read_and_overtaken(quarantines, at):
        found = active(quarantines, at)
        quarantines.put(racy)
        return found

    pull = propose(repo, RED)
    with monkeypatch.context() as patch:
        patch.setattr(Quarantines, "active", read_and_overtaken)
        bot.settle()
    pull.comment("/parity", "maintainer")
    bot.settle()
    assert roll_up(pull) == "neutral"


def test_a_log_that_comes_after_a_long_outage_still_counts(bot, repo):
    reached = {"add": "fail"} | {f"pay{number}": "pass" for number in range(10)}
    land(repo, {"junit": junit(**reached, ship="pass")})
    pull = repo.open_pull()
    run = pull.start_run()
    log = job_log("pytest", "Fatal Python error: Segmentation fault")
    job = run.job("test", "failure", step="Run tests", log=log, refusal=503)
    finished(run, {"junit": junit(**reached)})
    bot.settle()
    assert (roll_up(pull), "left no log" in comment(pull)) == ("action_required", True)
    bot.clock.skipped += timedelta(hours=7)
    bot.settle()
    job.refusal = None
    pull.comment("/parity", "maintainer")
    bot.settle()
    assert (roll_up(pull), "broke down" in comment(pull)) == ("failure", True)


def test_a_baselines_artifact_that_is_listed_late_is_found(bot, repo):
    base = land(repo, {})
    pull = propose(repo, RED)
    bot.settle()
    assert roll_up(pull) == "action_required"
    base.upload("junit", GREEN["junit"])
    pull.comment("/parity", "maintainer")
    bot.settle()
    assert roll_up(pull) == "failure"


def test_a_run_that_uploads_nothing_still_brings_its_workflows_history(bot, repo, monkeypatch):
    monkeypatch.setattr("bot.gather.past.TEST_RUNS", 5)
    for number in range(5):
        land(repo, RED if number % 2 else GREEN, workflow="extra.yml")
    for _ in range(5):
        land(repo, GREEN)
    finished(repo.start_run(workflow="extra.yml"), {})
    pull = propose(repo, RED)
    bot.settle()
    assert roll_up(pull) == "failure"
    finished(pull.start_run("extra.yml"), {})
    bot.settle()
    assert roll_up(pull) == "neutral"


def test_an_artifact_that_went_unread_is_read_once_its_name_has_held_results(bot, repo):
    ballast = {"x.bin": random.Random(1).randbytes(2 * MIB)}
    land(repo, GREEN | {"output": ballast})
    bot.settle()
    pull = repo.open_pull("unread")
    finished(pull.start_run(), GREEN | {"output": ballast | junit(tax="fail")}, "success")
    bot.settle()
    red = repo.open_pull("red").start_run()
    finished(red, GREEN | {"output": ballast | junit(tax="fail")}, "failure")
    bot.settle()
    (reused, _), _ = report_on(bot, pull, reuse=True)
    assert reused["verdict"] == "findings"
