"""Which runs and artifacts speak for a commit. Most of these are ways to a false green."""

import pytest

from tests.scenarios.story import (
    comment,
    finished,
    land,
    nightly,
    propose,
    roll_up,
    run_checks,
    run_state,
    run_summary,
    states,
    tracking_issues,
)
from tests.support.reports import junit, timings

pytestmark = pytest.mark.baselines_only

PASSING, FAILING = junit(add="pass", pay="pass"), junit(add="pass", pay="fail")
GREEN, RED = {"test-results": PASSING}, {"test-results": FAILING}
SPREAD = """
suites:
  unit:
    artifact: results
    reference: cuda
    exclude_jobs: "*leak*"
    platforms:
      cuda: {workflow: .github/workflows/cuda.yml}
      rocm: {workflow: rocm.yml}
      xpu: {workflow: xpu.yml, optional: true}
"""


def by_hand(pull, artifacts, **details):
    return finished(pull.start_run(event="workflow_dispatch", **details), artifacts)


def test_a_manual_run_adds_to_a_pull_requests_own_and_never_hides_it(bot, repo):
    speeds = {"bench": timings(sort=1, scan=1)}
    land(repo, GREEN | speeds)
    failing = propose(repo, RED | speeds)
    by_hand(failing, {"test-results": junit(add="pass")})
    empty = propose(repo, speeds)
    by_hand(empty, {"test-results-rocm": PASSING})
    slow, noisy = (propose(repo, GREEN | {"bench": timings(sort=3, scan=1)}) for _ in range(2))
    by_hand(slow, {"bench": timings(scan=1)})
    by_hand(noisy, {"bench": timings(sort=1)})
    by_hand(noisy, {"bench": timings(scan=1)})
    bot.settle()
    assert states(repo, failing.sha)["paritybot / tests"] == "failure"
    assert states(repo, empty.sha)["paritybot / tests"] == "action_required"
    assert [roll_up(slow), roll_up(noisy)] == ["failure", "success"]


def test_other_runs_of_the_same_commit_do_not_hide_a_failure(bot, repo):
    land(repo, GREEN)
    pull = propose(repo, RED)
    bot.settle()
    finished(pull.start_run(), {}, "skipped")
    finished(pull.start_run(), GREEN, "cancelled")
    finished(pull.start_run(event="push"), GREEN)
    repo.branches["copy"] = pull.sha
    finished(repo.start_run("copy"), GREEN)
    elsewhere = finished(repo.start_run("copy", event="workflow_dispatch"), GREEN)
    cancelled = repo.open_pull("cancelled")
    finished(cancelled.start_run(), GREEN, "cancelled")
    bot.settle()
    assert (roll_up(pull), roll_up(cancelled)) == ("failure", "action_required")
    assert f"paritybot (run {elsewhere.id})" in run_checks(elsewhere)
    assert "paritybot" not in run_checks(elsewhere)


def test_full_and_partial_reruns(bot, repo):
    def first_attempt(run, rocm):
        for platform, results in (("cuda", PASSING), ("rocm", rocm)):
            run.job(f"test ({platform})", "success" if results is PASSING else "failure")
            run.upload(f"junit-{platform}", results)
        return run.finish()

    repo.commit()
    first_attempt(repo.start_run(), PASSING)
    mended, silent, emptied = pulls = [repo.open_pull(name) for name in "abc"]
    runs = [first_attempt(pull.start_run(), FAILING) for pull in pulls]
    bot.settle()
    for run in runs:
        run.restart().job("test (rocm)")
    # Ids are not in order.
    runs[0].upload("junit-rocm", PASSING).id = runs[0].id
    runs[2].artifacts.clear()
    runs[2].job("test (cuda)")
    runs[2].upload("junit-rocm", PASSING)
    for run in runs:
        run.finish()
    bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["success", "action_required", "action_required"]
    assert "1 flaky" in comment(mended)
    assert "`junit-rocm`: `it is from before its job was started again" in comment(silent)
    assert "`junit-cuda`: `it is from before its job was started again" in comment(emptied)


