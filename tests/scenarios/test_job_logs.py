"""What a red job's log adds to its report: other failures, and whether the run stopped."""

import pytest

from bot.triage import diagnose
from handlers.demo.samples import job_log
from tests.compare.runs import BUG, OTHER, fails, ran, report
from tests.scenarios.story import comment, first_line, roll_up

pytestmark = pytest.mark.baselines_only

OLD = "FAILED tests/test_0.py::test_3 - ValueError: the scan dropped its last element"
PYTEST = ["==== test session starts ====", OLD, "==== 1 failed, 39 passed in 0.31s ===="]
STOPPED = [*PYTEST[:2], "!!!! stopping after 1 failures !!!!", PYTEST[2]]
JEST = ["FAIL src/scan.test.js", "  ● tests.test_0 test_3", BUG]
UNLOADED = ["FAIL src/sum.test.js", "  ● Test suite failed to run", "Cannot find module './sum'"]
JEST_END = ["Test Suites: 2 failed, 2 total"]
PANIC = "thread 'main' ({}) panicked at src/scan.rs:3:5:"
LINT = [f"scan.py:3:8: F401 `{'x' * n}.module_{n}` imported but unused" for n in range(71)]
RED = ran({3: fails(BUG)})


def play(run, lines, cases):
    run.job("test", "failure", log=job_log("./ci/all.sh", *lines), step="Run ./ci/all.sh")
    run.upload("junit", report(cases))
    run.finish()


def judged(bot, repo, before, now, base=RED, head=RED):
    play(repo.start_run(), before, base)
    pull = repo.open_pull()
    play(pull.start_run(), now, head)
    bot.settle()
    return pull


@pytest.mark.parametrize(
    ("before", "now", "shown"),
    [
        (JEST + JEST_END, JEST + UNLOADED + JEST_END, "Cannot find module './sum'"),
        (PYTEST, [*PYTEST, "scan.py:3:8: F401 `os` imported but unused"], "F401"),
        (PYTEST + LINT[:-1], PYTEST + LINT, "module_70"),
        (PYTEST, [*PYTEST, "FAIL: test_install (smoke.Wheel)"], "test_install"),
        (PYTEST, [*PYTEST, "FAILED it/test_9.py::test_3 - lost"], "test_9"),
        (PYTEST, [*PYTEST, "##[error]Process completed with exit code 134."], "134"),
    ],
    ids=[
        "a file does not load",
        "a linter",
        "one finding more",
        "a test with no report",
        "its namesake",
        "a crash",
    ],
)
def test_an_old_failure_does_not_excuse_another_in_the_log(bot, repo, before, now, shown):
    pull = judged(bot, repo, before, now)
    assert (roll_up(pull), shown in comment(pull)) == ("failure", True)


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (["something went wrong"], ["something went wrong"]),
        (JEST + UNLOADED + JEST_END, JEST + UNLOADED + JEST_END),
        (PYTEST, [PYTEST[0], "ERROR: the mock server refused the upload", *PYTEST[1:]]),
        (
            PYTEST,
            ["Starting 40 tests", "running 1 test", "test result: FAILED.", PANIC.format(7), OLD],
        ),
        ([*PYTEST, PANIC.format(7)], [*PYTEST, PANIC.format(81)]),
        (PYTEST, [*PYTEST, BUG]),
        (PYTEST, ["FAIL [   0.031s] (12/28) shop::it tests::test_3"]),
    ],
    ids=["terse", "on both", "printed", "a run in a run", "other numbers", "its own", "nextest"],
)
def test_a_log_with_nothing_new_is_excused(bot, repo, before, now):
    assert roll_up(judged(bot, repo, before, now)) in ("success", "neutral")


