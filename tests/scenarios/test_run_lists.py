"""GitHub's lists of runs are stale, crowded or absent."""

import pytest

from handlers.demo.standin.state import Run
from tests.scenarios.story import (
    comment,
    finished,
    land,
    nightly,
    propose,
    roll_up,
    run_state,
    run_summary,
)
from tests.scenarios.test_baselines import GREEN, RED, against, at

pytestmark = pytest.mark.baselines_only


@pytest.mark.parametrize("staleness", [{"indexed": False}, {"indexed_as": "queued"}])
def test_a_head_run_that_a_list_lacks_or_misstates_is_fetched_by_its_id(bot, repo, staleness):
    land(repo, GREEN)
    pull = repo.open_pull()
    finished(pull.start_run("lint.yml"))
    finished(pull.start_run(**staleness), RED)
    bot.settle()
    assert roll_up(pull) == "failure"


@pytest.mark.parametrize("announced", [True, False])
def test_a_baseline_that_no_list_has_is_found(bot, hub, repo, announced):
    land(repo, GREEN)
    bot.settle()
    repo.stale_lists, hub.delivering = True, announced
    broken = land(repo, RED)
    hub.delivering = True
    if announced:
        pile_up(repo, 110, "main", "issue_comment")
    pull = propose(repo, RED)
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([at(broken)], "success")


def test_a_nightly_that_no_list_has_is_the_next_ones_baseline(bot, repo):
    nightly(repo, GREEN)
    nightly(repo, RED, indexed=False)
    pile_up(repo, 110, "main", "issue_comment")
    last = nightly(repo, RED, indexed=False)
    bot.settle()
    assert (run_state(last), "still broken" in run_summary(last)) == ("neutral", True)


def test_an_announced_run_that_cannot_be_found_is_waited_for(bot, repo):
    land(repo, GREEN)
    late, deleted = propose(repo, RED), propose(repo, RED)
    run, _ = repo.runs.pop(1), repo.runs.pop(1)
    bot.settle()
    assert [roll_up(late), roll_up(deleted)] == ["in_progress"] * 2
    run.indexed = False
    repo.runs.append(run)
    bot.advance(minutes=10)
    assert [roll_up(late), roll_up(deleted)] == ["failure", "neutral"]


def test_an_event_cannot_give_a_commit_anothers_run(bot, hub, repo):
    land(repo, GREEN)
    innocent = propose(repo, GREEN)
    hub.delivering = False
    guilty = finished(repo.open_pull("guilty").start_run("other.yml"), RED)
    hub.delivering = True
    lie = hub.shapes.run(guilty) | {"head_sha": innocent.sha}
    repo.announce("workflow_run", "completed", repo, {"workflow_run": lie})
    bot.settle()
    assert roll_up(innocent) == "success"


def pile_up(repo, count, branch, event):
    """No event tells of these."""
    repo.workflows.setdefault("chat.yml", 1)
    for _ in range(count):
        where = repo.branches[branch], branch, "chat.yml", event, "someone", repo.tick()
        repo.runs.append(Run(repo, repo, *where, "completed", "success"))


def test_hundreds_of_other_runs_do_not_hide_the_baseline(bot, hub, wire, repo):
    hub.delivering = False
    land(repo, GREEN)
    broken = land(repo, RED)
    pile_up(repo, 310, "main", "issue_comment")
    hub.delivering = True
    pull = propose(repo, RED)
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([at(broken)], "success")


def test_commits_that_had_no_run_are_named_as_a_possible_cause(bot, repo):
    tested = land(repo, GREEN)
    before = propose(repo, RED)
    repo.commit()
    repo.commit()
    after = propose(repo, RED)
    bot.settle()
    assert against(repo, before.sha) == against(repo, after.sha) == [at(tested)]
    assert "may come from" not in comment(before)
    assert "2 commits further back" in comment(after) and "may come from" in comment(after)


def test_a_commit_that_was_pushed_after_the_run_is_not_its_base(bot, repo):
    tested = land(repo, GREEN)
    repo.commit()
    pull = propose(repo, RED)
    finished(repo.start_run(), RED)
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([at(tested)], "failure")


def test_a_workflow_that_a_ruleset_requires_has_a_baseline(bot, hub, repo):
    repo.required_workflows.add("ci.yml")
    hub.delivering = False
    tested = land(repo, GREEN)
    repo.commit()
    pile_up(repo, 310, "main", "issue_comment")
    hub.delivering = True
    pull = propose(repo, RED)
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([at(tested)], "failure")


def test_a_workflow_is_known_by_its_name_whatever_its_runs_are_called(bot, new_repo):
    repo = new_repo("suites: {unit: {workflow: ci}}")
    land(repo, GREEN, title="Tests for main")
    renamed, namesake = repo.open_pull("renamed"), repo.open_pull("namesake")
    finished(renamed.start_run(title="Tests for a change"), RED)
    finished(namesake.start_run(), GREEN)
    finished(namesake.start_run("lint.yml", title="ci"), RED)
    bot.settle()
    assert [roll_up(renamed), roll_up(namesake)] == ["failure", "success"]
