"""Runs that stay unfinished, since a job's environment needs a reviewer."""

import pytest

from tests.scenarios.story import comment, finished, land, propose, roll_up, states, store_of
from tests.support.reports import junit

GREEN, RED = {"junit": junit(pay="pass")}, {"junit": junit(pay="fail")}
GPU = {"junit-gpu": junit(svd="pass")}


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
