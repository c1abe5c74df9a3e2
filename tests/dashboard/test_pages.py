"""What the pages hold, read through the API."""

import json
import shutil
from pathlib import Path

import pytest

from bot.model.benchmarks import Measurement
from bot.model.results import Results
from handlers.demo import story
from tests.dashboard import busy
from tests.scenarios.story import comment, finished, first_line, land
from tests.support.reports import case, junit, suite, timings

pytestmark = pytest.mark.xdist_group("dashboard")

REPO = f"/{story.REPO}"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def report(demo):
    return f"{REPO}/reports/commit/{demo.sha}"


def names(table):
    return [row["name"] for row in table["rows"]]


def test_the_demos_comment_has_one_of_everything(demo):
    assert "1 new test failure, 1 new disagreement, 1 slower benchmark" in first_line(demo)
    assert "1 also failing on main, 1 job (infrastructure)" in comment(demo)


def test_shifts_name_their_commits_and_packages(api, demo):
    days = [commit.sha for commit in demo.repo.resolve("main").ancestry()][::-1][1:]
    shifts = [shift for shift in api(REPO)["shifts"] if shift["platform"] == "mi350"]
    assert [(s["name"], s["worse"]) for s in shifts] == [
        ("rms_norm", False),
        *[("cross_entropy", True)] * 2,
    ]
    slower = shifts[-1]
    assert (slower["before"]["sha"], slower["after"]["sha"]) == (days[7], days[8])
    assert slower["change"] == pytest.approx(0.18, abs=0.02)
    assert slower["versions"] == [{"package": "triton", "base": "3.5.1", "head": "3.6.0"}]


def test_a_broken_test_is_not_a_flaky_one(api, demo):
    flaky = [(t["name"], t["retried"], t["failed_once"]) for t in api(REPO)["flaky_tests"]]
    assert flaky == [
        ("test_broadcast_float32", 3, 0),
        ("test_backward_float16", 9, 0),
        ("test_deterministic_bfloat16", 0, 4),
        ("test_strided_float64", 2, 0),
    ]
    runs = api(f"{REPO}/test", suite="tests", name="test_large_float16", **{"class": "TestFFT"})
    statuses = [run["results"]["cuda"]["status"] for run in runs["runs"] if not run["nightly"]]
    assert statuses == ["failed"] * 4 + ["passed"] * 24


def test_a_pull_request_is_no_part_of_the_parity_trend(api, demo):
    mi350, _ = [line["points"] for line in api(REPO)["parity"] if line["platform"] == "mi350"]
    assert (len(mi350), mi350[0]["disagree"], mi350[-1]["disagree"]) == (story.DAYS, 9, 2)


def test_a_benchmark_has_its_band_and_the_pull_requests_point(api, demo, report):
    [row] = api(f"{report}/benchmarks", outcome="regressed")["rows"]
    series = {key: row[key] for key in ("platform", "group", "name", "case", "variant", "metric")}
    past = api(f"{REPO}/benchmark", suite="benchmarks", report=f"commit:{demo.sha}", **series)
    assert len(past["points"]) == story.DAYS
    assert sum(p["low"] <= p["value"] <= p["high"] for p in past["points"]) >= 24
    assert past["proposed"]["value"] == row["head"] > past["points"][-1]["high"]


def test_a_rate_and_a_figure_of_unknown_direction(api, bot, new_repo):
    repo = new_repo("{}")
    store = busy.install(bot.services.store, repo)
    for number, rate in enumerate([100] * 4 + [80] * 4):
        rows = [Measurement("copy", "rate", rate, "GB/s", "higher")]
        rows.append(Measurement("rows", "count", 0, "widgets"))
        busy.remember(store, repo, number, Results(measurements=rows))
    copy, widgets = api(f"/{repo.full_name}/benchmarks")["rows"]
    assert (copy["shift"]["change"], copy["shift"]["worse"]) == (pytest.approx(-0.2), True)
    for row, last in ((copy, 80), (widgets, 0)):
        series = {key: text for key, text in row.items() if isinstance(text, str)}
        assert api(f"/{repo.full_name}/benchmark", **series)["points"][-1]["value"] == last


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"status": "failed", "reference_status": "passed"}, ["test_batched_float32"]),
        ({"show": "new"}, ["test_backward_bfloat16"]),
        ({"reason": "NVIDIA only"}, ["test_strided_float16"]),
        ({"q": "TESTFFT::test_large_float16"}, ["test_large_float16"]),
        ({"q": "test_attention.py", "show": "disagreements"}, ["test_strided_float16"]),
        ({"q": ".*"}, []),
        ({"group": "distributed"}, []),
        ({"status": "no such status"}, []),
        ({"page": 99}, []),
    ],
)
def test_parity_filters(api, bot, visitor, report, query, expected):
    query = {"platform": "mi350", **query}
    assert names(api(f"{report}/parity", **query)) == expected
    assert visitor.get(f"{bot.url}{report}/parity", params=query).ok


