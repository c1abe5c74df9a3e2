"""Runs appear one by one after a push, so a first green has to wait a little."""

import pytest

from tests.scenarios.story import finished, land, propose, roll_up
from tests.support.reports import junit

pytestmark = pytest.mark.baselines_only


@pytest.mark.settings(PARITYBOT_GRACE_SECONDS="15")
def test_a_first_green_waits_for_late_runs_and_a_failure_does_not(bot, repo):
    land(repo, {"junit": junit(a="pass")})
    bot.settle()
    green, overtaken = (propose(repo, {"junit": junit(a="pass")}) for _ in range(2))
    red = propose(repo, {"junit": junit(a="fail")})
    bot.settle()
    assert roll_up(red) == "failure"
    assert (roll_up(green), roll_up(overtaken)) == ("in_progress", "in_progress")

    late = overtaken.start_run("gpu.yml")
    bot.advance(seconds=15)
    assert (roll_up(green), roll_up(overtaken)) == ("success", "in_progress")
    finished(late)
    bot.settle()
    assert roll_up(overtaken) == "success"
