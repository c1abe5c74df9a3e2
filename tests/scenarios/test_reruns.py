"""Doubts that the bot settles by running a job again."""

import json

import pytest

from bot.github.errors import UnavailableError
from handlers.demo.samples import job_log
from tests.scenarios.story import comment, finished, first_line, land, roll_up, say
from tests.support.reports import case, junit, suite, timings

pytestmark = pytest.mark.baselines_only

ALL = "rerun: [infrastructure, flaky, suspects]"
GREEN = {"junit": junit(add="pass", pay="pass")}
RED = {"junit": junit(add="pass", pay="fail")}
DISK = job_log("pip install .", "OSError: [Errno 28] No space left on device")
COMPILE = job_log("make", "src/cart.cc:12:5: error: 'totl' was not declared")
FAILED_TEST = job_log("pytest", "FAILED cart.py::pay - AssertionError: totals differ in pay")
RERUN = r"POST .*/rerun"


def attempt(run, artifacts=None, **logs):
    for name, log in logs.items():
        run.job(name, "failure" if log else "success", log=log)
    return finished(
        run,
        artifacts,
        "failure" if any(j.conclusion == "failure" for j in run.latest_jobs()) else None,
    )


def start(repo, artifacts, **logs):
    pull = repo.open_pull(f"change-{len(repo.issues)}")
    return pull, attempt(pull.start_run(), artifacts, **logs)


@pytest.fixture
def repo(new_repo, bot):
    repo = new_repo(ALL)
    land(repo, GREEN)
    bot.settle()
    return repo


@pytest.mark.postgresql
def test_a_fault_of_the_infrastructure_is_run_again_once(bot, repo):
    pull, run = start(repo, GREEN, test="", docs=DISK)
    bot.settle()
    assert (run.restarts, roll_up(pull)) == ([["docs"]], "in_progress")
    assert "**Run again** `docs`, for a fault of the infrastructure" in comment(pull)
    attempt(run, docs=DISK)
    bot.advance(minutes=15)
    assert (run.restarts, roll_up(pull)) == ([["docs"]], "action_required")


def test_nothing_is_run_again_unless_the_config_says_so(bot, new_repo):
    runs = []
    for config in (None, "rerun: [flaky, suspects]"):
        repo = new_repo(config)
        land(repo, GREEN)
        runs.append(start(repo, GREEN, test="", docs=DISK)[1])
    bot.settle()
    assert [run.restarts for run in runs] == [[], []]


def test_not_when_it_fails_anyway_or_is_superseded_or_still_going(bot, repo):
    _, failing = start(repo, RED, test=FAILED_TEST, docs=DISK)
    _, broken = start(repo, GREEN, test="", build=COMPILE, docs=DISK)
    pull, superseded = start(repo, GREEN, test="", docs=DISK)
    pull.push()
    going = pull.start_run()
    going.job("docs", "failure", log=DISK)
    bot.settle()
    assert [run.restarts for run in (failing, broken, superseded, going)] == [[]] * 4


@pytest.mark.baselines_only(False)
def test_jobs_go_one_at_a_time_where_another_failure_must_stay(bot, repo):
    attempt(land(repo, {}).restart(), RED, test=FAILED_TEST)
    pull, run = start(repo, RED, test=FAILED_TEST, docs=DISK, wheels=DISK)
    bot.settle()
    attempt(run, docs="")
    bot.settle()
    assert (run.restarts, roll_up(pull)) == ([["docs"], ["wheels"]], "in_progress")
    attempt(run, wheels="")
    bot.settle()
    assert roll_up(pull) == "success"


def test_a_host_fault_inside_a_test_is_run_again(bot, repo):
    full = '<failure message="OSError: [Errno 28] No space left on device"/>'
    pull, run = start(
        repo, {"junit": {"junit.xml": suite(case("add"), case("pay", full))}}, test=FAILED_TEST
    )
    bot.settle()
    attempt(run, GREEN, test="")
    bot.settle()
    assert (run.restarts, roll_up(pull)) == ([["test"]], "success")


