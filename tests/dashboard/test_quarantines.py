"""The list of quarantined tests."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest

from bot.model.findings import Quarantine
from bot.model.results import Results
from tests.dashboard import busy as story
from tests.scenarios.story import land, propose, say
from tests.support.reports import case, suite

pytestmark = pytest.mark.xdist_group("dashboard")

FILES = {
    ".github/paritybot.yml": "",
    "CODEOWNERS": "* @org/core\n/tests/test_fft.py @org/signal @ada\n",
}


def test_quarantines_are_listed_with_their_owners_until_they_end(api, hub, bot, visitor, text):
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
    for query in ({"owner": "@ada"}, {"q": "test_fft.py"}):
        assert [row["name"] for row in api(path, **query)["rows"]] == ["test_plan"]
    history = html.unescape(re.search(r'href="([^"]*/test\?[^"]*)"', page)[1])
    assert re.search(r"(?s)in quarantine.*races.*passed at the first try", text(history))
    tab = text(f"/{repo.full_name}/reports/commit/{pull.sha}/tests").partition("<tbody>")[2]
    assert "quarantined" in tab and "known flaky" not in tab
    say(bot, pull, "/parity unquarantine test_plan")
    assert [row["name"] for row in api(path, q="test")["rows"]] == ["test_add"]


@pytest.mark.parametrize("glob", ["ff*", "tests/test_fft.py::*"])
def test_a_glob_leads_to_its_tests_and_each_says_so(api, bot, hub, text, glob):
    repo, now = hub.create_repo(f"globbing/shop{len(glob)}", FILES), datetime.now(UTC)
    store = story.install(bot.services.store, repo)
    tests = [
        {"name": name, "path": f"tests/test_{name[:3]}.py", "group": "slow", "flaky": True}
        for name in ("fft[1]", "fft[2]", "add")
    ]
    story.remember(store, repo, 0, Results(story.table("rocm", tests)))
    terms = ("ada", "hangs", now, now + timedelta(1))
    store.quarantines.put(Quarantine("", "", glob, *terms, covers="glob", platform="rocm"))
    home = f"/{repo.full_name}"
    [row] = api(f"{home}/quarantines")["rows"]
    assert [test["key"]["name"] for test in row["tests"]] == ["fft[1]", "fft[2]"]
    assert row["owners"] == ["@org/signal", "@ada"]
    link = html.unescape(re.search(r'href="([^"]*/test\?[^"]*)"', text(f"{home}/quarantines"))[1])
    assert re.search(r"(?s)in quarantine.* on rocm until.*flaky", text(link))
    assert api(f"{home}/test", name="add", **{"class": "Cart"})["group"] == "slow"
    assert [t["name"] for t in api(home)["flaky_tests"] if not t["quarantined"]] == ["add"]
