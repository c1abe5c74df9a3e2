"""A report's pages and files lose nothing, and open where the trouble is."""

import csv
import html
import io
import json
import re
from dataclasses import replace
from urllib.parse import urlencode

import polars as pl
import pytest

from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.model.benchmarks import Measurement
from bot.model.diagnosis import Diagnosis, FailedJob
from bot.model.findings import Acceptance
from bot.model.notices import Gap
from bot.model.report import Subject
from bot.model.results import Results
from tests.dashboard import busy as story

pytestmark = pytest.mark.xdist_group("dashboard")

TOKEN = "ghp_" + "a1B2" * 9
FAILED = {"status": "failed", "message": "AssertionError: totals differ"}


def results(gaps=(), measurements=(), **platforms):
    tests = pl.concat(story.table(platform, rows) for platform, rows in platforms.items())
    return Results(tests, gaps=gaps, measurements=measurements)


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data)))


def test_a_token_in_a_name_is_in_no_output_and_no_search_spells_it(api, shown, text):
    test = {"name": f"pay[{TOKEN}]", "class": f"Cart {TOKEN}", "path": f"{TOKEN}.py", "seconds": 1}
    timed = [
        Measurement(TOKEN, "time", 1, "s", platform=p, command=TOKEN) for p in ("cuda", "rocm")
    ]
    head = results([Gap(TOKEN, "cut off")], timed, cuda=[test], rocm=[test | FAILED])
    report = story.report_of(unit=head)
    [suite] = report.suites
    accepted = replace(
        suite,
        acceptances=(
            Acceptance(
                "ada", "known", frozenset(f.key for f in suite.findings if f.effect == "unsure")
            ),
        ),
    )
    report = replace(report, suites=(accepted,))
    path = shown(report)
    files = [f"/files/{name}" for name in api(path)["report"]["files"]]
    for tail in ("", "/tests", "/parity", "/slowest", "/benchmarks", *files):
        assert TOKEN not in text(path + tail) + text(f"/api/v1/repos{path}{tail}"), tail
    assert json.loads(text(f"{path}/files/report.json"))["state"] == report.state
    for tab in ("tests", "parity", "slowest", "benchmarks"):
        assert api(f"{path}/{tab}", q=TOKEN[:8])["total"] == 0
    [row] = api(f"{path}/parity", q="pay")["rows"]
    assert row["key"]["name"] == row["name"] and row["name"].startswith("pay[***~")


def test_a_message_is_whole_or_keeps_both_ends_and_says_so(api, shown, text):
    long = f"start\n{'x ' * 150_000}\nE  pad_token='<|endoftext|>'"
    tests = [{"name": f"t{n:02}"} for n in range(50)]
    rocm = [tests[0] | FAILED | {"text": long}, *tests[1:]]
    path = shown(story.report_of(unit=results(cuda=tests, rocm=rocm)))
    assert api(f"{path}/tests")["rows"][0]["message"].endswith(long)
    assert "x " * 150_000 in text(f"{path}/files/unit/all_tests_status_rocm.csv")
    cut = api(f"{path}/parity")["rows"][0]["message"]
    assert re.fullmatch(r"(?s).*start.*characters left out.*<\|endoftext\|>'", cut)


def test_a_cut_table_links_to_its_rest_and_the_markdown_is_whole(shown, text):
    tests = [{"name": f"test_{n:03}", "path": TOKEN, **FAILED} for n in range(260)]
    path = shown(story.report_of(unit=results(cuda=tests)))
    assert "test_259" in text(f"{path}/files/report.md")
    assert "test_259" not in text(path)
    link = re.search(r'href="([^"]+)">… and 60 more', text(path))[1]
    longer = text(html.unescape(link))
    assert "test_259" in longer and "<details open>" in longer and TOKEN not in longer


def test_what_a_gap_hides_is_neither_removed_nor_zero(api, shown, text):
    timed = [Measurement(name, "time", 1, "s", platform="cuda") for name in ("sort", "copy")]
    timed.append(replace(timed[0], platform="rocm"))
    tests = [
        {"name": "a", "path": "a.py", "seconds": 1},
        {"name": "b", "path": "b.py", "seconds": 2},
    ]
    head = results([Gap(None, "shard 2 is missing", "rocm")], timed, cuda=tests, rocm=tests[:1])
    report = story.report_of(unit=head, speed=Results(measurements=timed, gaps=head.gaps))
    speed = replace(report.suites[1], measured={"rocm": {"ok": 1}})
    path = shown(
        replace(report, suites=(report.suites[0], speed), waiting=("ci",)), superseded=True
    )
    times = rows_of(text(f"{path}/files/unit/running_time_rocm.csv"))
    figures = [(r["rocm_tests_run"], r["rocm_running_time"], r["abs_time_diff"]) for r in times]
    assert figures == [("1", "1.0", "0.0"), ("", "", "")]
    assert rows_of(text(f"{path}/files/speed/summary.csv"))[-1]["outcome"] == "unknown"
    assert "Some data is missing" in text(f"{path}/parity")