def test_platforms_in_several_workflows(bot, new_repo):
    repo = new_repo(SPREAD)
    results = {"results": PASSING}

    def tested(*platforms):
        pull = repo.open_pull(f"change-{len(repo.issues)}")
        for platform in platforms:
            finished(pull.start_run(f"{platform}.yml"), results)
        return pull

    for platform in ("cuda", "rocm", "xpu"):
        finished(repo.start_run(workflow=f"{platform}.yml"), results)
    enough, short, untouched = tested("cuda", "rocm"), tested("cuda"), tested()
    finished(enough.start_run("xpu.yml"), {}, "cancelled")
    checks = enough.start_run("checks.yml")
    checks.job("memory leak", "failure", log="error: 8 bytes lost")
    checks.finish()
    bot.settle()
    assert [roll_up(p) for p in (enough, short, untouched)] == [
        "success",
        "action_required",
        "neutral",
    ]
    assert "no results on rocm" in comment(short)

    repo.commit()
    rocm = nightly(repo, {"results": junit(add="pass", pay="skip")}, "rocm.yml")
    bot.settle()
    assert "no results on cuda" in run_summary(rocm)
    nightly(repo, results, "cuda.yml")
    bot.settle()
    assert "no results on cuda" not in run_summary(rocm)
    assert "50.00%" in run_summary(rocm)


def test_a_suite_applies_when_its_workflow_ran_and_uploaded_nothing(bot, new_repo):
    named = new_repo("suites: {unit: {workflow: ci.yml}}")
    unbased = new_repo("suites: {unit: {artifact: test-results, baseline: none}}")
    pulls_only = new_repo("suites: {unit: {artifact: test-results}}")
    land(unbased, GREEN)
    fine = propose(unbased, GREEN)
    propose(pulls_only, GREEN)
    pulls = [propose(repo, {}) for repo in (named, unbased, pulls_only)]
    bot.settle()
    assert [states(p.repo, p.sha).get("paritybot / unit") for p in pulls] == ["action_required"] * 3
    assert roll_up(fine) == "success"


@pytest.mark.postgresql
@pytest.mark.baselines_only(False)
def test_the_tracking_issue_shows_the_latest_trusted_run(bot, hub, new_repo):
    repo = new_repo("suites: {tests: {tracking_issue: true}}")
    permissions = hub.installations[repo.installation_id].permissions
    permissions["issues"] = "read"
    first = nightly(repo, GREEN)
    bot.settle()
    [stand_in] = [c for c in repo.checks if c.fields["name"] == "paritybot / tests (tracking)"]
    assert "issues: write" in stand_in.fields["output"]["title"]

    permissions["issues"] = "write"
    late = repo.start_run(event="schedule")
    red = nightly(repo, RED)
    finished(late, GREEN)
    nightly(repo, GREEN, event="workflow_dispatch")
    bot.settle()
    [issue] = tracking_issues(repo)
    assert issue.body.startswith("### ❌ 1 breakage is open on `main`")
    assert "This run needs attention: 1 new test failure" in issue.body
    assert [run_state(first), run_state(red)] == ["neutral", "failure"]
    assert stand_in.fields["conclusion"] == "skipped"


def test_a_manual_run_that_a_pull_request_takes_over_stops_waiting(bot, new_repo):
    repo = new_repo("suites: {tests: {workflow: ci.yml}}")
    land(repo, GREEN)
    repo.commit("trial")
    run = repo.start_run("trial", event="workflow_dispatch")
    bot.settle()
    assert run_state(run) == "in_progress"
    pull = repo.open_pull("trial")
    pull.sha = repo.branches["trial"] = run.sha
    finished(run, GREEN)
    bot.settle()
    assert (run_state(run), roll_up(pull)) == ("cancelled", "success")
