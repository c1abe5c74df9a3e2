"""Many reports become one table, a batch at a time."""

import tracemalloc

from bot.formats.contents import ReadOptions, read_contents
from bot.formats.records import FileTests, Outcome
from bot.formats.source import File
from bot.formats.tests.table import CasesTable
from tests.support.reports import case, suite


def test_outcomes_and_repeats_stay_with_their_tests_in_later_batches():
    def report(number, writer):
        passes = "".join(case(f"passes {n}") for n in range(1500))
        twice = case("twice", "<failure/>") + case("twice")
        text = f"<testsuites name='{writer}'><testsuite>{passes}{twice}</testsuite></testsuites>"
        return File(f"{number}.xml", text.encode())

    writers = ["pytest tests", "jest tests", "jest tests", "pytest tests", "jest tests"]
    cases = read_contents([report(*each) for each in enumerate(writers)], ReadOptions()).cases
    rows = cases.select("source", "name", "status", "flaky").rows()
    assert len(rows) == 5 * 1501
    assert [row for row in rows if row[2:] != ("passed", False)] == [
        ("0.xml", "twice", "passed", True),
        ("1.xml", "twice", "failed", False),
        ("2.xml", "twice", "failed", False),
        ("3.xml", "twice", "passed", True),
        ("4.xml", "twice", "failed", False),
    ]


def table_of(**statuses):
    table = CasesTable()
    for source, status in statuses.items():
        report = FileTests()
        report.add("Cart", "pays", Outcome(status))
        table.add(source, report)
    return table


def test_a_report_that_cannot_become_columns_costs_no_other():
    table = table_of(first="failed", bad="no such status", last="skipped")
    rows = table.finished().select("source", "status").rows()
    assert rows == [("first", "failed"), ("last", "skipped")]
    assert [gap.file for gap in table.gaps] == ["bad"]


def test_a_table_that_cannot_be_finished_is_a_gap_that_may_hide_any_test(monkeypatch):
    monkeypatch.setattr("bot.formats.tests.table.only_repeated", None)
    table = table_of(first="failed")
    assert table.finished().is_empty()
    assert [gap.file for gap in table.gaps] == [None]


def test_attributes_that_nothing_needs_are_not_held_from_file_to_file():
    report = suite(case("pays", unused="x" * 1_000_000)).encode()
    tracemalloc.start()
    read_contents((File(f"{number}.xml", report) for number in range(30)), ReadOptions())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 15_000_000
