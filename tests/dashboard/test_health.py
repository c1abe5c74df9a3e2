"""A branch's health, and the archive."""

import html
import re

import pytest

from bot.model.breakages import Breakage, Merged
from bot.model.history import Item, PastRun
from tests.dashboard import busy as story
from tests.scenarios.story import nightly
from tests.support.reports import junit

pytestmark = pytest.mark.xdist_group("dashboard")


def test_the_demo_has_a_breakage_traced_to_its_pull_request(demo, bot, api, visitor):
    health = api("/demo/kernels")["breakages"]
    [broken] = [each for each in health["open"] if each["kind"] == "test"]
    assert (broken["culprit"]["pull_request"], broken["culprit"]["author"]) == (1, "ada")
    assert broken["age_seconds"] // 86400 == 4
    assert api("/demo/kernels/breakages")["open"][0]["id"] == health["open"][0]["id"]
    report = api(f"/demo/kernels/reports/commit/{demo.repo.branches['main']}/files/report.json")
    since = {each["id"]: each["since"] for each in report["breakages"]}
    assert since[broken["id"]] == broken["culprit"]["sha"]
    page = visitor.get(f"{bot.url}/demo/kernels").text
    assert "still broken, in part since" in page
    assert re.search(r"18% worse: latency 4\.\d+ ms to 5\.\d+ ms", page)
    assert page.index("Traced to") < page.index("Parity over time")


def test_what_was_mended_and_the_archive_are_listed(bot, new_repo, api, visitor):
    repo = new_repo("suites: {unit: {artifact: '*', archive: true}}")
    for outcome in ("pass", '<failure message="KeyError: &lt;b&gt;"/>', "pass"):
        pull = repo.open_pull(f"change-{len(repo.issues)}")
        pull.merge()
        runs = [
            nightly(repo, {"junit": junit(pay=outcome)}) for _ in range(1 + (outcome != "pass"))
        ]
        bot.settle()
    listed = api(f"/{repo.full_name}/breakages")
    [closed] = listed["closed"]
    assert (listed["open"], closed["closed"]["sha"]) == ([], runs[0].sha)
    assert [commit["pull_request"] for commit in closed["closed"]["commits"]] == [pull.number]
    assert "KeyError: &lt;b&gt;" in visitor.get(f"{bot.url}/{repo.full_name}/breakages").text
    rows = api(f"/{repo.full_name}/archive")["rows"]
    assert (len(rows), rows[0]["run_id"]) == (4, runs[0].id)
    assert rows[0]["date"] in visitor.get(f"{bot.url}/{repo.full_name}/archive").text
    assert (rows[0]["branch"], rows[0]["workflow"]) == ("main", runs[0].workflow)
    assert api(f"/{repo.full_name}/archive", to="2001-01-01")["rows"] == []


def test_a_large_breakage_leads_to_all_its_tests_and_commits(bot, new_repo, text):
    repo = new_repo()
    good, bad = (PastRun(story.sha(n), n + 1, story.moment(n)) for n in (0, 40))
    tests = tuple(Item("test", ("rocm", "", "", "Cart", f"test_{n}")) for n in range(60))
    commits = tuple(Merged(story.sha(n)) for n in range(1, 41))
    where = {"suite": "tests", "branch": "main", "repo": repo.full_name}
    breakage = Breakage(tests, "KeyError", good, bad, bad, id="x", commits=commits, **where)
    story.install(bot.services.store, repo).breakages.replace("tests", "main", [breakage])
    page = text(f"/{repo.full_name}/breakages")
    assert "All 60" in page and "name=test_49" in page and story.sha(39) not in page
    whole = html.unescape(re.search(r'href="([^"]+)">All 40 commits', page)[1])
    assert all(part in text(f"{whole}&page=2") for part in (story.sha(39), "name=test_59"))
