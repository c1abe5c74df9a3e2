"""Slash commands and buttons: each one done, refused, and delivered twice."""

from unittest.mock import patch

import pytest

from tests.scenarios.story import (
    checks,
    comment,
    finished,
    land,
    nightly,
    propose,
    redeliver,
    replies,
    roll_up,
    run_checks,
    run_state,
    say,
    states,
    store_of,
    summary,
)
from tests.support.reports import junit, timings

pytestmark = pytest.mark.baselines_only

GREEN = {"test-results": junit(add="pass", pay="pass")}
RED = {"test-results": junit(add="pass", pay="fail")}
BENCH = """
suites:
  speed:
    workflow: bench.yml
    artifact: timings
    dispatch: {inputs: {quick: true}, allow: [filter]%s}
"""


def measured(**seconds):
    return {"timings": timings(**seconds)}


def with_failed_job(run, artifacts=None):
    run.job("build", "failure", log="src/pay.cc:7:3: error: 'total' was not declared in this scope")
    return finished(run, artifacts)


def dispatched(repo):
    return [run for run in repo.runs if run.event == "workflow_dispatch"]


def answers(bot, pull, *commands):
    """Several commands at once, as (text, who), and their replies in the same order."""
    bot.settle()
    given = [pull.comment(text, who) for text, who in commands]
    bot.settle()
    assert all(each.reactions == ["eyes"] for each in given)
    found = [[r for r in replies(pull) if f"issuecomment-{each.id})" in r] for each in given]
    assert all(len(same) == 1 for same in found)
    return [same[0] for same in found]


def test_the_commands_that_only_read(bot, hub, repo):
    both = {"results-cuda": junit(add="pass", pay="pass"), "results-rocm": junit(add="pass")}
    old = land(repo, both)
    last_night = nightly(repo, both)
    tip = land(repo, both)
    pull = repo.open_pull()
    with_failed_job(pull.start_run(), both | {"results-cuda": junit(add="pass", pay="fail")})
    expected = {
        "/parity": "Looking again",
        "/parity help": "/parity accept SUITE REASON...",
        f"/parity compare {tip.sha[:10]}": "1 new test failure",
        "/parity compare main": f"against `main` at `{tip.sha[:7]}`",
        "/parity compare nightly": f"/runs/{last_night.id}",
        "/parity platforms rocm cuda": "**Parity** with `rocm`: `cuda` 100.00%",
        "Odd.\n\n/parity why": "`Cart::pay`",
        "/parity why build": "was not declared",
    }
    found = answers(bot, pull, *((text, "author") for text in expected))
    for reply, part in zip(found, expected.values(), strict=True):
        assert part in reply
    assert old.sha[:7] in found[4]

    redeliver(hub, repo, "issue_comment")
    bot.settle()
    assert len(replies(pull)) == len(expected)
    assert roll_up(pull) == "failure"


def test_a_refusal_says_why(bot, repo):
    land(repo, GREEN)
    pull = repo.open_pull()
    run = with_failed_job(pull.start_run(), RED)
    refusals = {
        **{
            (f"/parity {verb}", "visitor"): "write access to this repository, or to be"
            for verb in ("", "help", "compare main", "platforms a b", "why")
        },
        **{
            (f"/parity {verb}", "author"): "you need write access to this repository."
            for verb in ("rerun", "bench", "accept tests fine")
        },
        ("/parity rerum", "maintainer"): "Did you mean `/parity rerun`?",
        ("/parity compare", "maintainer"): "Write it as `/parity compare REF`",
        ("/parity compare nowhere", "maintainer"): "no commit or branch `nowhere`",
        ("/parity compare nightly", "maintainer"): "No trusted run",
        ("/parity platforms cuda rocm", "maintainer"): "no platform `cuda`",
        ("/parity why biuld", "maintainer"): "Did you mean `build`?",
        ("/parity bench", "maintainer"): "No suite in the config has a `workflow`",
        ("/parity accept tests", "maintainer"): "SUITE REASON",
        ("/parity accept test fine", "maintainer"): "Did you mean `tests`?",
    }
    for reply, reason in zip(answers(bot, pull, *refusals), refusals.values(), strict=True):
        assert reason in reply
    assert (run.attempt, roll_up(pull)) == (1, "failure")


def test_only_a_persons_new_comment_on_a_pull_request_is_a_command(bot, hub, repo):
    pull = repo.open_pull()
    pull.comment("/parity help", "helper[bot]")
    pull.comment("> /parity help\n```\n/parity help\n```", "maintainer")
    edited = pull.comment("Hello", "maintainer")
    edited.body = "/parity help"
    hub.announce("issue_comment", "edited", repo, {"issue": pull, "comment": edited})
    bot.settle()
    assert replies(pull) == []


