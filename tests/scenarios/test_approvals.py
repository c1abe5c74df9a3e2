"""Runs that stay unfinished, since a job's environment needs a reviewer."""

import pytest

from tests.scenarios.story import comment, finished, land, propose, roll_up, states, store_of
from tests.support.reports import junit

GREEN, RED = {"junit": junit(pay="pass")}, {"junit": junit(pay="fail")}
GPU = {"junit-gpu": junit(svd="pass")}
GATED = """on: [push, pull_request]
jobs:
  test:
    if: needs.changes.outputs.code
    steps: [{uses: actions/upload-artifact@v7, with: {name: junit}}]
  authorize: {environment: gpu}
  gpu:
    needs: authorize
    steps: [{uses: actions/upload-artifact@v7, with: {name: junit-gpu}}]
"""


def paused(run, artifacts, job="deploy"):
    run.job("test", "failure" if artifacts is RED else "success")
    for name, files in artifacts.items():
        run.upload(name, files)
    run.await_approval(job)
    return run


@pytest.mark.parametrize("has_ever_ended", [True, False])
def test_mains_tests_count_while_its_deployment_waits(bot, repo, has_ever_ended):
    land(repo, GREEN | {"deployment-plan": {"plan.txt": ""}}) if has_ever_ended else None
    bot.settle()
    repo.commit()
    main = repo.start_run()
    pull = propose(repo, RED)
    bot.settle()
    assert roll_up(pull) == "in_progress"
    paused(main, RED)
    bot.settle()
    assert roll_up(pull) == "success" and "1 also failing on main" in comment(pull)
    assert states(repo, main.sha)["paritybot"] != "in_progress"
    assert store_of(bot, repo).history.of("tests", "main").runs[-1].run_id == main.id


def test_a_baseline_is_awaited_while_its_usual_results_are_behind_the_approval(bot, repo):
    land(repo, GREEN | GPU)
    repo.commit()
    main = paused(repo.start_run(), GREEN, "authorize")
    pull = propose(repo, GREEN | GPU)
    bot.settle()
    assert (roll_up(pull), states(repo, main.sha)["paritybot"]) == ("in_progress", "in_progress")
    main.jobs[-1].conclusion = "success"
    finished(main, GPU)
    bot.settle()
    assert roll_up(pull) == "success"


@pytest.mark.baselines_only
@pytest.mark.parametrize(
    ("config", "uploads", "job", "state"),
    [
        (None, GREEN | GPU, "deploy", "in_progress"),
        ("optional_jobs: [deploy]", GREEN | GPU, "deploy", "success"),
        ("optional_jobs: [deploy]", GREEN, "deploy", "in_progress"),
        ("required_jobs: []", GREEN | GPU, "new tests", "in_progress"),
    ],
)
def test_a_pull_request_waits_for_a_required_job_or_for_results(
    bot, new_repo, config, uploads, job, state
):
    repo = new_repo(config)
    land(repo, GREEN | GPU)
    paused((pull := repo.open_pull()).start_run(), uploads, job)
    bot.settle()
    assert roll_up(pull) == state


@pytest.mark.baselines_only
@pytest.mark.parametrize("was_ever_approved", [True, False])
def test_a_pull_request_waits_for_results_that_follow_the_paused_job(
    bot, new_repo, was_ever_approved
):
    repo = new_repo("optional_jobs: [authorize]", {".github/workflows/ci.yml": GATED})
    run = (pull := repo.open_pull(files={"cart.py": ""})).start_run()
    if was_ever_approved:
        finished(repo.start_run(), GREEN | GPU)
        run.job("test", "skipped")
        run.await_approval("authorize")
    else:
        paused(repo.start_run(), GREEN, "authorize")
        paused(run, GREEN, "authorize")
    bot.settle()
    assert roll_up(pull) == "in_progress"


@pytest.mark.baselines_only
def test_a_failed_job_does_not_explain_a_baselines_results_behind_the_approval(bot, new_repo):
    repo = new_repo(files={".github/workflows/ci.yml": GATED})
    land(repo, GREEN | GPU)
    repo.commit()
    paused(repo.start_run(), RED, "authorize")
    pull = propose(repo, GREEN | GPU)
    bot.settle()
    assert roll_up(pull) == "in_progress"
