"""The benchmarks in what Catch2 prints by default."""

import re
from collections.abc import Iterator

import re2

from bot.formats.fields import quoted
from bot.formats.file_results import FileResults
from bot.formats.format import log_text
from bot.formats.logs import Lines
from bot.model.benchmarks import Measurement

_SIGNS = (re2.compile(rb"benchmark name +samples +iterations"),)
_HEADER = re.compile(r"benchmark name +samples +iterations +(.*)")
_AMOUNT = re.compile(r"\d{1,20}(?:\.\d+)?(?:e[-+]?\d\d?)?", re.ASCII)
_UNITS = {"ns": "ns", "us": "us", "µs": "us", "ms": "ms", "s": "s", "m": "min"}
_FAILED = "Benchmark failed ("
_SUMMARY = re.compile(r"All tests passed|test cases: ")
_MOST_LINES = 20


def read(lines: Lines, results: FileResults) -> None:
    results.tool = "Catch2"
    rows: list[Measurement] = []
    # The rows of this run, and its test cases in which an assertion failed.
    first, failed = 0, set[str]()
    case, is_open = "", False
    for heading, number, body in _blocks(lines):
        case = _case(heading) if heading else case
        table = None
        for line in body:
            if header := _HEADER.match(line):
                table, is_open = _Table(case, header[1].strip() == "mean", rows), True
            elif _SUMMARY.match(line):
                if re.search(r"\d failed(?! as expected)", line):
                    _mark_wrong(rows[first:], failed)
                first, failed, is_open = len(rows), set(), False
            elif line.endswith(": FAILED:") or line.startswith("====="):
                failed |= {case} if line.endswith(":") else set()
                _check_finished(table, number, results)
                table = None
            elif line.startswith("due to a fatal error condition"):
                results.gap(f"line {number}: a fatal error in {quoted(case)} ended the run")
            elif table:
                table.take(line)
            results.check_room(len(rows))
        _check_finished(table, number, results)
    if is_open:
        results.gap("the output is cut off before Catch2's summary")
    for row in rows:
        results.add(row)


def _blocks(lines: Lines) -> Iterator[tuple[list[str], int, list[str]]]:
    """Each heading, with the number of its last line and the lines that follow it.

    A heading stands between two rules, and its place in the source and a row of dots come next.
    """
    heading: list[str] = []
    body: list[str] = []
    rules: list[int] = []
    start = 1
    for number, raw, _ in lines:
        line = raw.rstrip()
        if line.startswith("." * 20) and len(rules) > 1:
            yield heading, start, body[: rules[-2]]
            heading, start, body, rules = body[rules[-2] + 1 : rules[-1]], number, [], []
            continue
        if line.startswith("-" * 20):
            rules = [*rules[-1:], len(body)]
        body.append(line)
    yield heading, start, body


def _case(heading: list[str]) -> str:
    """Sections are indented by two. Any other line goes on with the one before."""
    parts = (
        ("/" if re.match(r"  \S", line) else " ") + line.strip() for line in heading[:_MOST_LINES]
    )
    return "".join(parts).strip()


class _Table:
    """Three lines to a benchmark: the time on the first is an estimate of the run's length."""

    def __init__(self, case: str, has_one_line: bool, rows: list[Measurement]) -> None:
        self._case, self._has_one_line, self._rows = case, has_one_line, rows
        self._name: list[str] = []
        self._latest: Measurement | None = None
        self._started = False
        # The name of a benchmark whose mean is yet to come.
        self.running = ""

    def take(self, line: str) -> None:
        words = line.split()
        if not self._started:
            self._started = line.startswith("-" * 20)
        elif _FAILED in line:
            name, _, reason = line.partition(_FAILED)
            row = self._row(self.running or " ".join([*self._name, *name.split()]))
            row.status, row.detail = "failed", reason.removesuffix(")")
        elif len(words) >= 6 and all(map(_is_time, words[-6::2], words[-5::2])):
            if self.running:
                self._latest = self._row(self.running)
                self._latest.value, self._latest.unit = float(words[-6]), _UNITS[words[-5]]
            # Version 2 wraps a long name beside the figures, and version 3 above them.
            if self._latest and len(self._latest.name) < 1000:
                self._latest.name = " ".join([self._latest.name, *words[:-6]])
        elif len(words) >= 4 and _is_time(*words[-2:]) and (words[-4] + words[-3]).isdigit():
            self.running, self._latest = " ".join([*self._name, *words[:-4]]) or "(no name)", None
            if self._has_one_line:
                row = self._row(self.running)
                row.value, row.unit = float(words[-2]), _UNITS[words[-1]]
        elif not words:
            self._name, self._latest = [], None
        elif not self.running and not self._latest:
            self._name = [*self._name[-_MOST_LINES:], " ".join(words)]

    def _row(self, name: str) -> Measurement:
        self._rows.append(
            Measurement(name or "(no name)", "time", None, "ns", "lower", case=self._case)
        )
        self._name, self.running = [], ""
        return self._rows[-1]


def _is_time(amount: str, unit: str) -> bool:
    return unit in _UNITS and bool(_AMOUNT.fullmatch(amount))


def _check_finished(table: _Table | None, number: int, results: FileResults) -> None:
    if table and table.running:
        results.gap(f"after line {number}: {quoted(table.running)} began and has no result")


def _mark_wrong(rows: list[Measurement], failed: set[str]) -> None:
    for row in rows:
        if row.status == "ok" and row.case in failed:
            row.status, row.detail = "wrong", "an assertion in its test case failed"


FORMAT = log_text("Catch2 console", 1, _SIGNS, read)
