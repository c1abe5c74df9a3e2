"""`paritybot report URL`, which people try before they create an App."""

from datetime import UTC, datetime, timedelta

import pytest

from handlers.demo.standin.hub import Token
from tests.scenarios.story import land, propose, roll_up
from tests.support import cli
from tests.support.reports import junit, timings


@pytest.fixture
def env(hub):
    hub.tokens["personal"] = Token(None, datetime.now(UTC) + timedelta(hours=1))
    return {"GITHUB_API_URL": hub.url, "GITHUB_TOKEN": "personal"}


def test_a_pull_request_a_commit_and_a_run_give_one_report_and_no_write(hub, wire, env):
    repo = hub.create_repo("uninstalled/shop", installed=False)
    land(repo, {"junit": junit(a="pass")})
    pull = propose(repo, {"junit": junit(a="fail")}, fork=repo.fork("visitor"))
    page = f"{hub.url}/{repo.full_name}"
    for place in (
        f"pull/{pull.number}/files",
        f"commit/{pull.sha[:9]}",
        f"actions/runs/{repo.runs[-1].id}",
    ):
        outcome = cli.run("report", f"{page}/{place}", "--format", "json", env=env)
        [suite] = outcome.json["suites"]
        assert (outcome.status, suite["name"], len(suite["tests"]["new_failures"])) == (
            1,
            "tests",
            1,
        )
    text = cli.run("report", f"{page}/pull/{pull.number}", env=env).out
    assert text.startswith("❌ This pull request needs attention")
    assert {line.split()[0] for line in wire.lines(repo)} == {"GET"}


@pytest.mark.parametrize(
    ("token", "says"),
    [(None, "set GITHUB_TOKEN"), ("wrong", "Bad credentials"), ("personal", "does not exist")],
)
def test_refusals(hub, env, token, says):
    outcome = cli.run("report", f"{hub.url}/no/such/pull/1", env=env | {"GITHUB_TOKEN": token})
    assert outcome.status == 2
    assert says in outcome.err


def test_it_learns_from_earlier_runs_as_the_app_does(bot, hub, repo, env):
    for run in range(12):
        land(repo, {"bench": timings(sort=1 + run % 3 / 1000, scan=2 + run % 2 / 1000)})
    pull = propose(repo, {"bench": timings(sort=1.3, scan=2)})
    bot.settle()
    outcome = cli.run("report", f"{hub.url}/{repo.full_name}/pull/{pull.number}", env=env)
    assert (roll_up(pull), outcome.status) == ("failure", 1)
    assert "1 slower benchmark" in outcome.out and "threshold only" not in outcome.out
