"""One odd page, log, download or artifact costs only itself."""

import pytest

from tests.scenarios.story import comment, finished, land, propose, roll_up, run_state, summary
from tests.scenarios.test_baselines import GREEN, RED

pytestmark = pytest.mark.baselines_only

LOG = "compiling\ncart.c:7:1: error: expected a semicolon\n"
GIB = 2**30


def test_a_page_that_is_too_heavy_is_halved(bot, repo):
    repo.heaviest_page = 30
    land(repo, GREEN)
    pull = repo.open_pull()
    run = pull.start_run()
    for number in range(90):
        run.job(f"build {number}")
    run.job("last", "failure", step="Build", log=LOG)
    finished(run, RED)
    bot.settle()
    assert roll_up(pull) == "failure"
    assert "expected a semicolon" in comment(pull)


@pytest.mark.parametrize("status", [404, 503])
def test_a_late_log_is_fetched_again(bot, repo, status):
    land(repo, GREEN)
    pull = repo.open_pull()
    run = pull.start_run()
    job = run.job("build", "failure", step="Build", log=LOG, refusal=status)
    finished(run, RED)
    bot.settle()
    assert roll_up(pull) == "failure" and "semicolon" not in comment(pull)
    job.refusal = None
    bot.advance(seconds=6)
    assert "expected a semicolon" in comment(pull)


@pytest.mark.parametrize("status", [404, 503])
def test_a_late_download_is_fetched_again(bot, repo, status):
    land(repo, GREEN)
    pull = repo.open_pull()
    run = pull.start_run()
    artifact = run.upload("test-results", RED["test-results"])
    artifact.refusal = status
    run.finish()
    bot.settle()
    assert roll_up(pull) == "in_progress"
    artifact.refusal = None
    bot.advance(seconds=6)
    assert roll_up(pull) == "failure"


def test_a_download_that_keeps_failing_is_a_gap_until_it_succeeds(bot, repo):
    run = repo.start_run(event="schedule")
    artifact = run.upload("test-results", GREEN["test-results"])
    artifact.refusal = 404
    run.finish()
    bot.advance(seconds=70)
    assert run_state(run) == "action_required"
    artifact.refusal = None
    bot.advance(minutes=1)
    assert run_state(run) == "neutral"


def test_a_late_baseline_brings_no_blame(bot, repo):
    land(repo, GREEN)
    [artifact] = land(repo, RED).artifacts
    artifact.refusal = 404
    pull = propose(repo, RED)
    bot.advance(seconds=70)
    assert roll_up(pull) == "in_progress"
    artifact.refusal = None
    bot.advance(minutes=1)
    assert roll_up(pull) == "success"


def test_a_reporters_check_is_no_job(bot, repo):
    land(repo, GREEN)
    pulls = []
    for job, results in [("failure", GREEN), ("success", RED), ("success", GREEN)]:
        pulls.append(repo.open_pull(f"change-{len(pulls)}"))
        run = pulls[-1].start_run()
        run.job("build", job, step="Build", log=LOG)
        run.job("JUnit Report", "failure", is_check=True)
        finished(run, results)
    bot.settle()
    # In the last, nothing else says why the run failed.
    assert ["JUnit Report" in comment(pull) for pull in pulls] == [False, False, True]


def test_what_nothing_says_held_results_is_a_note(bot, repo):
    land(repo, GREEN)
    pull = repo.open_pull()
    run = pull.start_run()
    run.upload("sdk.7z", b"7z\xbc\xaf\x27\x1c" + bytes(50))
    run.upload("shop", b"\x7fELF" + bytes(50))
    run.upload("toolchain", {"cc": "x"}).size = 3 * GIB // 2
    run.upload("venv", {"python": "x"}).expired = True
    run.upload("test-logs", {"out.log": "fine"})
    run.upload("test-results-screenshots", {"a.png": b"\x89PNG"})
    run.upload("coverage-report", {"index.html": "<html></html>"})
    run.upload("lint-results", {"lint.txt": "fine"})
    finished(run, GREEN)
    bot.settle()
    assert roll_up(pull) == "success"
    assert "toolchain" in summary(repo, pull.sha, "paritybot / tests")


def test_what_its_name_or_the_baseline_says_held_results_is_a_gap(bot, repo):
    land(repo, GREEN | {"out": GREEN["test-results"]})
    named = propose(repo, GREEN | {"out": GREEN["test-results"], "e2e-results": {"a.txt": "ok"}})
    lost = propose(repo, GREEN | {"out": GREEN["test-results"]})
    repo.runs[-1].artifacts[-1].expired = True
    bot.settle()
    assert [roll_up(named), roll_up(lost)] == ["action_required"] * 2
    assert "e2e-results" in comment(named)


def test_a_large_artifact_that_never_held_results_is_downloaded_once(bot, wire, repo):
    def with_large(run, results):
        uploads = run.upload("sdk", {"lib.so": "x"}), run.upload("out", results["test-results"])
        for artifact in uploads:
            artifact.size = 50 * 2**20
        run.finish()
        bot.settle()
        return [any(f"/{each.id}/zip" in line for line in wire.lines(repo)) for each in uploads]

    assert with_large(repo.start_run(), GREEN) == [True, True]
    pull = repo.open_pull()
    assert with_large(pull.start_run(), RED) == [False, True]
    assert roll_up(pull) == "failure"
