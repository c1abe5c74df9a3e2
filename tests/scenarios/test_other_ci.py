"""Other CIs' checks and commit statuses, with no config unless a test gives one."""

import pytest

from tests.scenarios.story import comment, first_line, land, propose, roll_up, say
from tests.support.reports import junit

pytestmark = pytest.mark.baselines_only

GREEN = {"junit": junit(add="pass")}
KITE = "buildkite/shop"


def state(bot, pull):
    bot.settle()
    return roll_up(pull)


def merge_three(bot, repo, report):
    """`report(pull)` is what the other CI does on each, around a look of ours."""
    for _ in range(3):
        pull = propose(repo, GREEN)
        report(pull)
        bot.settle()
        pull.merge()
        land(repo, GREEN)


@pytest.mark.parametrize("red", ["failure", "error"])
def test_a_red_status_fails_the_check_until_it_is_green_or_accepted(bot, repo, red):
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    assert state(bot, pull) == "success"
    repo.set_status(pull.sha, KITE, red, "Build #7 failed")
    assert state(bot, pull) == "failure"
    assert first_line(pull).endswith("needs attention: 1 failed job")
    for shown in ("Build #7 failed", f'optional_jobs: ["{KITE}"]', "/parity accept jobs"):
        assert shown in comment(pull)
    repo.set_status(pull.sha, KITE, "success")
    assert state(bot, pull) == "success"
    repo.set_status(pull.sha, KITE, red)
    assert "Accepted 1" in say(bot, pull, "/parity accept jobs the agent is gone")
    assert roll_up(pull) == "neutral"
    repo.set_status(pull.sha, "other", red)
    assert state(bot, pull) == "failure"


@pytest.mark.parametrize(
    ("config", "expected"),
    [("optional_jobs: ['buildkite/*']", "neutral"), ("required_jobs: []", "success")],
)
def test_the_config_may_relax_it(bot, new_repo, config, expected):
    repo = new_repo(config)
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    repo.set_status(pull.sha, KITE, "failure")
    assert state(bot, pull) == expected
    assert "needs attention" not in first_line(pull)


@pytest.mark.parametrize(
    ("on_base", "here"),
    [(KITE, KITE), tuple(f"continuous-integration/jenkins/{e}" for e in ("branch", "pr-merge"))],
)
def test_a_status_that_is_red_on_the_base_too_is_not_blamed(bot, repo, on_base, here):
    repo.set_status(land(repo, GREEN).sha, on_base, "failure")
    pull = propose(repo, GREEN)
    repo.set_status(pull.sha, here, "failure")
    assert state(bot, pull) == "action_required"
    assert first_line(pull).endswith("1 status is red on the base too")


@pytest.mark.parametrize(
    ("conclusion", "expected"), [("failure", "failure"), ("cancelled", "action_required")]
)
def test_another_apps_check_counts(bot, repo, conclusion, expected):
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    repo.other_check(pull.sha, "Jenkins", conclusion, {"summary": "a.cc:1:2: error: expected ';'"})
    assert state(bot, pull) == expected


@pytest.mark.parametrize(
    ("config", "expected"), [(None, "neutral"), (f"required_jobs: [{KITE}]", "action_required")]
)
def test_without_the_permission_the_fix_is_named(bot, hub, new_repo, config, expected):
    repo = new_repo(config)
    del hub.installations[repo.installation_id].permissions["statuses"]
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    assert state(bot, pull) == expected
    assert "statuses: read" in comment(pull)


@pytest.mark.parametrize("appears", [True, False])
def test_a_named_check_is_awaited_for_six_hours(bot, new_repo, appears):
    repo = new_repo("required_jobs: ['*', 'buildkite/*']")
    on_main = land(repo, GREEN)
    pull = propose(repo, GREEN)
    if appears:
        repo.set_status(pull.sha, KITE, "pending")
    assert state(bot, pull) == "in_progress"
    assert "buildkite/" in first_line(pull)
    assert all(c.fields["conclusion"] for c in repo.checks if c.sha == on_main.sha)
    bot.advance(hours=5)
    assert roll_up(pull) == "in_progress"
    bot.advance(hours=1, minutes=1)
    assert roll_up(pull) == "action_required"
    repo.set_status(pull.sha, KITE, "success")
    assert state(bot, pull) == "success"


def test_a_failure_is_not_held_back_for_another_ci(bot, new_repo):
    repo = new_repo(f"required_jobs: ['*', {KITE}]")
    land(repo, GREEN)
    assert state(bot, propose(repo, {"junit": junit(add="fail")})) == "failure"


def test_a_named_job_of_a_workflow_that_does_not_apply_is_not_awaited(bot, new_repo):
    build = "on: {pull_request: {paths: ['src/**']}}\njobs: {compile: {}}"
    repo = new_repo("required_jobs: [compile]", {".github/workflows/build.yml": build})
    repo.start_run(workflow="build.yml").finish()
    land(repo, GREEN)
    docs, code = (propose(repo, GREEN, files={name: ""}) for name in ("README.md", "src/a.c"))
    assert (state(bot, docs), state(bot, code)) == ("success", "in_progress")


def test_what_ended_by_itself_on_the_last_merged_pull_requests_is_awaited(bot, repo):
    land(repo, GREEN)
    merge_three(bot, repo, lambda pull: repo.set_status(pull.sha, KITE, "success"))
    slow, absent = propose(repo, GREEN), propose(repo, GREEN)
    repo.set_status(slow.sha, KITE, "pending")
    assert (state(bot, slow), state(bot, absent)) == ("in_progress", "in_progress")
    bot.advance(minutes=11)
    assert (roll_up(slow), roll_up(absent)) == ("in_progress", "neutral")
    assert f"**No result from** `{KITE}`" in comment(absent)
    repo.set_status(slow.sha, KITE, "success")
    assert state(bot, slow) == "success"


@pytest.mark.parametrize("awaits", ["our check", "a review", "the merge"])
def test_an_approval_bot_is_named_and_not_awaited(bot, repo, awaits):
    def approve(pull):
        repo.set_status(pull.sha, "policy", "pending")
        if awaits == "a review":
            pull.reviews.append(repo.tick())
        else:
            bot.settle()
        if awaits != "the merge":
            repo.set_status(pull.sha, "policy", "success")

    land(repo, GREEN)
    merge_three(bot, repo, approve)
    pull = propose(repo, GREEN)
    repo.set_status(pull.sha, "policy", "pending")
    assert state(bot, pull) == "success"
    assert "**Not waited for** `policy`" in comment(pull)


def test_an_unknown_check_that_has_not_ended_is_not_green(bot, repo):
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    repo.other_check(pull.sha, "Jenkins", None, {})
    assert state(bot, pull) == "neutral"
    assert "**Not waited for** `Jenkins`" in comment(pull)


def test_a_check_that_says_as_little_on_the_base_is_not_blamed(bot, repo):
    output = {"title": "Failed", "summary": "Some checks failed"}
    repo.other_check(land(repo, GREEN).sha, "quality", "failure", output)
    pull = propose(repo, GREEN)
    repo.other_check(pull.sha, "quality", "failure", output)
    assert state(bot, pull) == "action_required"


def test_an_accepted_status_blocks_again_after_a_push(bot, new_repo):
    repo = new_repo("keep_acceptances: true")
    pull = propose(repo, GREEN)
    repo.set_status(pull.sha, KITE, "failure")
    say(bot, pull, "/parity accept jobs the agent is gone")
    repo.set_status(pull.push(), KITE, "failure")
    assert state(bot, pull) == "failure"
