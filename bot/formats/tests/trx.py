"""Visual Studio's TRX: `dotnet test --logger trx`."""

import re
from xml.etree.ElementTree import Element

from bot.formats.fields import quoted
from bot.formats.file_results import FileResults
from bot.formats.format import xml_file
from bot.formats.records import FileTests, outcome
from bot.formats.tests.dotnet import check_counters, place_of, split_name, total_of
from bot.model.masking import shortened

_STATUSES = {
    **dict.fromkeys(["Passed", "PassedButRunAborted", "Completed", "Warning"], "passed"),
    **dict.fromkeys(["Error", "Timeout", "Aborted", "NotRunnable", "Disconnected"], "error"),
    **dict.fromkeys(["NotExecuted", "Inconclusive"], "skipped"),
    "Failed": "failed",
}
_RUN_STOPPED = ("Aborted", "PassedButRunAborted", "Timeout", "Disconnected", "InProgress")
_DURATION = re.compile(r"(?:(\d{1,5})\.)?(\d\d?):(\d\d):(\d\d(?:\.\d{1,12})?)", re.ASCII)
_ASSEMBLY = re.compile(r", [^,]{1,300}, Version=.*")


def read(root: Element, results: FileResults) -> None:
    tests = results.new_tests("dotnet")
    classes = {
        definition.get("id"): _ASSEMBLY.sub("", method.get("className", "")[:1000])
        for definition in root.iterfind("TestDefinitions/*")
        for method in definition.iterfind("TestMethod")
    }
    for result in root.iterfind("Results/*"):
        _read_result(result, classes, "", tests, results)
    if (summary := root.find("ResultSummary")) is not None:
        _check_run(summary, tests, results)
        listed = sum(1 for element in root.iterfind("Results//*") if "testName" in element.attrib)
        if (total := total_of(summary.findall("Counters"), "total")) > listed:
            results.gap(f"its counters claim {total:,.0f} tests, but it holds {listed:,}")
        if not tests.failures:
            check_counters(tests, total_of(summary.findall("Counters"), "failed", "error"), results)


def _read_result(
    result: Element,
    classes: dict[str | None, str],
    outer_class: str,
    tests: FileTests,
    results: FileResults,
) -> None:
    classname, name = classes.get(result.get("testId"), outer_class), result.get("testName", "")
    # The schema's default, which the writer leaves out.
    word = result.get("outcome", "Error")
    status, before = _STATUSES.get(word), tests.failures
    rows = result.findall("InnerResults/*")
    for row in rows:
        _read_result(row, classes, classname, tests, results)
    if rows and (status not in ("failed", "error") or tests.failures > before):
        return
    if not status or word == "PassedButRunAborted":
        results.gap(f"the run did not finish: {quoted(name)} is {quoted(word)}")
    if not classname:
        classname, name = split_name(name)
    # The classes are written last. Without its own, a test of a cut-off file would seem new.
    if status and (classname or not results.gaps):
        message = result.findtext("Output/ErrorInfo/Message")
        if status == "skipped":
            message = message or result.findtext("Output/StdOut")
        found = outcome(status, message, result.findtext("Output/ErrorInfo/StackTrace"))
        name = name.removeprefix(f"{classname}.")
        tests.add(classname, name, found, _seconds(result), *place_of(found, classname))


def _seconds(result: Element) -> float | None:
    if not (found := _DURATION.fullmatch(result.get("duration", ""))):
        return None
    days, hours, minutes, seconds = map(float, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _check_run(summary: Element, tests: FileTests, results: FileResults) -> None:
    """After a crash of the test host, the tests that it finished all read as passed."""
    infos = summary.iterfind("RunInfos/RunInfo")
    errors = [info.findtext("Text", "") for info in infos if info.get("outcome") != "Warning"]
    aborts = [text for text in errors if re.search(r"(?i)run (was )?(aborted|cancel)", text)]
    word = summary.get("outcome", "")
    if aborts or word in _RUN_STOPPED or (word in ("Failed", "Error") and not tests.failures):
        reason = [*aborts, *errors, f"its outcome is {word}"][0].strip()
        results.gap(f"the run did not finish: {shortened(reason, 300)}")


# CppUnit's root has the same name.
FORMAT = xml_file("TRX", 1, ["TestRun"], read, unless=r"<(?:Failed|Successful)Tests")
