"""The reports of .NET's test runners: TRX, NUnit and xUnit.net."""

import re
import sys
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from bot.formats.fields import quoted
from bot.formats.file_results import FileResults
from bot.formats.format import Format, xml_file, xml_sign
from bot.formats.records import FileTests, Outcome, amount, outcome
from bot.formats.source import Source
from bot.formats.xml import read_tree
from bot.model.masking import shortened

_TRX_STATUSES = {
    **dict.fromkeys(["Passed", "PassedButRunAborted", "Completed", "Warning"], "passed"),
    **dict.fromkeys(["Error", "Timeout", "Aborted", "NotRunnable", "Disconnected"], "error"),
    **dict.fromkeys(["NotExecuted", "Inconclusive"], "skipped"),
    "Failed": "failed",
}
_RUN_STOPPED = ("Aborted", "PassedButRunAborted", "Timeout", "Disconnected", "InProgress")
_DURATION = re.compile(r"(?:(\d{1,5})\.)?(\d\d?):(\d\d):(\d\d(?:\.\d{1,12})?)", re.ASCII)
_ASSEMBLY = re.compile(r", [^,]{1,300}, Version=.*")
# NUnit 3's labels, and the results of both versions.
_NUNIT_STATUSES = {
    **dict.fromkeys(["Passed", "Success", "Warning"], "passed"),
    **dict.fromkeys(["Failed", "Failure"], "failed"),
    **dict.fromkeys(["Error", "Invalid", "NotRunnable", "Cancelled"], "error"),
    **dict.fromkeys(["Skipped", "Ignored", "Explicit", "Inconclusive"], "skipped"),
}
_XUNIT_STATUSES = {"Pass": "passed", "Fail": "failed", "Skip": "skipped", "NotRun": "skipped"}
_FRAME = re.compile(r"\) ?(?:\[0x\w+\] )?in (.{1,500}):(?:line )?(\d{1,9})\s*$")
_NAME_PARTS = re.compile(r'"(?:[^"\\]|\\.)*"?|[().]')
_LONGEST_FRAME = 1000


class _Result(NamedTuple):
    """All that is needed of a result, whose element takes five times the memory."""

    test_id: str | None
    name: str
    word: str
    seconds: float | None
    message: str | None
    trace: str | None
    rows: tuple["_Result", ...]

    @property
    def size(self) -> int:
        return 1 + sum(row.size for row in self.rows)


def _read_trx(source: Source, results: FileResults) -> None:
    """Reads Visual Studio's TRX: `dotnet test --logger trx`."""
    root, problem, digests = read_tree(source.data, source.limits, _digest)
    if problem:
        results.gap(problem)
    tests, classes = results.new_tests("dotnet"), dict(digests["TestDefinitions"])
    # A file that is cut off leaves its last result in the tree.
    found = [*digests["Results"], *map(_result, root.iterfind("Results/*"))]
    for result in found:
        _read_result(result, classes, "", tests, results)
    if (summary := root.find("ResultSummary")) is not None:
        _check_run(summary, tests, results)
        listed = sum(result.size for result in found)
        if (total := _total_of(summary.findall("Counters"), "total")) > listed:
            results.gap(f"its counters claim {total:,.0f} tests, but it holds {listed:,}")
        if not tests.failures:
            _check_counters(
                tests, _total_of(summary.findall("Counters"), "failed", "error"), results
            )


def _digest(parent: str, element: Element) -> list[Any] | None:
    if parent == "Results":
        return [_result(element)]
    if parent == "TestDefinitions":
        names = (method.get("className", "")[:1000] for method in element.findall("TestMethod"))
        return [(element.get("id"), sys.intern(_ASSEMBLY.sub("", name))) for name in names]
    return None if parent == "ResultSummary" else []


def _result(element: Element) -> _Result:
    # "Error" is the schema's default, which the writer leaves out.
    word = sys.intern(element.get("outcome", "Error"))
    message, trace, rows = None, None, tuple[_Result, ...]()
    if len(element):
        message = element.findtext("Output/ErrorInfo/Message")
        if _TRX_STATUSES.get(word) == "skipped":
            message = message or element.findtext("Output/StdOut")
        trace = element.findtext("Output/ErrorInfo/StackTrace")
        rows = tuple(map(_result, element.findall("InnerResults/*")))
    name = element.get("testName", "")
    return _Result(element.get("testId"), name, word, _seconds(element), message, trace, rows)


