"""Runs appear one by one after a push, so a first green has to wait a little."""

from handlers.demo.bot_process import running_bot
from handlers.demo.standin.server import running
from tests.scenarios.story import finished, land, propose, roll_up
from tests.support.reports import junit


def test_a_first_green_waits_for_late_runs_and_a_failure_does_not(tmp_path):
    grace = {"PARITYBOT_GRACE_SECONDS": "15"}
    with running() as hub, running_bot(hub, tmp_path, extra=grace) as bot:
        repo = hub.create_repo("acme/shop")
        land(repo, {"junit": junit(a="pass")})
        bot.settle()
        green, overtaken = (propose(repo, {"junit": junit(a="pass")}) for _ in range(2))
        red = propose(repo, {"junit": junit(a="fail")})
        bot.wait_for(
            lambda: roll_up(green) and roll_up(overtaken) and roll_up(red) == "failure", 60
        )
        assert (roll_up(green), roll_up(overtaken)) == ("in_progress", "in_progress")

        late = overtaken.start_run("gpu.yml")
        bot.wait_for(lambda: roll_up(green) == "success", 60)
        bot.settle()
        assert roll_up(overtaken) == "in_progress"
        finished(late)
        bot.wait_for(lambda: roll_up(overtaken) == "success", 60)