@pytest.mark.server
def test_rerun_starts_failed_runs_once_even_if_the_answer_is_lost(bot, hub, wire, repo):
    land(repo, GREEN)
    pull = repo.open_pull()
    green = finished(pull.start_run("lint.yml"))
    run = with_failed_job(pull.start_run(), RED)
    bot.settle()
    lost = wire.fail(f"POST .*/{run.id}/rerun-failed-jobs", carried_out=True)
    pull.comment("/parity rerun", "maintainer")
    bot.wait_for(lambda: run.attempt == 2, 30)
    with_failed_job(run, RED)
    bot.wait_for(lambda: replies(pull), 30)
    redeliver(hub, repo, "issue_comment")
    bot.settle()
    assert (lost.times, run.attempt, green.attempt) == (0, 2, 1)
    [reply] = replies(pull)
    assert "Re-running the failed jobs of [ci]" in reply

    say(bot, pull, "/parity rerun")
    assert (run.attempt, roll_up(pull)) == (3, "in_progress")
    assert "No run has failed so far" in say(bot, pull, "/parity rerun")


@pytest.mark.postgresql
def test_without_the_permission_rerun_and_bench_name_it(bot, hub, new_repo):
    repo = new_repo(BENCH % "")
    hub.installations[repo.installation_id].permissions["actions"] = "read"
    land(repo, measured(sort=1), workflow="bench.yml")
    pull = repo.open_pull()
    with_failed_job(pull.start_run())
    asked = [(f"/parity {verb}", "maintainer") for verb in ("rerun", "bench", "why")]
    rerun, bench, why = answers(bot, pull, *asked)
    assert "`actions: write`" in rerun
    assert "`actions: write`" in bench
    assert "was not declared" in why


def test_accept_covers_what_was_shown_and_nothing_later(bot, hub, repo):
    land(repo, GREEN)
    pull = propose(repo, RED)
    assert "Accepted 1 finding" in say(
        bot, pull, "/parity accept tests The total is meant to change"
    )
    assert roll_up(pull) == "neutral"
    shown = summary(repo, pull.sha, "paritybot / tests")
    assert "by `maintainer`, 1 of 1 findings and gaps: `The total is meant to change`" in shown

    finished(pull.start_run(), {"test-results": junit(add="fail", pay="fail")})
    bot.settle()
    redeliver(hub, repo, "issue_comment")
    bot.settle()
    assert (roll_up(pull), len(replies(pull))) == ("failure", 1)

    pull.push()
    finished(pull.start_run(), RED)
    bot.settle()
    assert roll_up(pull) == "failure"


def test_a_late_delivery_does_not_vouch_for_a_later_push(bot, hub, new_repo):
    repo = new_repo(BENCH % "")
    land(repo, measured(sort=1), workflow="bench.yml")
    pull = repo.open_pull()
    bot.settle()
    hub.delivering = False
    pull.comment("/parity accept speed fine", "maintainer")
    pull.comment("/parity bench", "maintainer")
    hub.delivering = True
    pull.push()
    finished(pull.start_run("bench.yml"), measured(sort=3))
    bot.settle()
    redeliver(hub, repo, "issue_comment")
    bot.settle()
    assert ["a push since you asked" in reply for reply in replies(pull)] == [True, True]
    assert (roll_up(pull), dispatched(repo)) == ("failure", [])


@pytest.mark.server
def test_bench_reports_on_the_pull_request(bot, hub, wire, new_repo):
    repo = new_repo(BENCH % "")
    land(repo, measured(sort=1), workflow="bench.yml")
    pull, fork = repo.open_pull(), repo.open_pull("theirs", fork=repo.fork("visitor"))
    asked = [(f"/parity bench {rest}", "maintainer") for rest in ("runner=mine", "sped")]
    forbidden, misspelt = answers(bot, pull, *asked)
    assert "no allowed input `runner`" in forbidden
    assert "Did you mean `speed`?" in misspelt
    assert "`suites.speed.dispatch.sha_input`" in say(bot, fork, "/parity bench")

    # No answer, event or filtered list tells that the run has started.
    repo.stale_lists = True
    wire.fail(f"POST .*{repo.full_name}.*/dispatches", carried_out=True)
    pull.comment("/parity bench speed filter='a b'", "maintainer")
    with patch.object(hub, "delivering", False):
        bot.wait_for(lambda: len(replies(pull)) == 3, 30)
    redeliver(hub, repo, "issue_comment")
    bot.settle()
    [run] = dispatched(repo)
    assert (run.branch, run.inputs) == (pull.branch, {"quick": "true", "filter": "a b"})
    assert (roll_up(pull), len(replies(pull))) == ("in_progress", 3)
    finished(run, measured(sort=3))
    bot.settle()
    assert states(repo, pull.sha) == {"paritybot": "failure", "paritybot / speed": "failure"}
    assert "`sort`" in comment(pull)