def test_a_tab_opens_on_the_trouble_and_its_counts_follow_the_filters(api, shown, text):
    fine = [{"name": "a", "group": "x"}, {"name": "b", "group": "y"}]
    broken = [fine[0] | FAILED, fine[1] | {"status": "skipped"}]
    calm, troubled = results(cuda=fine, rocm=fine), results(cuda=fine, arm=fine, rocm=broken)
    path = shown(story.report_of(calm=calm, troubled=troubled))
    assert api(f"{path}/tests")["suite"] == "troubled"
    table = api(f"{path}/parity", group="x")
    assert (table["suite"], table["platform"]) == ("troubled", "rocm")
    assert (table["choices"]["status"], table["choices"]["group"]) == (
        {"failed": 1},
        {"x": 1, "y": 1},
    )
    page = text(f"{path}/parity?group=x")
    assert re.search(r'href="[^"]*group=x[^"]*platform=arm', page)


def test_the_benchmarks_tab_counts_as_the_comment_does(api, shown, text):
    timed = [Measurement("sort", metric, 1, "s", "lower") for metric in ("time", "cpu", "idle")]
    path = shown(story.report_of(speed=Results(measurements=timed)))
    assert "1 unchanged" in text(f"{path}/files/report.md")
    assert api(f"{path}/benchmarks")["counts"] == {"unchanged": 1}
    assert "unchanged (3 rows)" in text(f"{path}/benchmarks")


def compared(head, base):
    return evaluate(Evidence(Subject(), [SuiteEvidence("unit", story.CONFIG, head, base)]))


def test_an_unfinished_report_shows_its_gaps_and_no_file_of_a_superseded_one_waits(
    api, shown, text
):
    head = results(
        [Gap(None, "shard 2 is missing", "rocm")], cuda=[{"name": "a"}], rocm=[{"name": "a"}]
    )
    report = replace(story.report_of(unit=head), waiting=("ci", "docs", "lint"))
    assert "shard 2 is missing" in text(shown(report))
    path = shown(report, superseded=True)
    for file in ("report.md", "report.html", "unit/summary.md"):
        content = text(f"{path}/files/{file}")
        assert "A newer push" in content and "Waiting" not in content and "beside" not in content
    assert json.loads(text(f"{path}/files/report.json"))["state"] == "superseded"


def test_the_rest_of_the_failed_jobs_is_a_link_away(shown, text):
    jobs = [
        FailedJob(
            f"job {n}",
            "",
            Diagnosis(True, "code", "build", (f"e{n}",), fingerprint=f"f{n}"),
            "",
            "ci",
        )
        for n in range(65)
    ]
    path = shown(replace(story.small_report(), jobs=tuple(jobs)))
    longer = text(html.unescape(re.search(r'href="([^"]+)">… and 10 more', text(path))[1]))
    assert all(f"job {n}<" in longer for n in range(65))
    assert text(f"{path}/files/report.md").count("`job ") == 65


def test_the_slowest_tests_files_and_shards_stand_against_the_baseline(api, shown, text):
    def timed(**seconds):
        places = {
            "a": ("x.py", "1/2"),
            "b": ("x.py", "1/2"),
            "c": ("y.py", "2/2"),
            "d": ("z.py", "2/2"),
        }
        rows = [
            {"name": n, "seconds": s, "path": places[n][0], "shard": places[n][1]}
            for n, s in seconds.items()
        ]
        return results(cuda=rows)

    def table(column, **query):
        assert text(f"{path}?{urlencode(query)}")
        return [(r[column], r["seconds"], r["base_seconds"]) for r in api(path, **query)["rows"]]

    path = shown(compared(timed(a=5, b=4, c=7, d=1), timed(a=5, b=1, c=8))) + "/slowest"
    assert table("name") == [("c", 7, 8), ("a", 5, 5), ("b", 4, 1), ("d", 1, None)]
    assert table("name", sort="growth")[0] == ("b", 4, 1)
    assert table("file", by="file") == [("x.py", 9, 6), ("y.py", 7, 8), ("z.py", 1, None)]
    assert table("shard", by="shard") == [("1/2", 9, 6), ("2/2", 8, 8)]


def test_a_benchmark_names_only_its_own_platforms_packages(api, shown):
    def measured(version):
        packages = {"cuda": {f"cu{n}": version for n in range(4)}, "rocm": {"hip": version}}
        timed = [Measurement("sort", "time", 1, "s", "lower", platform=p) for p in packages]
        return Results(measurements=timed, platform_versions=packages)

    home, _, sha = shown(compared(measured("2"), measured("1"))).partition("/reports/commit/")
    series = {"suite": "unit", "platform": "rocm", "name": "sort", "metric": "time"}
    proposed = api(f"{home}/benchmark", **series, report=f"commit:{sha}")["proposed"]
    assert [change["package"] for change in proposed["versions"]] == ["hip"]