def test_a_host_fault_inside_a_benchmark_is_run_again(bot, repo):
    row = {"name": "sort", "error_occurred": True, "error_message": "No space left on device"}
    full = {"bench.json": json.dumps({"context": {"num_cpus": 2}, "benchmarks": [row]})}
    _, run = start(repo, GREEN | {"bench": full}, test="", bench="")
    bot.settle()
    assert run.restarts == [["bench"]]


@pytest.mark.parametrize(("again", "state"), [(GREEN, "success"), (RED, "action_required")])
def test_a_known_flake_is_cleared_or_no_longer_excused(bot, repo, again, state):
    land(
        repo,
        {
            "junit": {
                "junit.xml": suite(
                    case("add"),
                    case("pay", '<flakyFailure message="AssertionError: totals differ in pay"/>'),
                )
            }
        },
    )
    bot.settle()
    pull, run = start(repo, RED, test=FAILED_TEST)
    bot.settle()
    assert roll_up(pull) == "in_progress"
    attempt(run, again, test=FAILED_TEST * (again is RED))
    bot.settle()
    assert (run.restarts, roll_up(pull)) == ([["test"]], state)
    assert ("1 known flake failed twice" in first_line(pull)) == (again is RED)


def test_a_suspect_is_measured_at_most_twice_more_by_its_own_job(bot, repo):
    land(repo, GREEN | {"bench-cuda": timings(sort=1.0), "bench-rocm": timings(sort=1.0)})
    slow = {"bench-rocm": timings(sort=1.2)}
    jobs = {"test": "", "bench (cuda)": "", "bench (rocm)": ""}
    pull, run = start(repo, GREEN | {"bench-cuda": timings(sort=1.0)} | slow, **jobs)
    bot.settle()
    while run.status != "completed":
        attempt(run, slow, **{"bench (rocm)": ""})
        bot.settle()
    assert run.restarts == [["bench (rocm)"]] * 2
    assert roll_up(pull) == "neutral"


@pytest.mark.parametrize(("again", "verdict"), [(1.0, "success"), (1.8, "failure")])
def test_one_attempts_slowdown_of_a_noisy_benchmark_is_measured_again(bot, repo, again, verdict):
    for run in range(14):
        land(repo, GREEN | {"bench": timings(sort=1 + 0.02 * (run * 7 % 5 - 2))})
    bot.settle()
    jobs = {"test": "", "bench": ""}
    pull, run = start(repo, GREEN | {"bench": timings(sort=1.81)}, **jobs)
    _, failing = start(repo, RED | {"bench": timings(sort=1.81)}, **jobs)
    bot.settle()
    assert (run.restarts, failing.restarts, roll_up(pull)) == ([["bench"]], [], "in_progress")
    while run.status != "completed":
        attempt(run, {"bench": timings(sort=again + run.attempt / 1000)}, bench="")
        bot.settle()
    assert roll_up(pull) == verdict


@pytest.mark.settings(PARITYBOT_RUNS_PER_DAY="2")
def test_the_daily_budget_ends_a_storm(bot, repo):
    started = [start(repo, GREEN, test="", docs=DISK) for _ in range(3)]
    bot.settle()
    assert [run.attempt for _, run in started] == [2, 2, 1]
    assert "daily budget" in comment(started[2][0])
    assert roll_up(started[2][0]) == "action_required"
    bot.advance(hours=25)
    _, later = start(repo, GREEN, test="", docs=DISK)
    bot.settle()
    assert later.attempt == 2


@pytest.mark.parametrize("carried_out", [True, False])
def test_a_lost_answer_neither_doubles_nor_loses_it(bot, wire, repo, carried_out):
    wire.fail(RERUN, carried_out=carried_out)
    pull, run = start(repo, GREEN, test="", docs=DISK)
    with pytest.raises(UnavailableError):
        bot.settle()
    if carried_out:
        attempt(run, docs=DISK)
    bot.advance(minutes=1)
    assert run.restarts == [["docs"]]
    assert roll_up(pull) == ("action_required" if carried_out else "in_progress")


