"""Tasks that keep failing, and too many tasks."""

import pytest

from bot.model.tasks import Task
from tests.scenarios.story import (
    comment,
    first_line,
    land,
    propose,
    replies,
    roll_up,
    states,
    summary,
)
from tests.support.deployment import deployment, until
from tests.support.reports import junit

pytestmark = pytest.mark.xdist_group("giving up")

GREEN = {"junit": junit(pay="pass")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with deployment(tmp_path_factory.mktemp("site"), {"PARITYBOT_RETRY_SECONDS": "0"}) as site:
        site.serve()
        yield site


def test_the_checks_and_the_comment_say_so_until_a_look_succeeds(site):
    repo = site.hub.create_repo("one/shop")
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    site.settle()
    good = comment(pull)
    fault = site.wire.fail("/one/shop/actions/runs/.*/artifacts", 422, times=99)
    run = repo.runs[-1]
    run.finish()
    site.settle()
    [line] = site.log(level="error", task=f"{repo.id}:commit:{pull.sha}")
    assert (roll_up(pull), "422" in line["traceback"]) == ("action_required", True)
    assert line["reference"] in summary(repo, pull.sha)
    assert line["reference"] in comment(pull)

    for _ in range(5):
        run.finish()
        site.settle()
    assert len([job for job in site.queue.unfinished() if pull.sha in job.workflow_id]) == 1

    fault.times = 0
    run.finish()
    site.settle()
    assert (set(states(repo, pull.sha).values()), comment(pull)) == ({"success"}, good)


def test_a_new_head_with_no_check_yet_does_not_keep_the_old_verdict(site):
    repo = site.hub.create_repo("two/shop")
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    site.settle()
    site.wire.fail("/two/shop/contents/", 422, times=99)
    pull.push()
    site.settle()
    assert states(repo, pull.sha) == {"paritybot": "action_required"}
    assert "No verdict" in first_line(pull)


def test_a_nightly_that_needs_no_report_is_mended_too(site):
    repo = site.hub.create_repo("four/shop")
    fault = site.wire.fail("/four/shop/contents/", 422, times=99)
    run = repo.start_run(event="schedule")
    site.settle()
    assert states(repo, run.sha) == {f"paritybot (run {run.id})": "action_required"}
    fault.times = 0
    run.finish()
    site.settle()
    assert states(repo, run.sha) == {f"paritybot (run {run.id})": "skipped"}


def test_a_command_that_keeps_failing_gets_one_answer(site):
    pull = site.hub.create_repo("three/shop").open_pull()
    site.settle()
    site.wire.fail("/three/shop/collaborators/", 422, times=99)
    pull.comment("/parity rerun", "maintainer")
    site.settle()
    [reply] = replies(pull)
    assert "could not be finished" in reply


def test_a_busy_installation_does_not_starve_another(site):
    quiet = site.hub.create_repo("quiet/shop")
    site.queue.add([Task("history", 1, 1, "busy/shop", str(run)) for run in range(800)])
    pull = quiet.open_pull()
    until(lambda: roll_up(pull))
    assert site.queue.backlog() > 300
    site.queue.client.delete_workflows([job.workflow_id for job in site.queue.unfinished()])


def test_a_stream_of_statuses_shares_evaluations_and_a_failure_does_not_wait(site):
    repo = site.hub.create_repo("five/shop")
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    for step in range(20):
        repo.set_status(pull.sha, f"buildkite/{step}", "success")
    site.settle()
    before = len(site.log(task=f"{repo.id}:commit:{pull.sha}"))
    for step in range(8):
        repo.set_status(pull.sha, f"buildkite/{step}", "pending")
        site.settle()
    done = len(site.log(task=f"{repo.id}:commit:{pull.sha}")) - before
    ahead = [job for job in site.queue.unfinished() if pull.sha in job.workflow_id]
    assert 1 <= done + len(ahead) <= 2
    repo.set_status(pull.sha, "buildkite/0", "failure")
    site.settle()
    assert roll_up(pull) == "failure"