@pytest.mark.parametrize(
    ("last", "state"),
    [
        ("srun: error: gpu-b: task 0: Exited with exit code 1", "neutral"),
        ("FAILED: CMakeFiles/check", "neutral"),
        ("ERROR: the manual has a broken link", "action_required"),
    ],
)
def test_with_a_green_base_a_wrapper_s_complaint_is_no_failure(bot, repo, last, state):
    flaky = ran({3: fails(BUG).replace("failure", "flakyFailure")})
    run = repo.start_run()
    run.job("test", log=job_log("./ci/all.sh", "==== 40 passed in 0.31s ===="))
    run.upload("junit", report(flaky))
    run.finish()
    play((pull := repo.open_pull()).start_run(), [*PYTEST, last], RED)
    bot.settle()
    assert roll_up(pull) == state


def test_one_reported_failure_does_not_account_for_two_in_the_log(bot, repo):
    pull = judged(bot, repo, PYTEST, [*PYTEST, "FAILED tests/test_0.py::TestWide::test_3 - lost"])
    assert (roll_up(pull), "TestWide" in comment(pull)) == ("action_required", True)


def test_a_script_that_has_more_runs_when_it_passes_has_stopped(bot, repo):
    green = repo.start_run()
    green.job("test", log=job_log("./ci/all.sh", *["==== 40 passed in 0.31s ===="] * 2))
    green.upload("junit", report(ran()))
    green.finish()
    repo.commit()
    assert "stopped early" in first_line(judged(bot, repo, PYTEST, PYTEST))


def test_a_run_that_stops_where_the_base_did_proves_nothing(bot, repo):
    few = ran({3: fails(BUG)}, range(4))
    pull = judged(bot, repo, STOPPED, STOPPED, few, few)
    assert (roll_up(pull), "stopped early" in first_line(pull)) == ("action_required", True)


def test_a_run_that_says_that_it_ended_is_not_guessed_to_have_stopped(bot, repo):
    base = ran({3: fails(BUG)}, [0, 1, 2, 4, 3, 5])
    head = ran({3: fails(BUG), 6: fails(OTHER)}, range(7))
    assert "1 new test failure" in first_line(judged(bot, repo, PYTEST, PYTEST, base, head))


def test_a_marker_that_no_report_shows_is_counted(bot, repo):
    for run in (
        repo.start_run(),
        (pull := repo.open_pull("a", {"a.mlir": "XFAIL: *"})).start_run(),
    ):
        run.upload("junit", report(ran()))
        run.finish()
    bot.settle()
    assert "1 test newly expected to fail" in first_line(pull) and "a.mlir" in comment(pull)


@pytest.mark.parametrize(
    ("command", "lines", "stopped"),
    [
        ("pytest", PYTEST, False),
        ("pytest -x", STOPPED, True),
        ("pytest -x", ["tests/test_0.py ...F [100%]", *STOPPED[1:]], False),
        ("ctest", ["2/9 Test #2: scan ....***Failed 0.3 sec", "50% tests passed, 1 failed"], True),
        ("ctest", ["2/2 Test #1: scan ....***Failed 0.3 sec", "50% tests passed, 1 failed"], False),
        ("lit", ["warning: reached maximum number of test failures, skipping remaining"], True),
        ("pytest unit && pytest integration", PYTEST, True),
        ("pytest a && echo wait for it && pytest -k add b", PYTEST, True),
        ("pytest a && uv add pytest", PYTEST, False),
        ("ruff check && pytest", PYTEST, False),
        ("pytest unit || mypy src", PYTEST, False),
        ("mvn test", ["[INFO] shop-web .......................... SKIPPED"], True),
        ("jest --bail", ["Test Suites: 1 failed, 1 of 5 total"], True),
        ("jest --bail", ["Test Suites: 1 failed, 4 passed, 5 total"], False),
        ("go test ./...", ["--- FAIL: TestScan (0.00s)"], None),
        ("go test -failfast ./...", ["--- FAIL: TestScan (0.00s)"], True),
        ("python -m unittest -f", ["Ran 3 tests in 0.1s", "FAILED (failures=1)"], True),
    ],
)
def test_the_runner_or_its_command_says_whether_it_stopped(command, lines, stopped):
    assert diagnose(job_log(command, *lines).encode()).test_runs.stopped_early is stopped
