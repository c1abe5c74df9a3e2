"""NUnit 3 and 4, whose root is `test-run`, and NUnit 2, whose root is `test-results`."""

from xml.etree.ElementTree import Element

from bot.formats.fields import quoted
from bot.formats.file_results import FileResults
from bot.formats.format import xml_file
from bot.formats.records import FileTests, Outcome, amount, outcome
from bot.formats.tests.dotnet import check_counters, place_of, split_name, total_of

# NUnit 3's labels, and the results of both versions.
_STATUSES = {
    **dict.fromkeys(["Passed", "Success", "Warning"], "passed"),
    **dict.fromkeys(["Failed", "Failure"], "failed"),
    **dict.fromkeys(["Error", "Invalid", "NotRunnable", "Cancelled"], "error"),
    **dict.fromkeys(["Skipped", "Ignored", "Explicit", "Inconclusive"], "skipped"),
}


def read(root: Element, results: FileResults) -> None:
    tests = results.new_tests("dotnet")
    tests.seconds = amount(root.get("duration"))
    _read_children(root, "", tests, results)
    if any(_word(element) == "Cancelled" for element in root.iter()):
        results.gap("the run did not finish: it was cancelled")
    claimed = total_of([root], "failed", "failures", "errors")
    check_counters(tests, claimed or _word(root) == "Failed", results)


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
                tests.add(name, "(suite error)", _outcome(child, "error"))


def _read_case(case: Element, fixture: str, tests: FileTests, results: FileResults) -> None:
    name, full = case.get("name", ""), case.get("fullname", "")
    if full.endswith(f".{name}"):
        classname = full.removesuffix(f".{name}")
    elif full or "classname" in case.attrib:
        classname = case.get("classname", fixture)
    else:
        classname, name = split_name(name)
    if not (status := _STATUSES.get(_word(case))):
        results.gap(f"{quoted(name)} has no result that NUnit defines: {quoted(_word(case))}")
        return
    found, classname = _outcome(case, status), classname or fixture
    seconds = amount(case.get("duration") or case.get("time"))
    tests.add(classname, name, found, seconds, *place_of(found, classname))


def _word(element: Element) -> str:
    if _STATUSES.get(label := element.get("label", "")) == "error":
        return label
    if "result" in element.attrib:
        return element.attrib["result"].partition("(")[0].partition(":")[0]
    # Before version 2.5.
    if element.get("executed", "").lower() == "false":
        return "Skipped"
    return {"true": "Success", "false": "Failure"}.get(element.get("success", "").lower(), "")


def _outcome(element: Element, status: str) -> Outcome:
    message = element.findtext("failure/message") or element.findtext("reason/message")
    return outcome(status, message, element.findtext("failure/stack-trace"))


FORMAT = xml_file("NUnit", 1, ["test-run", "test-results"], read)
