"""What a repeat or a skip means depends on the tool. The reports are cut down from real runs."""

import polars as pl
import pytest

from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File
from bot.model.results import Contents
from bot.model.tests import CASES
from tests.formats.sample_files import read_files, statuses
from tests.support.reports import case, suite

GO = '<properties><property name="go.version" value="go1.26.3"></property></properties>'


def read(*reports):
    files = [File(f"{number}.xml", text.encode()) for number, text in enumerate(reports)]
    contents = read_contents(files, ReadOptions())
    assert not contents.gaps
    return contents.cases.sort("source", "name")


def report(*suites, root="", attributes='name="shop"', first=""):
    """Each suite is the outcomes of one name, such as "fail pass"."""
    bodies = ("".join(case("a", outcome) for outcome in suite.split()) for suite in suites)
    inside = "".join(f"<testsuite {attributes}>{first}{body}</testsuite>" for body in bodies)
    return f'<testsuites name="{root}">{inside}</testsuites>'


REPEATED = [
    (report("fail", "pass"), ("failed", False, None, None)),
    (report("fail pass"), ("passed", True, None, 2)),
    (report("pass pass"), ("passed", False, None, 2)),
    (report("pass fail pass"), ("failed", False, None, None)),
    (report("fail pass", root="jest tests"), ("failed", False, "jest", None)),
    (report("fail pass", root="vitest tests"), ("failed", False, "vitest", None)),
    (report("fail fail pass", first=GO), ("passed", True, "go", 3)),
    (report("fail", "pass", attributes='name="pytest"'), ("passed", True, "pytest", 2)),
    (report("pass pass", attributes='name="pytest" tests="1"'), ("passed", True, "pytest", 2)),
    (report("pass fail", attributes='name="pytest" tests="1"'), ("failed", False, "pytest", 2)),
    # As with `--dist each`: both ran, and both were counted.
    (report("pass pass", attributes='name="pytest" tests="2"'), ("passed", False, "pytest", 2)),
    (report("flaky", root="nextest-run"), ("passed", True, "cargo", None)),
]


def test_a_repeat_is_a_retry_only_on_evidence():
    cases = read(*(text for text, _ in REPEATED), report(""))
    found = {
        row[0]: row[1:] for row in cases["source", "status", "flaky", "framework", "repeats"].rows()
    }
    assert found == {f"{number}.xml": row for number, (_, row) in enumerate(REPEATED)}


@pytest.mark.parametrize(
    ("reason", "status"),
    [
        ("Unable to find executable", "failed"),
        ("Required Files Missing", "failed"),
        ("Fixture dependency failed", "failed"),
        ("Failed to change working directory", "failed"),
        ("SKIP_RETURN_CODE=1", "skipped"),
        ("SKIP_REGULAR_EXPRESSION_MATCHED", "skipped"),
        ("Disabled", "skipped"),
    ],
)
def test_what_ctest_could_not_run_failed(reason, status):
    test = case("gemm", f'<skipped message="{reason}"/>', classname="gemm", status="notrun")
    [row] = read(f'<testsuite name="(empty)" failures="0">{test}</testsuite>').to_dicts()
    assert (row["status"], row["framework"]) == (status, "ctest")
    assert reason in row["message"]


def test_a_failure_beside_a_mark_is_no_failure():
    flank = case("a", "fail", flaky="true") + case("b", "fail", flaky="false")
    node = case("c", '<skipped type="todo" message="not yet"/><failure message="x"/>')
    assert read(f"<testsuite>{flank}{node}</testsuite>")["status", "flaky"].rows() == [
        ("passed", True),
        ("failed", False),
        ("xfailed", False),
    ]


def test_a_table_without_the_later_columns_joins_one_that_has_them():
    today = read(report("pass", root="jest tests"))
    stored = Contents(cases=today.drop("framework", "repeats", "namesakes")).cases
    assert stored.schema == CASES
    assert pl.concat([stored, today])["framework"].to_list() == [None, "jest"]


def test_only_a_property_tells_that_go_wrote_a_report():
    tests = [case("go.version"), *(case("twice", how) for how in ("pass", "fail", "pass"))]
    assert statuses(read_files({"a.xml": suite(*tests)}).cases)["Cart::twice"] == "failed"
