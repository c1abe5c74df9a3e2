"""The pages in Chromium, against the real server."""

import csv
import re

import polars as pl
import pytest

from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.model.benchmarks import Measurement
from bot.model.history import REMARKS
from bot.model.report import Subject
from bot.model.results import Results
from handlers.demo.standin.signin_routes import LOGIN_COOKIE
from tests.dashboard import busy as story
from tests.scenarios.story import comment, land
from tests.support.reports import case, junit, suite, timings

pytestmark = pytest.mark.xdist_group("dashboard")

MARKUP = "<img src=x onerror=\"document.title='ran'\"><a href='/x'>x</a>"
SPACES = 'assert "a    b" == "a b"'
BROKEN_REASON = "Not ported:\nsee"
# Without an icon of its own, the browser asks the stand-in for one.
COMMIT_PAGE = {"body": '<link rel="icon" href="data:,">The commit', "content_type": "text/html"}
SQUEEZED_CELLS = """[...document.querySelectorAll("td")]
    .filter((cell) => cell.innerText.length > 20 && cell.offsetWidth > 0 && cell.offsetWidth < 120)
    .map((cell) => cell.innerText)"""


def rows(page, within="main"):
    return [" ".join(t.split()) for t in page.locator(f"{within} tbody tr").all_inner_texts()]


def report_path(pull):
    return f"/demo/kernels/reports/commit/{pull.sha}"


def test_from_the_home_page_to_a_shift_and_the_package_behind_it(page, demo):
    page.goto("/")
    page.get_by_role("link", name="demo/kernels").click()
    page.wait_for_selector("#parity .point")
    assert page.locator("#parity .legendtext").all_text_contents() == [
        f"{platform} · {runs}"
        for platform in ("mi300", "mi350")
        for runs in ("pushes", "nightly.yml")
    ]
    # One of mi300's 28 pushes lacked a shard. A line has two corners for each step.
    assert len(page.locator("#parity polyline").first.get_attribute("points").split()) == 2 * 27 - 1
    assert page.locator("#parity .point").count() == 2 * (28 + 9)
    assert rows(page, "#runners")[0].startswith("gpu-runner-07 gpu host (5), disk (1)")

    page.locator("#shifts").get_by_role("link", name="cross_entropy (16, 2048, 16384)").click()
    page.wait_for_selector(".chart .area")
    [step] = [row for row in rows(page) if "slower" in row]
    assert "triton 3.5.1 → 3.6.0" in step

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="TestAttention::test_backward_float16").click()
    page.wait_for_url("**/test?*")
    assert sum("flaky" in row for row in rows(page)) == 9


def test_from_the_comment_to_the_pull_requests_point(page, demo):
    page.goto(re.search(r"\[full report\]\((.+?)\)", comment(demo))[1])
    assert "This pull request needs attention" in page.inner_text("h1")
    page.get_by_role("link", name="TestSVD::test_batched_float32").click()
    assert "passed at the first try" in page.inner_text(".figures")
    page.go_back()
    page.get_by_label("Report", exact=True).get_by_role("link", name="Benchmarks").click()
    page.get_by_role("link", name="kl_div (8, 512, 4096)").click()
    page.wait_for_selector(".chart .point")
    assert "pull request #2" in page.locator(".legendtext").all_text_contents()
    assert "regressed" in page.inner_text("#proposed")
    page.locator(".chart .point").last.hover(force=True)
    assert "µs" in page.inner_text(".chart .tip")
    page.route("**/commit/*", lambda route: route.fulfill(**COMMIT_PAGE))
    page.locator(".chart .point").last.click(force=True)
    page.wait_for_url("**/kernels/commit/*")


