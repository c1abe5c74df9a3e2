"""The config on GitHub: edited in a pull request, broken on the default branch, or out of reach."""

import pytest

from tests.scenarios.story import checks, comment, land, propose, roll_up, states, summary
from tests.support.reports import junit

PATH = ".github/paritybot.yml"
GREEN, RED = ({"results": junit(pay=outcome)} for outcome in ("pass", "fail"))
ADVISORY = "suites:\n  unit:\n    artifact: results\n    advisory: true\n"
MISSPELT = ADVISORY.replace("advisory", "advisry")


def test_only_the_pull_request_that_edits_the_config_gets_its_check(bot, new_repo):
    repo = new_repo(ADVISORY)
    behind = repo.open_pull("behind")
    repo.commit(files={PATH: f"{ADVISORY}comment: always\n"})
    behind.push()
    pull = repo.open_pull(files={PATH: MISSPELT})
    bot.settle()
    assert "paritybot / config" not in states(repo, behind.sha)
    assert states(repo, pull.sha)["paritybot / config"] == "failure"
    assert "did you mean 'advisory'?" in summary(repo, pull.sha, "paritybot / config")
    [annotation] = checks(repo, pull.sha)["paritybot / config"].annotations
    assert (annotation["path"], annotation["start_line"]) == (PATH, 4)


@pytest.mark.server
def test_a_broken_or_unreachable_config_is_not_no_config(bot, wire, new_repo):
    repo, never_valid = new_repo(ADVISORY), new_repo(MISSPELT)
    land(repo, GREEN)
    land(never_valid, GREEN)
    unsure = propose(never_valid, GREEN)
    bot.settle()
    assert roll_up(unsure) == "action_required"

    repo.commit(files={PATH: MISSPELT})
    wire.fail(f"GET .*{repo.full_name}/contents/", times=3)
    pull = propose(repo, RED)
    bot.wait_for(lambda: comment(pull) and roll_up(pull) != "in_progress", 30)
    bot.settle()
    assert states(repo, pull.sha) == {"paritybot": "neutral", "paritybot / unit": "neutral"}
    assert "line 4: unknown key" in comment(pull)
    assert "The last valid config is in use" in comment(pull)
