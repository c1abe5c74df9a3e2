"""Tests as `pytest -v` and GoogleTest print them, in a log or in a wrapper's captured output."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import re2

from bot.formats.fields import quoted
from bot.formats.file_results import FileResults
from bot.formats.format import Format
from bot.formats.records import FileTests, Outcome, amount, outcome
from bot.formats.source import Source
from bot.model.masking import shortened

_PYTEST_WORDS = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN"
_GTEST_SIGN = re2.compile(rb"\[ RUN      \] \S+\.\S")
_PYTEST_SIGN = re2.compile(
    rf"\.py::\S[^\n]* (?:{_PYTEST_WORDS})\b|\[gw\d+\][^\n]* (?:{_PYTEST_WORDS}) \S+::"
    r"|\.py::\S[^\n]*\n(?:[^\n]*\n)*?(?:\S+Z )?PASSED\b|_ ERROR collecting \S+\.py _".encode()
)
_GTEST_LINE = re.compile(
    r"\[ +(?P<word>RUN|OK|FAILED|SKIPPED) +\] (?P<suite>[^\s.]+)\.(?P<name>[^\s,]+)"
    r"(?:.*\((?P<ms>\d+) ms\)$)?"
)
_GTEST_COUNT = re.compile(r"\[==========\] (Running )?\d+ tests? from")
# What `ctest -V` puts before each line of the tests that it runs side by side.
_CTEST_PREFIX = re.compile(r"\d{1,5}: ")
_GTEST_STATUSES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}

_RESULT = rf"(?P<word>{_PYTEST_WORDS})(?: \((?P<why>.*)\))?(?: +\[[\d./ %s]+\])*"
_PYTEST_LINES = (
    re.compile(rf"(?P<id>(?>\S+?::).+?)(?: <- \S+)? {_RESULT}"),
    re.compile(rf"\[gw\d+\] (?:\[[\d/ %]+\] )?(?P<word>{_PYTEST_WORDS}) (?P<id>\S+?::.+)"),
    # With -s, what the test prints stands between its name and its result.
    re.compile(_RESULT),
)
_BEGUN = re.compile(r"\S+\.py::[^\s\[]+(?:\[.*?\](?= |$))?")
_SUMMED_UP = re2.compile(
    r"(?:SUB)?(?P<word>FAILED|ERROR|PASSED|XFAIL)(?:[(\[].*?[)\]])? (?:\[[\d.]+s\] )?"
    r"(?P<id>\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - (?P<why>.*))?"
)
_TITLE = re.compile(r"(?:=+|_+|!+) (.+) (?:=+|_+|!+)")
_PYTEST_END = re.compile(r"(?:\d+ \w|no tests ran).* in [\d.]+ ?s.*")
_PYTEST_STATUSES = {
    **dict.fromkeys(["PASSED", "XPASS"], "passed"),
    **dict.fromkeys(["FAILED", "RERUN"], "failed"),
    "ERROR": "error",
    "SKIPPED": "skipped",
    "XFAIL": "xfailed",
}
_PASSING = re.compile(
    r"^(?=.*\[ RUN      \] ).*\n(?=.*\[       OK \] ).*\n|^(?=(?>.*?::).* PASSED\b).*\n", re.M
)
_NEVER_ENDED = "the test began and never ended"
_MOST_LINES, _LONGEST_LINE = 2000, 4000


class Printed(NamedTuple):
    tests: FileTests
    # Why these may not be all of the run's tests.
    problems: list[str]

    def name_of(self, position: int) -> str:
        case = self.tests.cases.at(position)
        return ".".join(filter(None, (case["classname"], case["name"])))


def printed_tests(output: str) -> Printed | None:
    """Gives the tests that some output lists, if it is that of a runner that we know."""
    data = output.encode(errors="replace")
    read = _gtest if _GTEST_SIGN.search(data) else _pytest if _PYTEST_SIGN.search(data) else None
    lines = (shortened(line, _LONGEST_LINE) for line in output.splitlines())
    return read(lines) if read else None


def without_passes(output: str) -> str:
    """Gives the output without the lines that only say that a test passed."""
    return _PASSING.sub("", output)


def _gtest(lines: Iterable[str]) -> Printed:
    tests, problems = FileTests(framework="gtest"), []
    running: dict[str, tuple[str, str, list[str]]] = {}
    open_runs, failed = 0, set[tuple[str, str]]()

    def end(process: str, status: str, seconds: float | None = None) -> None:
        suite, name, said = running.pop(process)
        tests.add(suite, name, outcome(status, None, "\n".join(said)), seconds)
        failed.update([(suite, name)] if status == "failed" else [])

    def die(process: str) -> None:
        suite, name, said = running[process]
        said.append(_NEVER_ENDED)
        problems.append(f"{quoted(f'{suite}.{name}')} began and never ended")
        end(process, "failed")

    for line in lines:
        process = prefix[0] if (prefix := _CTEST_PREFIX.match(line)) else ""
        if found := _GTEST_LINE.search(line):
            test = found["suite"], found["name"]
            if found["word"] == "RUN":
                if process in running:
                    die(process)
                running[process] = *test, []
            elif process in running and running[process][:2] == test:
                end(process, _GTEST_STATUSES[found["word"]], amount(found["ms"], 1000))
            elif found["word"] == "FAILED" and test not in failed:
                # Its own lines were left out, and only the closing list names it.
                tests.add(*test, Outcome("failed"))
                failed.add(test)
        elif count := _GTEST_COUNT.search(line):
            open_runs += 1 if count[1] else -1
        elif own := running.get(process) or running.get(""):
            own[2][_MOST_LINES:] = [line.removeprefix(process)]
    for process in list(running):
        die(process)
    if open_runs > 0 and not problems:
        problems.append("the run did not finish: the output has no summary")
    return Printed(tests, problems)


class _PytestRun:
    """One run of pytest, from its first line to its summary."""

    def __init__(self) -> None:
        self.results: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self.messages: dict[str, str] = {}
        # What stands under each title, such as `TestNorm.test_wide`.
        self.sections: defaultdict[str, list[str]] = defaultdict(list)
        self.title, self.begun, self.stop = "", "", ""

    def take(self, line: str) -> None:
        if titled := _TITLE.fullmatch(line):
            if line.startswith("!"):
                self.stop = titled[1]
            elif titled[1].strip("_ "):
                self.title = re.sub(r"^ERROR (at \w+ of|collecting) ", "", titled[1])
        elif self.title == "short test summary info":
            if listed := _SUMMED_UP.fullmatch(line):
                results, why = self.results[listed["id"]], listed["why"] or ""
                self.messages.setdefault(listed["id"], why)
                if all(word != listed["word"] for word, _ in results):
                    results.append((listed["word"], why if listed["word"] == "XFAIL" else ""))
        elif self.title:
            self.sections[self.title][_MOST_LINES:] = [line]
        elif found := next(filter(None, (each.fullmatch(line) for each in _PYTEST_LINES)), None):
            parts = found.groupdict()
            if test := parts.get("id") or self.begun:
                self.results[test].append((parts["word"], parts.get("why") or ""))
            self.begun = ""
        elif begun := _BEGUN.match(line):
            self.begun = begun[0]

    def close(self, summary: str | None, printed: Printed) -> None:
        tests, before = printed.tests, printed.tests.failures
        if summary is None and self.begun:
            self.results[self.begun].append(("FAILED", _NEVER_ENDED))
        listed = sum(map(len, self.results.values()))
        for test, results in self.results.items():
            self._add(test, results, tests)
        if summary is None or self.stop:
            why = f"it says {quoted(self.stop)}" if self.stop else "the output has no summary"
            printed.problems.append(f"the run did not finish: {why}")
        elif re.search(r"\b[1-9]\d* (failed|error)", summary) and tests.failures == before:
            printed.problems.append("its summary claims failures, but its tests show none")
        elif (passed := re.search(r"(\d{1,9}) passed", summary)) and int(passed[1]) > listed:
            printed.problems.append("it does not list every test: run pytest with -v")

    def _add(self, test: str, results: list[tuple[str, str]], tests: FileTests) -> None:
        # The names are those of pytest's JUnit.
        path, bracket, parameters = test.partition("[")
        file, *inner = path.split("::")
        *classes, name = [file.removesuffix(".py").replace("/", "."), *inner]
        text = "\n".join(self.sections.get((".".join(inner) or file) + bracket + parameters, ()))
        text = re.split(r"\n-+ Captured ", text, maxsplit=1)[0]
        # The summary cuts a message at the terminal's width.
        marked = "\n".join(re.findall(r"^E +(.*)", text, re.MULTILINE)) or self.messages.get(test)

        def result(word: str, why: str) -> Outcome:
            status = _PYTEST_STATUSES[word]
            if status not in ("failed", "error"):
                return outcome(status, why)
            return outcome(status, (why or marked) if inner else "collection failure", text)

        tests.add(".".join(classes), name + bracket + parameters, result(*results[0]))
        for (earlier, _), later in pairwise(results):
            if earlier == "RERUN" or result(*later).fails:
                tests.retry(len(tests.cases) - 1, result(*later))


def _pytest(lines: Iterable[str]) -> Printed:
    printed = Printed(FileTests(framework="pytest"), [])
    run: _PytestRun | None = _PytestRun()
    for line in map(str.rstrip, lines):
        title = titled[1] if (titled := _TITLE.fullmatch(line)) else ""
        if title == "test session starts":
            if run and run.results:
                run.close(None, printed)
            run = _PytestRun()
        elif run and _PYTEST_END.fullmatch(title):
            run.close(title, printed)
            run = None
        elif run:
            run.take(line)
    if run:
        run.close(None, printed)
    return printed


def _read(source: Source, results: FileResults) -> None:
    runners = ((_GTEST_SIGN, _gtest), (_PYTEST_SIGN, _pytest))
    for read in (read for sign, read in runners if sign.search(source.log)):
        tests, problems = read(line for _, line, _ in source.lines())
        for problem in problems:
            results.gap(problem)
        if results.tests:
            results.tests.extend(tests)
        elif tests.cases:
            results.tests = tests


def _sign(source: Source) -> bool:
    return bool(_GTEST_SIGN.search(source.log) or _PYTEST_SIGN.search(source.log))


FORMAT = Format("console output of tests", 1, _sign, _read, shares_files=True)
