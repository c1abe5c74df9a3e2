"""Catch2's XML and its console output."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import re2

from bot.formats.fields import MalformedError, number, quoted, text
from bot.formats.file_results import FileResults
from bot.formats.format import log_text, xml_file
from bot.formats.logs import Lines
from bot.formats.records import Outcome, amount, outcome
from bot.model.benchmarks import Measurement
from bot.model.masking import shortened

_TROUBLES = ("Exception", "FatalErrorCondition", "Failure")
_LONGEST_CASE = 4000
_SIGNS = (re2.compile(rb"benchmark name +samples +iterations"),)
_HEADER = re.compile(r"benchmark name +samples +iterations +(.*)")
_AMOUNT = re.compile(r"\d{1,20}(?:\.\d+)?(?:e[-+]?\d\d?)?", re.ASCII)
_UNITS = {"ns": "ns", "us": "us", "µs": "us", "ms": "ms", "s": "s", "m": "min"}
_FAILED = "Benchmark failed ("
_SUMMARY = re.compile(r"All tests passed|test cases: ")
_MOST_LINES = 20


def _read_xml(root: Element, results: FileResults) -> None:
    """Reads `--reporter xml`, which holds both tests and benchmarks."""
    results.tool = "Catch2"
    tests = results.new_tests("catch2")
    for case in root.iter("TestCase"):
        name = case.get("name", "")
        _read_benchmarks(case, text(name), results)
        if (verdict := case.find("OverallResult")) is not None:
            # The class that Catch2's JUnit gives.
            classname, seconds = f"{root.get('name', '')}.global", verdict.get("durationInSeconds")
            place = case.get("filename", ""), case.get("line", "")
            tests.add(classname, name, _outcome(case, verdict), amount(seconds), *place)
        elif not results.gaps:
            results.gap(f"{quoted(name)} began and never ended")
    if root.find(".//FatalErrorCondition") is not None:
        results.gap("the run did not finish: a fatal error ended it")


def _read_benchmarks(parent: Element, path: str, results: FileResults) -> None:
    for child in parent:
        name = text(child.get("name"))
        if child.tag == "Section":
            _read_benchmarks(child, f"{path}/{name}"[:_LONGEST_CASE], results)
        elif child.tag == "BenchmarkResults":
            row = Measurement(name or path or "(no name)", "time", None, "ns", "lower", case=path)
            with results.within(quoted(name)):
                if (failure := child.find("failed")) is not None:
                    row.status, row.detail = "failed", shortened(text(failure.get("message")), 300)
                elif (mean := child.find("mean")) is not None:
                    row.value = number(mean.get("value"), "its mean")
                else:
                    raise MalformedError("it began and has no result")
                results.add(row)


def _outcome(case: Element, verdict: Element) -> Outcome:
    said = []
    for element in case.iter():
        if element.tag in _TROUBLES:
            said.append((element.text or "").strip())
        elif element.tag == "Expression" and element.get("success") == "false":
            written, expanded = (
                element.findtext(tag, "").strip() for tag in ("Original", "Expanded")
            )
            said.append(f"{element.get('type', '')}({written}) with {expanded}")
    if verdict.get("success") != "true":
        return outcome("failed", "\n".join(said))
    if (skip := case.find(".//Skip")) is not None:
        return outcome("skipped", skip.text)
    may_fail = any(tag in case.get("tags", "") for tag in ("[!mayfail]", "[!shouldfail]"))
    return outcome("xfailed" if said and may_fail else "passed", "\n".join(said))


def _read_console(lines: Lines, results: FileResults) -> None:
    """Reads the benchmarks in what Catch2 prints by default."""
    results.tool = "Catch2"
    rows: list[Measurement] = []
    # The rows of this run, and its test cases in which an assertion failed.
    first, failed = 0, set[str]()
    case, is_open = "", False
    for heading, line_number, body in _blocks(lines):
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
                _check_finished(table, line_number, results)
                table = None
            elif line.startswith("due to a fatal error condition"):
                results.gap(f"line {line_number}: a fatal error in {quoted(case)} ended the run")
            elif table:
                table.take(line)
            results.check_room(len(rows))
        _check_finished(table, line_number, results)
    if is_open:
        results.gap("the output is cut off before Catch2's summary")
    for row in rows:
        results.add(row)


def _blocks(lines: Lines) -> Iterator[tuple[list[str], int, list[str]]]:
    """Gives each heading, with the number of its last line and the lines that follow it.

    A heading stands between two rules, and its place in the source and a row of dots come next.
    """
    heading: list[str] = []
    body: list[str] = []
    rules: list[int] = []
    start = 1
    for line_number, raw, _ in lines:
        line = raw.rstrip()
        if line.startswith("." * 20) and len(rules) > 1:
            yield heading, start, body[: rules[-2]]
            heading, start, body, rules = body[rules[-2] + 1 : rules[-1]], line_number, [], []
            continue
        if line.startswith("-" * 20):
            rules = [*rules[-1:], len(body)]
        body.append(line)
    yield heading, start, body


def _case(heading: list[str]) -> str:
    # Sections are indented by two. Any other line goes on with the one before.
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


def _check_finished(table: _Table | None, line_number: int, results: FileResults) -> None:
    if table and table.running:
        results.gap(f"after line {line_number}: {quoted(table.running)} began and has no result")


def _mark_wrong(rows: list[Measurement], failed: set[str]) -> None:
    for row in rows:
        if row.status == "ok" and row.case in failed:
            row.status, row.detail = "wrong", "an assertion in its test case failed"


XML = xml_file("Catch2 XML", 1, ["Catch2TestRun", "Catch"], _read_xml)
LOG = log_text("Catch2 console", 1, _SIGNS, _read_console)