def test_pages_hold_every_row_once_and_the_worst_first(api, report):
    pages = [api(f"{report}/parity", platform="mi350", per_page=70, page=n) for n in (1, 2, 3)]
    rows = [(row["class"], row["name"]) for page in pages for row in page["rows"]]
    assert len(rows) == len(set(rows)) == pages[0]["total"] == 160
    assert names(pages[0])[:2] == ["test_batched_float32", "test_backward_bfloat16"]


def test_the_other_tables(api, report):
    changes = [row["change"] for row in api(f"{report}/tests")["rows"]]
    assert changes == ["new_failures", "still_failing", "newly_skipped"]
    assert names(api(f"{report}/tests", change="still_failing")) == ["test_large_float16"]
    assert names(api(f"{report}/benchmarks", q="matmul", per_page=3, page=2)) == ["matmul"]
    assert names(api(f"{report}/jobs", cause="infrastructure")) == ["examples"]
    assert [row["pull_request"] for row in api(f"{REPO}/reports", q="#2")["rows"]] == [2]


@pytest.mark.parametrize(
    ("tail", "status"),
    [
        ("/parity?page=0", 400),
        ("/parity?per_page=lots", 400),
        ("/parity?platform=tpu", 400),
        ("/parity?show=everything", 400),
        ("/tests?q=%00", 400),
        ("/files/document.json", 404),
        ("0", 404),
        ("/nothing", 404),
    ],
)
def test_a_bad_address_gets_a_reason(bot, visitor, report, tail, status):
    answer = visitor.get(f"{bot.url}/api/v1/repos{report}{tail}")
    assert (answer.status_code, set(answer.json())) == (status, {"version", "error"})
    page = visitor.get(f"{bot.url}{report}{tail}")
    assert page.status_code == status
    assert answer.json()["error"] in page.text
    assert "script-src 'self';" in page.headers["Content-Security-Policy"]


def test_secrets_are_masked_on_pages_and_in_downloads(api, bot, visitor, new_repo):
    repo = new_repo()
    leak = f'<failure message="401 for {TOKEN}">with {TOKEN}\n{"x " * 100_000}</failure>'
    leaky = {"junit.xml": suite(case("pay", leak))}
    run = land(repo, {"results-cuda": leaky, "results-rocm": leaky})
    bot.settle()
    report = f"/{repo.full_name}/reports/commit/{run.sha}"
    files = [f"/files/{name}" for name in api(report)["report"]["files"]]
    texts = {
        tail: visitor.get(f"{bot.url}{root}{report}{tail}")
        for tail in ("", "/tests", "/parity", *files)
        for root in ("/api/v1/repos", "")
    }
    assert [tail for tail, answer in texts.items() if not answer.ok or TOKEN in answer.text] == []
    for tail in ("/tests", "/files/report.json", "/files/tests/all_tests_status_rocm.csv"):
        assert "401 for ***" in texts[tail].text
    assert names(api(f"{report}/tests", q=TOKEN[:8])) == []


def test_a_nightly_with_one_platforms_tests_and_two_platforms_benchmarks(
    api, bot, visitor, new_repo
):
    repo = new_repo("suites: {all: {artifact: 'results-{platform}', reference: cuda}}")
    files = {"results-cuda": {**junit(add="pass"), **timings(sort=1)}}
    run = finished(repo.start_run(event="schedule"), {**files, "results-rocm": timings(sort=3)})
    bot.settle()
    report = f"/{repo.full_name}/reports/run/{run.id}"
    table = api(f"{report}/benchmarks")
    assert (table["against"], table["rows"][0]["movement"]) == ("platform cuda", "3.0× slower")
    assert "This report has no such table" in visitor.get(f"{bot.url}{report}/parity").text
    for name in api(report)["report"]["tables"]:
        assert visitor.get(f"{bot.url}{report}/{name}").ok


def test_a_benchmark_that_fails_with_no_baseline_is_not_called_broken(api, bot, visitor, new_repo):
    repo = new_repo("{}")
    failed = {
        "name": "sort",
        "run_type": "iteration",
        "error_occurred": True,
        "error_message": "no",
    }
    rows = [
        failed,
        {"name": "fine", "real_time": 1, "cpu_time": 1, "time_unit": "ns", "iterations": 1},
    ]
    run = land(repo, {"results": {"b.json": json.dumps({"context": {}, "benchmarks": rows})}})
    bot.settle()
    [row] = api(f"/{repo.full_name}/reports/commit/{run.sha}/benchmarks")["rows"]
    assert row["outcome"] == "unexcused"
    past = visitor.get(f"{bot.url}/{repo.full_name}/benchmark?suite=benchmarks&name=sort")
    assert "No history yet" in past.text


def test_gaps_show_beside_a_table_and_lost_files_cost_only_their_page(bot, visitor, new_repo):
    repo = new_repo()
    run = land(repo, {"results-cuda": junit(add="flaky"), "results-rocm-1-2": junit(add="pass")})
    bot.settle()
    home = f"{bot.url}/{repo.full_name}"
    table = f"{home}/reports/commit/{run.sha}/parity"
    assert "Some data is missing" in visitor.get(table).text
    shutil.rmtree(Path(bot.environment["PARITYBOT_DATA_DIR"], "results", str(repo.id)))
    assert visitor.get(table).status_code == 503
    assert visitor.get(home).ok
