"""xUnit.net's own XML, from version 1 to version 3."""

from xml.etree.ElementTree import Element

from bot.formats.fields import quoted
from bot.formats.file_results import FileResults
from bot.formats.format import xml_file
from bot.formats.records import Outcome, amount, outcome
from bot.formats.tests.dotnet import check_counters, place_of, total_of

_STATUSES = {"Pass": "passed", "Fail": "failed", "Skip": "skipped", "NotRun": "skipped"}


def read(root: Element, results: FileResults) -> None:
    tests = results.new_tests("dotnet")
    for test in root.iter("test"):
        classname, name, word = test.get("type", ""), test.get("name", ""), test.get("result", "")
        if word not in _STATUSES:
            results.gap(f"{quoted(name)} has no result that xUnit defines: {quoted(word)}")
            continue
        found = _outcome(test, _STATUSES[word])
        place = test.get("source-file", ""), test.get("source-line", "")
        name, seconds = name.removeprefix(f"{classname}."), amount(test.get("time"))
        tests.add(
            classname, name, found, seconds, *(place if place[0] else place_of(found, classname))
        )
    assemblies = list(root.iter("assembly"))
    if (total := total_of(assemblies, "total")) > len(tests.cases) and not results.gaps:
        results.gap(f"its counters claim {total:,.0f} tests, but it holds {len(tests.cases):,}")
    # What goes wrong outside any test, such as a fixture's clean-up.
    for error in root.iterfind(".//errors/error"):
        kind = error.get("type", "error")
        tests.add(error.get("name", ""), f"({kind})", _outcome(error, "error"))
        if kind == "fatal":
            results.gap("the run did not finish: the test runner had a fatal error")
    check_counters(tests, total_of(assemblies, "failed", "errors"), results)
    tests.seconds = total_of(assemblies, "time") or None


def _outcome(element: Element, status: str) -> Outcome:
    if (failure := element.find("failure")) is None:
        return outcome(status, element.findtext("reason/message") or element.findtext("reason"))
    message, trace = failure.findtext("message"), failure.findtext("stack-trace")
    return outcome(status, message, trace, kind=failure.get("exception-type"))


# The root of a .NET manifest is `assembly` too.
FORMAT = xml_file(
    "xUnit.net",
    1,
    ["assemblies", "assembly"],
    read,
    unless=r"<assembly\s[^>]{0,300}(?:xmlns|manifestVersion)|<assembly>",
)
