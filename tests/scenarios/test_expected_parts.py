"""A part of the results stays expected for as long as its job keeps failing to deliver it."""

import pytest

from handlers.demo.samples import job_log
from tests.scenarios.story import (
    finished,
    land,
    propose,
    roll_up,
    run_checks,
    run_state,
    run_summary,
)
from tests.support.reports import junit

DISK = job_log("pytest", "OSError: [Errno 28] No space left on device")


def night(bot, repo, shards=(1, 2), lost=()):
    """Shard 2 has a test that only CUDA runs. `lost` holds platforms whose shard 2 dies."""
    run = repo.start_run(event="schedule")
    for platform in ("cuda", "rocm"):
        for shard in shards:
            dies = shard == 2 and platform in lost
            run.job(f"test ({platform}, {shard})", "failure" if dies else "success", log=DISK)
            outcome = "skip" if (platform, shard) == ("rocm", 2) else "pass"
            if not dies:
                run.upload(f"junit-{platform}-{shard}", junit(**{f"test_{shard}": outcome}))
    finished(run)
    bot.settle()
    return run


@pytest.fixture
def repo(new_repo):
    return new_repo("required_jobs: []\nsuites: {tests: {reference: cuda}}")


def test_a_shard_is_missed_on_every_night_that_its_job_fails(bot, repo):
    night(bot, repo)
    for _ in range(5):
        run = night(bot, repo, lost=["rocm"])
        assert run_state(run) == "action_required"
        assert "shard 2 is missing for rocm" in run_summary(run)
        assert "resolved" not in run_summary(run)


def test_it_is_no_longer_expected_once_a_green_run_lacks_its_job(bot, repo):
    night(bot, repo)
    nights = [night(bot, repo, shards=[1]) for _ in range(2)]
    assert list(map(run_state, nights)) == ["action_required", "success"]


def test_or_once_its_gap_was_accepted(bot, repo):
    night(bot, repo)
    first = night(bot, repo, lost=["rocm"])
    repo.click(run_checks(first)["paritybot"], "accept", "maintainer")
    bot.settle()
    assert "is missing" not in run_summary(night(bot, repo, lost=["rocm"]))


def test_a_shard_that_both_platforms_lost_leaves_no_parity_figure(bot, repo):
    assert "50.00%" in run_summary(night(bot, repo))
    summary = run_summary(night(bot, repo, lost=["cuda", "rocm"]))
    assert "`rocm` n/a" in summary
    assert "100.00%" not in summary


def test_a_group_that_a_red_base_lost_is_still_expected_of_a_pull_request(bot, new_repo):
    repo = new_repo("suites: {tests: {artifact: 'junit-{group}'}}")
    unit, db = {"junit-unit": junit(add="pass")}, {"junit-db": junit(pay="pass")}
    land(repo, unit | db)
    repo.commit()
    red = repo.start_run()
    red.job("test (db)", "failure", log=DISK)
    finished(red, unit)
    whole, lossy = propose(repo, unit | db), propose(repo, unit)
    bot.settle()
    assert (roll_up(whole), roll_up(lossy)) == ("success", "action_required")
