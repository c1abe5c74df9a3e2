"""A verdict does not outlive its inputs, whatever keeps the bot from making the next."""

import pytest
from obstore.exceptions import GenericError
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from bot.model.tasks import Task
from bot.tasks.perform import before_retry, give_up
from tests.scenarios.story import (
    comment,
    finished,
    land,
    nightly,
    propose,
    redeliver,
    roll_up,
    run_state,
    states,
)
from tests.support.bots import in_process_bot
from tests.support.reports import junit, timings
from tests.support.stores import full_store

pytestmark = pytest.mark.baselines_only

GREEN, RED = {"junit": junit(pay="pass")}, {"junit": junit(pay="fail")}
TWO_SUITES = """
suites:
  tests: {workflow: ci.yml}
  speed: {workflow: bench.yml}
"""


@pytest.fixture
def runner():
    """The store is full only for this process."""
    return in_process_bot


def fails_on_a_full_store(bot):
    with full_store(), pytest.raises(GenericError):
        bot.settle()


@pytest.mark.parametrize("again", ["a new run", "a new attempt"])
def test_green_is_withdrawn_though_the_store_is_full(bot, repo, again):
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    bot.settle()
    assert roll_up(pull) == "success"
    run = pull.start_run() if again == "a new run" else repo.runs[-1].restart()
    run.artifacts.clear()
    finished(run, RED)
    for _ in range(2):
        fails_on_a_full_store(bot)
        assert set(states(repo, pull.sha).values()) == {"in_progress"}
    bot.settle()
    assert set(states(repo, pull.sha).values()) == {"failure"}
    assert len([check for check in repo.checks if check.sha == pull.sha]) == 4


def test_a_nightlys_is_too(bot, repo):
    land(repo, GREEN)
    run = nightly(repo, GREEN)
    bot.settle()
    assert run_state(run) in ("success", "neutral")
    run.restart().artifacts.clear()
    finished(run, RED)
    fails_on_a_full_store(bot)
    assert run_state(run) == "in_progress"


def test_only_the_suites_that_the_run_feeds_are_withdrawn(bot, new_repo):
    repo, speed = new_repo(TWO_SUITES), {"bench": timings(sort=1.0)}
    land(repo, GREEN)
    finished(repo.start_run("main", "bench.yml"), speed)
    pull = propose(repo, GREEN)
    finished(pull.start_run("bench.yml"), speed)
    bot.settle()
    before = states(repo, pull.sha)
    finished(pull.start_run(), GREEN)
    fails_on_a_full_store(bot)
    waiting = dict.fromkeys(["paritybot", "paritybot / tests"], "in_progress")
    assert states(repo, pull.sha) == before | waiting
    bot.settle()
    assert states(repo, pull.sha) == before


def test_a_duplicate_or_unrelated_event_writes_nothing(bot, hub, wire, new_repo):
    repo = new_repo(f"required_jobs: []\n{TWO_SUITES}")
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    bot.settle()
    seen = len(wire.calls)
    redeliver(hub, repo, "workflow_run", "pull_request")
    bot.settle()
    finished(pull.start_run("lint.yml"))
    bot.settle()
    assert [line for line in wire.lines(repo, seen) if not line.startswith("GET")] == []


def test_a_failed_look_withdraws_nothing_for_a_run_that_was_counted(bot, hub, repo):
    land(repo, GREEN)
    bot.settle()
    repo.stale_lists, hub.delivering = True, False
    pull = propose(repo, GREEN)
    hub.delivering = True
    redeliver(hub, repo, "pull_request")
    bot.settle()
    assert roll_up(pull) == "success"
    redeliver(hub, repo, "workflow_run")
    look = Task("commit", repo.installation_id, repo.id, repo.full_name, pull.sha)
    before_retry(bot.services, look, bot.clock.now())
    assert roll_up(pull) == "success"


def test_a_verdict_goes_though_the_database_cannot_be_read(bot, hub, repo):
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    bot.settle()
    here, now = Task("commit", repo.installation_id, repo.id, repo.full_name), bot.clock.now()

    def refuse(*_):
        raise OperationalError("", None, OSError("disk I/O error"))

    event.listen(bot.services.store.db.engine, "before_cursor_execute", refuse)
    try:
        with pytest.raises(OperationalError):
            before_retry(bot.services, here.then("commit", pull.sha), now)
        assert set(states(repo, pull.sha).values()) == {"in_progress"}
        with pytest.raises(OperationalError):
            give_up(bot.services, here.then("commit", pull.sha), "ref-1", now)
        assert set(states(repo, pull.sha).values()) == {"action_required"}
        give_up(bot.services, here.then("comment", pull.number), "ref-2", now)
        assert "ref-2" in comment(pull)
    finally:
        event.remove(bot.services.store.db.engine, "before_cursor_execute", refuse)
    redeliver(hub, repo, "workflow_run")
    bot.settle()
    assert (roll_up(pull), "No verdict" in comment(pull)) == ("success", False)