def test_without_the_permission_it_is_said_and_tried_once(bot, hub, wire, repo):
    hub.installations[repo.installation_id].permissions["actions"] = "read"
    pull, _ = start(repo, GREEN, test="", docs=DISK, wheels=DISK)
    bot.settle()
    pull.comment("/parity", "maintainer")
    bot.settle()
    assert (roll_up(pull), comment(pull).count("`actions: write`")) == ("action_required", 1)
    assert sum("rerun" in line for line in wire.lines(repo)) == 1


def test_jobs_that_were_copied_into_the_next_attempt_keep_their_causes(bot, repo):
    lost = ["The self-hosted runner lost communication with the server."]
    late = ["The job has exceeded the maximum execution time of 6h0m0s"]
    attempt(land(repo, {}).restart(), RED, test=FAILED_TEST)
    run = (pull := repo.open_pull()).start_run()
    for name in ("docs", "wheels"):
        run.job(name, "failure", annotations=lost)
    attempt(run, RED, test=FAILED_TEST)
    for name in ("docs", "wheels"):
        bot.settle()
        assert run.restarts[-1] == [name]
        attempt(run, **{name: ""})
    bot.settle()
    assert roll_up(pull) == "success"

    run = (pull := repo.open_pull("slow")).start_run()
    run.job("soak", "cancelled", annotations=late)
    attempt(run, GREEN, test="", build=COMPILE)
    attempt(run.restart(["build"]), build=COMPILE)
    bot.settle()
    assert "maximum execution time" in comment(pull)


@pytest.mark.baselines_only(False)
def test_a_rerun_displaces_no_run_of_its_branch(bot, repo):
    repo.exclusive_workflows.add("ci.yml")
    repo.commit()
    older = attempt(repo.start_run(), GREEN, test="", docs=DISK)
    repo.commit()
    tip = attempt(repo.start_run(), GREEN, test="", docs=DISK)
    night = repo.start_run(event="schedule")
    bot.settle()
    assert (older.restarts, tip.restarts, night.conclusion) == ([], [], None)
    attempt(night, GREEN, test="")
    bot.advance(minutes=6)
    assert (older.restarts, tip.restarts) == ([], [["docs"]])


def test_the_commands_that_are_offered_work_on_slower_benchmarks(bot, new_repo):
    def measured(seconds, *platforms):
        return {f"bench-{platform}": timings(sort=seconds, scan=1.0) for platform in platforms}

    repo = new_repo()
    base = land(repo, measured(1.0, "cuda", "rocm"))
    pull, run = start(repo, measured(3.0, "cuda", "rocm"), **{"bench cuda": "", "bench rocm": ""})
    why = say(bot, pull, "/parity why sort")
    assert "**3.0× slower** | fails: with too little history" in why
    assert "`/parity why`, `/parity rerun` or" in comment(pull)
    assert f"git checkout {base.sha[:12]} && git merge --no-edit {pull.sha[:12]}" in comment(pull)
    assert "ask again for `bench rocm`" in say(bot, pull, "/parity rerun")
    attempt(run, measured(3.1, "cuda"), **{"bench cuda": ""})
    assert "Measuring again in `bench rocm`" in say(bot, pull, "/parity rerun")
    assert run.restarts == [["bench cuda"], ["bench rocm"]]

    pull, _ = start(repo, measured(3.0, "cuda", "rocm"), one="", two="")
    assert "cannot tell which job" in say(bot, pull, "/parity rerun")
    assert "/parity rerun" not in comment(pull)


@pytest.mark.baselines_only(False)
def test_a_rerun_displaces_no_run_of_another_workflow_in_its_group(bot, new_repo):
    groups = {"ci.yml": "gpu", "soak.yml": "gpu", "site.yml": "pages"}
    text = "concurrency: %s\njobs: {test: {}, docs: {}}"
    repo = new_repo(ALL, {f".github/workflows/{name}": text % groups[name] for name in groups})
    soak, _ = (repo.start_run(workflow=name, event="schedule") for name in ("soak.yml", "site.yml"))
    tip = attempt(repo.start_run(), GREEN, test="", docs=DISK)
    bot.settle()
    assert tip.restarts == []
    soak.finish()
    bot.advance(minutes=6)
    assert tip.restarts == [["docs"]]
