"""What everyday events cost of GitHub's rate limit, and that the savings hide nothing."""

import pytest

from tests.scenarios.story import comment, finished, first_line, land, propose, roll_up
from tests.support.reports import junit

pytestmark = pytest.mark.baselines_only

GREEN = {"junit-cuda": junit(add="pass"), "junit-rocm": junit(add="pass")}
RED = GREEN | {"junit-rocm": junit(add="fail")}


@pytest.fixture
def pull(bot, repo):
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    bot.settle()
    return pull


def counted(wire, since):
    calls = wire.calls[since:]
    return [c.line for c in calls if c.response.status_code != 304 and "/repos/" in c.line]


def test_a_small_green_push_and_then_other_checks_cost_few_calls(bot, wire, repo, pull):
    since = len(wire.calls)
    pull.push()
    run = pull.start_run()
    bot.settle()
    repo.announce("workflow_run", "in_progress", repo, {"workflow_run": run})
    bot.settle()
    finished(run, GREEN)
    bot.settle()
    assert roll_up(pull) == "success"
    assert len(counted(wire, since)) <= 15, counted(wire, since)

    for change in (
        lambda: repo.set_status(pull.sha, "docs", "success"),
        lambda: repo.other_check(pull.sha, "license", "success", {"title": "Fine", "summary": ""}),
    ):
        since = len(wire.calls)
        change()
        bot.settle()
        assert 1 <= len(counted(wire, since)) <= 3, counted(wire, since)


def test_a_check_that_changes_the_verdict_costs_one_read_and_two_writes(bot, wire, repo, pull):
    # The first failure also reads the base commit's checks, which is done once.
    for name in ("license", "style"):
        since = len(wire.calls)
        repo.other_check(pull.sha, name, "failure", {"title": "Missing", "summary": ""})
        bot.settle()
        assert roll_up(pull) != "success" and name in comment(pull)
    assert [line.split()[0] for line in counted(wire, since)] == ["GET", "PATCH", "PATCH"]


def test_a_comment_that_was_deleted_is_written_again(bot, pull):
    pull.comments.clear()
    pull.push()
    finished(pull.start_run(), RED)
    bot.settle()
    assert "1 new test failure" in first_line(pull)


def test_a_failed_check_counts_among_more_than_a_page_of_checks(bot, repo, pull):
    for number in range(101):
        conclusion = "success" if number else "failure"
        repo.other_check(pull.sha, f"check {number}", conclusion, {"title": "Done", "summary": ""})
    bot.settle()
    assert roll_up(pull) != "success" and "check 0" in comment(pull)