def test_the_parity_table_by_keyboard_with_its_filters_in_the_url(page, demo):
    page.goto(f"{report_path(demo)}/parity?platform=mi350")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "main"
    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.name") == "q":
            break
    page.keyboard.type("testsvd")
    page.keyboard.press("Tab")
    page.keyboard.type("Dis")
    page.keyboard.press("Shift+Tab")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "q=testsvd&show=disagreements" in page.url
    assert [row.split()[0] for row in rows(page)] == [
        "TestSVD::test_backward_bfloat16",
        "TestSVD::test_large_float64",
    ]

    page.get_by_role("link", name="Clear").click()
    page.get_by_role("link", name="Next").click()
    page.wait_for_url("**page=2")
    assert "160 tests · page 2 of 4" in page.inner_text(".pager")

    page.get_by_text("Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="all_tests_status_mi350.csv").click()
    with download.value.path().open(newline="") as file:
        assert len(list(csv.DictReader(file))) == 160


@pytest.fixture(scope="module")
def awkward(bot, new_repo):
    """The path of a report with long names and reasons, and of a benchmark with an old spike."""
    repo, platform = new_repo(), "linux-jammy-rocm-py3.10-mi300-distributed-periodic"
    store = story.install(bot.services.store, repo)
    name, url = "test_" + "comprehensive_" * 12, "https://ci.example/" + "a1b2c3d4" * 20
    tests = [{"name": name + end, "path": f"{name}.py", "seconds": 1} for end in ("a", "b")]
    own = [
        tests[0] | {"status": "failed", "message": SPACES, "flaky": True},
        tests[1] | {"status": "skipped", "message": url},
    ]
    head = story.table("cuda", tests).vstack(story.table(platform, own))
    remarks = pl.DataFrame(
        [("", f"{name}.py", "Cart", name + "b", f"{BROKEN_REASON} {url}", "", "")],
        REMARKS,
        orient="row",
    )
    evidence = SuiteEvidence("tests", story.CONFIG, Results(head), Results(head), remarks=remarks)
    story.record(store, repo, 0, evaluate(Evidence(Subject(), [evidence])))
    for number, value in enumerate([10, 10.1, 900, 10, 10.1, 12, 12.1, 12, 12.1]):
        timed = [Measurement(name, "time", value, "s", "lower", platform=platform)]
        story.remember(store, repo, number, Results(head, measurements=timed))
    return f"/{repo.full_name}", f"/{repo.full_name}/reports/commit/{story.sha(0)}"


def test_long_names_squeeze_no_column_and_texts_keep_their_spaces_and_breaks(page, awkward):
    home, report = awkward
    for path in (
        home,
        f"{home}/backlog",
        f"{home}/shifts",
        report,
        f"{report}/tests",
        f"{report}/parity",
    ):
        assert page.goto(path).ok
        for width in (360, 1200):
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
        assert page.evaluate(SQUEEZED_CELLS) == [], path
    assert SPACES in page.inner_text("main")
    for path in (f"{report}/parity", f"{home}/backlog"):
        page.goto(path)
        page.select_option("[name=reason]", index=1)
        with page.expect_navigation():
            page.get_by_role("button", name="Filter").click()
        assert "%0D%0A" in page.url and page.locator("td .name").count() == 1


def test_a_spike_flattens_no_chart_and_a_tap_shows_a_point_before_it_leaves(page, awkward):
    page.set_viewport_size({"width": 360, "height": 740})
    page.route("**/commit/*", lambda route: route.fulfill(**COMMIT_PAGE))
    page.goto(f"{awkward[0]}/benchmarks")
    page.locator("td .name a").click()
    spike = page.locator(".chart .point").nth(2)
    spike.tap(force=True)
    assert page.inner_text(".chart .tip").startswith("900 s") and "/benchmark?" in page.url
    assert float(page.locator(".plot text[text-anchor=end]").last.text_content()) < 20
    spike.tap(force=True)
    page.wait_for_url("**/commit/*")


def test_every_page_fits_a_phone_and_follows_the_theme(page, demo):
    report = report_path(demo)
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    tabs = [f"{report}/{tab}" for tab in ("slowest", "benchmarks", "jobs")]
    lists = ["/", *(f"/demo/kernels/{name}" for name in ("reports", "benchmarks", "quarantines"))]
    test = "/demo/kernels/test?suite=tests&class=TestFFT&name=test_large_float16"
    for path in [*tabs, *lists, test, "/demo/kernels"]:
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    page.goto(report)
    page.get_by_text("Download").click()
    menu = page.locator(".menu ul").bounding_box()
    assert 0 <= menu["x"] <= 360 - menu["width"]
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="light")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != dark


def test_names_and_messages_stay_text(page, bot, new_repo):
    repo, failure = new_repo("{}"), f"<failure><![CDATA[{MARKUP}]]></failure>"
    for outcome in ("pass", failure):
        files = {"junit.xml": suite(case(MARKUP, outcome)), **timings(**{MARKUP: 1})}
        run = land(repo, {"results": files})
    bot.settle()
    report = f"/{repo.full_name}/reports/commit/{run.sha}"
    for path in (report, f"{report}/tests", f"{report}/benchmarks"):
        page.goto(path)
        assert MARKUP in page.text_content("main")
        assert page.locator("main img, main a[href='/x']").count() == 0
    page.locator("td .name a").click()
    page.wait_for_selector(".chart .point")
    assert page.inner_text("h1").strip() == MARKUP


def test_signing_in_and_out(page, hub, bot, new_repo):
    repo = new_repo(private=True)
    repo.roles["reader"] = "read"
    land(repo, {"results-cuda": junit(add="pass")})
    bot.settle()
    page.context.add_cookies([{"name": LOGIN_COOKIE, "value": "reader", "url": hub.url}])
    assert page.goto(f"/{repo.full_name}").status == 404
    page.get_by_role("link", name="Sign in with GitHub").click()
    page.wait_for_selector("#reports")
    assert page.url == f"{bot.url}/{repo.full_name}"
    assert "paritybot" not in page.evaluate("document.cookie")
    for absent in ("No parity yet", "No lasting shift", "No flaky tests", "None found so far"):
        assert absent in page.inner_text("main")
    assert "yet to read 1 run" in page.inner_text("#runners")

    with page.expect_navigation():
        page.get_by_role("button", name="Sign out").click()
    assert repo.full_name not in page.content()
    assert page.goto(f"/{repo.full_name}").status == 404


def test_on_a_phone_from_the_first_repository_to_a_failure(page, busy):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/")
    page.locator("tbody a").first.click()
    page.wait_for_url(f"**{busy}")
    page.get_by_role("link", name="TestOps::test_pay").click()
    page.locator(".said summary").first.click()
    error = page.locator(".said pre").first
    assert error.inner_text().endswith("TimeoutError: slow start")
    run = page.locator("tr:has(.said)").first.bounding_box()
    assert error.bounding_box()["y"] - run["y"] < 300
    assert page.evaluate("document.querySelector('.scroll').scrollWidth") <= 360


def test_from_the_backlog_to_an_owners_ported_tests(page, busy):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{busy}/benchmarks?days=30")
    page.get_by_role("link", name="Backlog").click()
    page.wait_for_selector(".chart .area")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("link", name="owner", exact=True).click()
    page.locator("#groups tr", has_text="@ada").get_by_role("link", name="10").click()
    page.wait_for_url("**show=resolved*")
    assert [row.split()[0] for row in rows(page, "#tests")] == [
        f"TestFFT::test_{n}" for n in range(20, 30)
    ]
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 11