def _read_result(
    result: _Result,
    classes: dict[str | None, str],
    outer_class: str,
    tests: FileTests,
    results: FileResults,
) -> None:
    classname, name, word = classes.get(result.test_id, outer_class), result.name, result.word
    status, before = _TRX_STATUSES.get(word), tests.failures
    for row in result.rows:
        _read_result(row, classes, classname, tests, results)
    if result.rows and (status not in ("failed", "error") or tests.failures > before):
        return
    if not status or word == "PassedButRunAborted":
        results.gap(f"the run did not finish: {quoted(name)} is {quoted(word)}")
    if not classname:
        classname, name = _split_name(name)
    # The classes are written last. Without its own, a test of a cut-off file would seem new.
    if status and (classname or not results.gaps):
        found = outcome(status, result.message, result.trace)
        place = _place_of(found, classname) if found.text else ()
        tests.add(classname, name.removeprefix(f"{classname}."), found, result.seconds, *place)


def _seconds(result: Element) -> float | None:
    if not (found := _DURATION.fullmatch(result.get("duration", ""))):
        return None
    days, hours, minutes, seconds = map(float, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _check_run(summary: Element, tests: FileTests, results: FileResults) -> None:
    # After a crash of the test host, the tests that it finished all read as passed.
    infos = summary.iterfind("RunInfos/RunInfo")
    errors = [info.findtext("Text", "") for info in infos if info.get("outcome") != "Warning"]
    aborts = [text for text in errors if re.search(r"(?i)run (was )?(aborted|cancel)", text)]
    word = summary.get("outcome", "")
    if aborts or word in _RUN_STOPPED or (word in ("Failed", "Error") and not tests.failures):
        reason = [*aborts, *errors, f"its outcome is {word}"][0].strip()
        results.gap(f"the run did not finish: {shortened(reason, 300)}")


def _read_nunit(root: Element, results: FileResults) -> None:
    """Reads NUnit 3 and 4, whose root is `test-run`, and NUnit 2, whose root is `test-results`."""
    tests = results.new_tests("dotnet")
    tests.seconds = amount(root.get("duration"))
    _read_children(root, "", tests, results)
    if any(_word(element) == "Cancelled" for element in root.iter()):
        results.gap("the run did not finish: it was cancelled")
    claimed = _total_of([root], "failed", "failures", "errors")
    _check_counters(tests, claimed or _word(root) == "Failed", results)


def _read_children(parent: Element, fixture: str, tests: FileTests, results: FileResults) -> None:
    for child in parent:
        if child.tag == "test-case":
            _read_case(child, fixture, tests, results)
        elif child.tag == "results":
            _read_children(child, fixture, tests, results)
        elif child.tag == "test-suite":
            # An assembly's full name is its path, which need not last.
            name = child.get("fullname") or child.get("name", "")
            name = name.replace("\\", "/").rpartition("/")[2] if name.endswith(".dll") else name
            is_method = child.get("type") in ("ParameterizedTest", "ParameterizedMethod", "Theory")
            before = tests.failures
            _read_children(child, fixture if is_method else name, tests, results)
            failed = child.get("result") in ("Failed", "Failure", "Error") and not results.gaps
            if failed and (tests.failures == before or child.get("site") == "TearDown"):
                tests.add(name, "(suite error)", _nunit_outcome(child, "error"))


def _read_case(case: Element, fixture: str, tests: FileTests, results: FileResults) -> None:
    name, full = case.get("name", ""), case.get("fullname", "")
    if full.endswith(f".{name}"):
        classname = full.removesuffix(f".{name}")
    elif full or "classname" in case.attrib:
        classname = case.get("classname", fixture)
    else:
        classname, name = _split_name(name)
    if not (status := _NUNIT_STATUSES.get(_word(case))):
        results.gap(f"{quoted(name)} has no result that NUnit defines: {quoted(_word(case))}")
        return
    found, classname = _nunit_outcome(case, status), classname or fixture
    seconds = amount(case.get("duration") or case.get("time"))
    tests.add(classname, name, found, seconds, *_place_of(found, classname))


def _word(element: Element) -> str:
    if _NUNIT_STATUSES.get(label := element.get("label", "")) == "error":
        return label
    if "result" in element.attrib:
        return element.attrib["result"].partition("(")[0].partition(":")[0]
    # Before version 2.5.
    if element.get("executed", "").lower() == "false":
        return "Skipped"
    return {"true": "Success", "false": "Failure"}.get(element.get("success", "").lower(), "")


def _nunit_outcome(element: Element, status: str) -> Outcome:
    message = element.findtext("failure/message") or element.findtext("reason/message")
    return outcome(status, message, element.findtext("failure/stack-trace"))


def _read_xunit(root: Element, results: FileResults) -> None:
    """Reads xUnit.net's own XML, from version 1 to version 3."""
    tests = results.new_tests("dotnet")
    for test in root.iter("test"):
        classname, name, word = test.get("type", ""), test.get("name", ""), test.get("result", "")
        if word not in _XUNIT_STATUSES:
            results.gap(f"{quoted(name)} has no result that xUnit defines: {quoted(word)}")
            continue
        found = _xunit_outcome(test, _XUNIT_STATUSES[word])
        place = test.get("source-file", ""), test.get("source-line", "")
        name, seconds = name.removeprefix(f"{classname}."), amount(test.get("time"))
        tests.add(
            classname, name, found, seconds, *(place if place[0] else _place_of(found, classname))
        )
    assemblies = list(root.iter("assembly"))
    if (total := _total_of(assemblies, "total")) > len(tests.cases) and not results.gaps:
        results.gap(f"its counters claim {total:,.0f} tests, but it holds {len(tests.cases):,}")
    # What goes wrong outside any test, such as a fixture's clean-up.
    for error in root.iterfind(".//errors/error"):
        kind = error.get("type", "error")
        tests.add(error.get("name", ""), f"({kind})", _xunit_outcome(error, "error"))
        if kind == "fatal":
            results.gap("the run did not finish: the test runner had a fatal error")
    _check_counters(tests, _total_of(assemblies, "failed", "errors"), results)
    tests.seconds = _total_of(assemblies, "time") or None


def _xunit_outcome(element: Element, status: str) -> Outcome:
    if (failure := element.find("failure")) is None:
        return outcome(status, element.findtext("reason/message") or element.findtext("reason"))
    message, trace = failure.findtext("message"), failure.findtext("stack-trace")
    return outcome(status, message, trace, kind=failure.get("exception-type"))


def _split_name(full: str) -> tuple[str, str]:
    """Gives the class and the method. The arguments of either may hold dots."""
    depth, dot = 0, -1
    for part in _NAME_PARTS.finditer(full):
        depth += (part[0] == "(") - (part[0] == ")")
        if part[0] == "." and not depth:
            dot = part.start()
    return (full[:dot], full[dot + 1 :]) if 0 < dot < len(full) - 1 else ("", full)


def _place_of(outcome: Outcome, classname: str) -> tuple[str, str]:
    """Gives the file and line of the outermost frame in the test's own class."""
    own = re.split(r"[(+`]", classname)[0]
    for line in reversed((outcome.text or "").splitlines()):
        if own and own in line and (frame := _FRAME.search(line[:_LONGEST_FRAME])):
            return frame[1], frame[2]
    return "", ""


def _total_of(elements: list[Element], *counters: str) -> float:
    return sum(amount(element.get(name)) or 0 for element in elements for name in counters)


def _check_counters(tests: FileTests, failures: float, results: FileResults) -> None:
    # Counters never give results, but they can show that some are missing.
    if failures > tests.failures and not results.gaps:
        results.gap(
            f"its counters claim {failures:,.0f} failures or errors, "
            f"but its tests show {tests.failures:,}"
        )


# CppUnit's root has the same name.
TRX = Format("TRX", 2, xml_sign(["TestRun"], unless=r"<(?:Failed|Successful)Tests"), _read_trx)
NUNIT = xml_file("NUnit", 1, ["test-run", "test-results"], _read_nunit)
# The root of a .NET manifest is `assembly` too.
XUNIT = xml_file(
    "xUnit.net",
    1,
    ["assemblies", "assembly"],
    _read_xunit,
    unless=r"<assembly\s[^>]{0,300}(?:xmlns|manifestVersion)|<assembly>",
)
