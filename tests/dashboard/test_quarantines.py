"""The list of quarantined tests."""

import pytest

from tests.scenarios.story import land, propose, say
from tests.support.reports import case, suite

pytestmark = pytest.mark.xdist_group("dashboard")

FILES = {
    ".github/paritybot.yml": "",
    "CODEOWNERS": "* @org/core\n/tests/test_fft.py @org/signal @ada\n",
}


def test_quarantines_are_listed_with_their_owners_until_they_end(api, hub, bot, visitor):
    def results(outcome):
        modules = {"test_plan": "tests.test_fft", "test_add": "tests.test_ops"}
        tests = (case(name, outcome, classname=module) for name, module in modules.items())
        return {"junit": {"junit.xml": suite(*tests)}}

    repo = hub.create_repo("quarantining/shop", FILES)
    land(repo, results("pass"))
    pull = propose(repo, results("fail"))
    say(bot, pull, "/parity quarantine test_add for 9 days <b>races</b>")
    say(bot, pull, "/parity quarantine test_plan for 3 days the plan cache")
    path = f"/{repo.full_name}/quarantines"
    assert [(r["name"], r["owners"], r["who"], r["pull_request"]) for r in api(path)["rows"]] == [
        ("test_plan", ["@org/signal", "@ada"], "maintainer", pull.number),
        ("test_add", ["@org/core"], "maintainer", pull.number),
    ]
    page = visitor.get(bot.url + path, params={"owner": "@org/core"}).text
    assert "&lt;b&gt;races" in page
    assert "the plan cache" not in page
    say(bot, pull, "/parity unquarantine test_plan")
    assert [row["name"] for row in api(path, q="test")["rows"]] == ["test_add"]
