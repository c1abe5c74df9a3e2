"""Projects that test a pull request on another ref, or their branch only in a merge queue."""

import pytest

from tests.scenarios.story import comment, finished, land, propose, roll_up, states, store_of
from tests.scenarios.test_baselines import GREEN, RED, against, at


def history(bot, repo, branch="main"):
    return [run.run_id for run in store_of(bot, repo).history.of("tests", branch).runs[::-1]]


def copied(pull, ref, **details):
    ref = ref.format(pull.number)
    if ref.startswith("ciflow/"):
        return pull.repo.push_tag(ref, pull.sha, **details)
    pull.repo.branches[ref] = pull.sha
    return pull.repo.start_run(ref, **details)


@pytest.mark.parametrize("ref", ["ciflow/rocm/{}", "pull-request/{}", "try"])
def test_a_run_on_another_ref_speaks_for_the_head(bot, repo, ref):
    fork_point = land(repo, GREEN)
    pull = repo.open_pull(fork=repo.fork("visitor"))
    later = land(repo, RED)
    finished(pull.start_run("lint.yml"))
    finished(copied(pull, ref), RED)
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([at(fork_point)], "failure")
    assert history(bot, repo) == [later.id, fork_point.id]


@pytest.mark.parametrize("event", ["push", "workflow_dispatch"])
def test_it_counts_beside_the_same_workflows_own_run(bot, repo, event):
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    bot.settle()
    finished(copied(pull, "slow-{}", event=event), RED)
    bot.settle()
    assert roll_up(pull) == "failure"


def test_a_pull_request_that_no_event_named_is_found_by_the_ref(bot, hub, repo):
    land(repo, GREEN)
    hub.delivering = False
    pull = repo.open_pull(fork=repo.fork("visitor"))
    hub.delivering = True
    finished(copied(pull, "pull-request/{}"), RED)
    bot.settle()
    assert "1 new test failure" in comment(pull)


@pytest.mark.parametrize("ref", ["pull-request/{}", "try"])
def test_a_forks_commit_on_our_branch_is_no_baseline(bot, repo, ref):
    trunk = land(repo, GREEN)
    pull = repo.open_pull(fork=repo.fork("visitor"))
    planted = finished(copied(pull, ref), RED)
    bot.settle()
    stacked = repo.open_pull("stacked", base=planted.branch)
    finished(stacked.start_run(), RED)
    bot.settle()
    assert (against(repo, stacked.sha), roll_up(stacked)) == ([at(trunk)], "failure")
    assert history(bot, repo, planted.branch) == []


def test_a_tag_that_is_named_like_the_branch_is_not_the_branch(bot, repo):
    trunk = land(repo, GREEN)
    pull = repo.open_pull(fork=repo.fork("visitor"))
    finished(repo.push_tag("main", pull.sha), RED)
    other = propose(repo, RED)
    bot.settle()
    assert history(bot, repo) == [trunk.id]
    assert [roll_up(pull), roll_up(other)] == ["failure", "failure"]


def test_a_copy_of_a_former_head_is_not_reported(bot, repo):
    land(repo, GREEN)
    pull = repo.open_pull(fork=repo.fork("visitor"))
    run = copied(pull, "pull-request/{}")
    bot.settle()
    pull.push()
    finished(run, RED)
    bot.settle()
    assert states(repo, run.sha)["paritybot"] == "cancelled"


def through_the_queue(bot, repo, results):
    pull = repo.open_pull(f"queued-{len(repo.issues)}")
    run = finished(repo.enqueue(pull), results)
    bot.settle()
    repo.merge_queued(pull, run)
    bot.settle()
    return run


def test_a_merge_queues_run_is_trusted_once_it_has_landed(bot, repo):
    first, second = (through_the_queue(bot, repo, GREEN) for _ in range(2))
    rejected = finished(repo.enqueue(repo.open_pull("rejected")), RED)
    behind = finished(repo.enqueue(repo.open_pull("behind"), behind=rejected), RED)
    pull = propose(repo, RED)
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([("main", second.sha[:7])], "failure")
    assert against(repo, behind.sha) == [("main", second.sha[:7])]
    assert history(bot, repo) == [second.id, first.id]


def test_what_lands_after_a_run_began_is_not_its_base(bot, repo):
    first, queued = through_the_queue(bot, repo, GREEN), repo.open_pull("queued")
    entry = finished(repo.enqueue(queued), RED, "success")
    pull = repo.open_pull()
    run = pull.start_run()
    bot.settle()
    repo.merge_queued(queued, entry)
    finished(run, RED)
    bot.settle()
    assert (against(repo, pull.sha), roll_up(pull)) == ([("main", first.sha[:7])], "failure")


def test_a_commit_with_a_push_run_too_counts_once(bot, repo):
    through_the_queue(bot, repo, GREEN)
    pushed = finished(repo.start_run(), GREEN)
    propose(repo, GREEN)
    bot.settle()
    assert history(bot, repo) == [pushed.id]


def test_a_push_to_another_branch_leaves_the_queues_run_in_the_history(bot, repo):
    queued = through_the_queue(bot, repo, GREEN)
    store_of(bot, repo).history.keep_branch("release")
    repo.branches["release"] = queued.sha
    finished(repo.start_run("release"), GREEN)
    bot.settle()
    assert history(bot, repo) == [queued.id]
