"""Which run a head is compared with."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from bot.model.tasks import Task
from bot.store.tables import waits
from tests.scenarios.story import (
    comment,
    finished,
    first_line,
    land,
    nightly,
    propose,
    roll_up,
    run_state,
    run_summary,
    states,
    store_of,
    summary,
)
from tests.support.reports import junit

pytestmark = pytest.mark.baselines_only

GREEN = {"test-results": junit(add="pass", pay="pass")}
RED = {"test-results": junit(add="pass", pay="fail")}


def against(repo, sha):
    """Each baseline that the report names, as its branch and commit."""
    return re.findall(r"`([^`]+)` at `(\w{7})`", summary(repo, sha))


def at(run):
    return run.branch, run.sha[:7]


@pytest.mark.baselines_only(False)
def test_the_anchor_of_each_kind_of_head(bot, new_repo):
    repo, by_head = new_repo(), new_repo("suites: {tests: {baseline: merge-base}}")
    fork_point = land(repo, GREEN)
    merged, pushed, dispatched = (repo.open_pull(name) for name in ("merged", "pushed", "by-hand"))
    tip = land(repo, RED)
    finished(merged.start_run(), RED)
    finished(pushed.start_run(event="push"), GREEN)
    finished(dispatched.start_run(event="workflow_dispatch"), GREEN)
    repo.commit("main", merge="merged")
    later = finished(repo.start_run(), GREEN)
    queue = f"gh-readonly-queue/main/pr-2-{later.sha}"
    repo.commit(queue, merge="pushed")
    queued = finished(
        repo.start_run(queue, event="merge_group"), {"test-results": junit(add="fail")}
    )

    old = land(by_head, GREEN)
    checked_out = by_head.open_pull()
    land(by_head, RED)
    finished(checked_out.start_run(), GREEN)
    bot.settle()
    assert (against(repo, merged.sha), roll_up(merged)) == ([at(tip)], "success")
    assert against(repo, pushed.sha) == against(repo, dispatched.sha) == [at(fork_point)]
    assert against(repo, later.sha) == [at(tip)]
    assert against(repo, queued.sha) == [at(later)]
    assert states(repo, queued.sha)["paritybot"] == "failure"
    assert against(by_head, checked_out.sha) == [at(old)]


def test_another_base_branch_has_its_own_baseline(bot, new_repo):
    for config in (None, "suites: {tests: {baseline: nightly}}"):
        repo = new_repo(config)
        cut = land(repo, GREEN)
        repo.branches["young"] = cut.sha
        release = land(repo, RED, "release")
        land(repo, GREEN)
        backport = propose(repo, RED, base="release")
        first = propose(repo, GREEN, base="young")
        bot.settle()
        assert (against(repo, backport.sha), roll_up(backport)) == ([at(release)], "success")
        assert config or against(repo, first.sha) == [at(cut)]


def test_a_run_from_before_a_change_of_base_keeps_the_base_that_it_tested(bot, repo):
    release, main = land(repo, GREEN, "release"), land(repo, RED)
    pull = propose(repo, RED)
    bot.settle()
    pull.base = "release"
    repo.announce("pull_request", "edited", repo, {"pull_request": pull, "changes": {"base": {}}})
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([at(main)], "success")
    assert "The base is now release" in comment(pull)
    finished(pull.start_run(), RED)
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([at(release)], "failure")
    assert "Warning" not in comment(pull)


def test_two_bases_for_one_commit_bring_neither_blame_nor_green(bot, repo):
    land(repo, RED, "release")
    main = land(repo, GREEN)
    first = propose(repo, GREEN)
    bot.settle()
    twin = repo.issues[2] = type(first)(
        repo, 2, "author", head_repo=repo, branch=first.branch, base="release", sha=first.sha
    )
    finished(twin.start_run(), RED, "failure")
    bot.settle()
    assert (against(repo, first.sha), roll_up(first)) == ([at(main)], "action_required")
    assert "for the one into main" in comment(twin)


def test_the_walk_back_is_per_platform_and_says_how_far_it_went(bot, repo):
    passing, failing = junit(add="pass"), junit(add="fail")
    complete = land(repo, {"junit-cuda": passing, "junit-rocm-1-1": passing})
    land(repo, {"junit-cuda": passing, "junit-rocm-1-2": passing})
    repo.commit()
    red = finished(repo.start_run(), {"junit-cuda": failing}, "failure")
    repo.commit()
    repo.commit()
    finished(repo.start_run(), {"junit-cuda": passing}, "cancelled")
    whole = propose(repo, {"junit-cuda": failing, "junit-rocm-1-1": passing})
    # The nearest run has lost this platform too, but it was red.
    short = propose(repo, {"junit-cuda": failing})
    bot.settle()
    assert (against(repo, whole.sha), roll_up(whole)) == ([at(red), at(complete)], "success")
    assert "4 commits further back" in comment(whole)
    assert "may come from the commits in between" in comment(whole)
    assert roll_up(short) == "action_required"
    assert "no results on rocm" in comment(short)


def test_a_group_that_a_red_baseline_lost_brings_no_blame(bot, new_repo):
    unit, e2e = {"junit-unit": junit(add="pass")}, {"junit-e2e": junit(pay="fail")}
    pulls = []
    for earlier in (unit | e2e, None):
        repo = new_repo()
        if earlier:
            land(repo, earlier)
        repo.commit()
        finished(repo.start_run(), unit, "failure")
        pulls.append(propose(repo, unit | e2e))
    bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["success", "action_required"]


def test_a_workflow_for_pull_requests_only_borrows_the_baseline_with_its_tests(bot, repo):
    trunk = land(repo, RED, workflow="trunk.yml")
    finished(repo.start_run(workflow="docs.yml"), {"test-results": junit(links="pass")})
    pull, other = repo.open_pull(), repo.open_pull("other")
    finished(pull.start_run("pull.yml"), RED)
    finished(other.start_run("new.yml"), {"test-results": junit(unheard_of="fail")})
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([at(trunk)], "success")
    assert "removed" not in comment(pull)
    assert (against(repo, other.sha), roll_up(other)) == ([], "action_required")


@pytest.mark.postgresql
def test_a_head_that_ends_before_its_baseline_waits_two_hours_at_most(bot, repo):
    land(repo, GREEN)
    repo.commit()
    base = repo.start_run()
    patient, tired = propose(repo, RED), propose(repo, RED)
    bot.settle()
    assert roll_up(patient) == "in_progress"
    assert first_line(patient).endswith("the baseline run of ci; so far 1 new test failure")

    long_ago = {"since": datetime.now(UTC) - timedelta(hours=2)}
    store_of(bot, repo).seen.db.change(waits, long_ago, subject=f"commit:{tired.sha}")
    bot.queue.add([Task("commit", repo.installation_id, repo.id, repo.full_name, tired.sha)])
    bot.settle()
    assert roll_up(tired) == "failure"
    assert "1 commit further back" in comment(tired)

    finished(base, RED)
    bot.settle()
    assert [roll_up(patient), roll_up(tired)] == ["success", "success"]


def test_each_nightly_is_compared_with_the_trusted_run_before_it(bot, repo):
    first = nightly(repo, GREEN)
    trial = nightly(repo, RED, event="workflow_dispatch")
    second, third = nightly(repo, RED), nightly(repo, RED)
    chores = nightly(repo, {}, "stale.yml")
    bot.settle()
    shown = [run_state(run) for run in (first, trial, second, third, chores)]
    assert shown == ["neutral", "failure", "failure", "neutral", None]
    assert "still broken since" in run_summary(third)
    assert f"/runs/{first.id})" in run_summary(second)


def test_a_fork_cannot_plant_a_baseline_or_change_the_config(bot, repo):
    real, fork = land(repo, GREEN), repo.fork("visitor")
    for event in ("pull_request", "push", "workflow_dispatch"):
        finished(repo.start_run(event=event, sha=real.sha, head_repo=fork), RED)
    lenient = {".github/paritybot.yml": "suites: {tests: {advisory: true, dispatched_by: '*'}}"}
    planted = repo.open_pull("main", lenient, fork=fork)
    finished(planted.start_run(), RED)
    finished(planted.start_run(event="push"), RED)
    pull = propose(repo, RED)
    bot.settle()
    assert [roll_up(planted), roll_up(pull)] == ["failure", "failure"]
    assert states(repo, planted.sha)["paritybot / config"] == "success"
    assert [
        str(run.run_id) for run in store_of(bot, repo).history.of("tests", "main").runs[::-1]
    ] == [str(real.id)]
    assert "failure" not in [c.fields.get("conclusion") for c in repo.checks if c.sha == real.sha]