def test_a_forks_bench_displaces_no_run_of_the_default_branch(bot, new_repo):
    workflow = "concurrency: ${{ github.ref }}\njobs: {bench: {}}"
    repo = new_repo(BENCH % ", sha_input: commit", {".github/workflows/bench.yml": workflow})
    repo.exclusive_workflows.add("bench.yml")
    going, pull = repo.start_run(workflow="bench.yml"), repo.open_pull(fork=repo.fork("visitor"))
    assert "`concurrency`" in say(bot, pull, "/parity bench") and going.conclusion is None
    going.finish()
    assert "Started `bench.yml`" in say(bot, pull, "/parity bench")


def test_a_forks_bench_leaves_the_default_branch_alone(bot, hub, new_repo, monkeypatch):
    monkeypatch.setattr(hub, "returns_run_details", False)
    repo = new_repo(BENCH % ", sha_input: commit" + "    dispatched_by: '*'")
    base = land(repo, measured(sort=1), workflow="bench.yml")
    slow, fine = (repo.open_pull(name, fork=repo.fork(name)) for name in ("slow", "fine"))
    assert "no allowed input `commit`" in say(bot, slow, "/parity bench commit=main")
    on_main = [dict(check.fields) for check in repo.checks if check.sha == base.sha]
    for pull in (slow, fine):
        say(bot, pull, "/parity bench")
    runs = dispatched(repo)
    assert [(r.branch, r.inputs["commit"]) for r in runs] == [
        ("main", slow.sha),
        ("main", fine.sha),
    ]
    finished(runs[1], measured(sort=1))
    finished(runs[0], measured(sort=9))
    # One of ours that answers no request that we know of.
    nightly(repo, measured(sort=9), "bench.yml", "workflow_dispatch", actor=hub.login)
    later = repo.open_pull("later")
    finished(later.start_run("bench.yml"), measured(sort=9))
    bot.settle()
    assert [roll_up(pull) for pull in (slow, fine, later)] == ["failure", "success", "failure"]
    assert [check.fields for check in repo.checks if check.sha == base.sha] == on_main
    assert [
        str(run.run_id) for run in store_of(bot, repo).history.of("speed", "main").runs[::-1]
    ] == [str(base.id)]


def test_the_buttons_have_the_commands_rights(bot, hub, repo):
    land(repo, GREEN)
    pull = repo.open_pull()
    run = with_failed_job(pull.start_run(), RED)
    bot.settle()
    check = checks(repo, pull.sha)["paritybot / tests"]
    assert [button["identifier"] for button in check.fields["actions"]] == ["rerun", "accept"]
    forged = repo.other_check(pull.sha, "paritybot / tests", "success", {})
    forged.fields["external_id"] = check.fields["external_id"]
    repo.click(forged, "accept", "maintainer")
    repo.click(check, "accept", "author")
    repo.click(check, "rerun", "author")
    bot.settle()
    assert ["write access" in reply for reply in replies(pull)] == [True, True]
    assert (roll_up(pull), run.attempt) == ("failure", 1)

    repo.click(check, "accept", "maintainer")
    bot.settle()
    assert "**Accepted** by `maintainer`" in comment(pull)
    repo.click(check, "rerun", "maintainer")
    bot.settle()
    with_failed_job(run, {"test-results": junit(add="fail", pay="fail")})
    bot.settle()
    repo.click(check, "accept", "maintainer")
    redeliver(hub, repo, "check_run")
    bot.settle()
    assert "a newer check has replaced that one" in replies(pull)[-1]
    assert (roll_up(pull), run.attempt, len(replies(pull))) == ("failure", 2, 5)


@pytest.mark.postgresql
def test_a_nightlys_findings_can_be_accepted_by_its_button(bot, repo):
    nightly(repo, GREEN)
    run = nightly(repo, RED)
    bot.settle()
    repo.click(run_checks(run)["paritybot"], "accept", "visitor")
    bot.settle()
    assert run_state(run) == "failure"
    assert "write access" in summary(repo, run.sha, "paritybot / last click")
    repo.click(run_checks(run)["paritybot"], "accept", "maintainer")
    bot.settle()
    assert run_state(run) == "neutral"


def test_githubs_own_rerun_gets_a_new_check_even_if_nothing_changed(bot, hub, new_repo):
    repo = new_repo()
    land(repo, GREEN)
    pull = propose(repo, RED)
    bot.settle()
    first = checks(repo, pull.sha)
    repo.rerequest(first["paritybot"])
    bot.settle()
    second = checks(repo, pull.sha)
    assert [name for name in first if first[name] is not second[name]] == ["paritybot"]
    assert second["paritybot"].fields["output"] == first["paritybot"].fields["output"]

    hub.announce("check_suite", "rerequested", repo, {"check_suite": {"head_sha": pull.sha}})
    bot.settle()
    assert not set(checks(repo, pull.sha).values()) & set(second.values())
    assert states(repo, pull.sha) == {"paritybot": "failure", "paritybot / tests": "failure"}
    assert replies(pull) == []
