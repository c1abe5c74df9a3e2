"""Catch2's `--reporter xml`, which holds its tests and its benchmarks."""

from xml.etree.ElementTree import Element

from bot.formats.fields import MalformedError, number, quoted, text
from bot.formats.file_results import FileResults
from bot.formats.format import xml_file
from bot.formats.records import Outcome, amount, outcome
from bot.model.benchmarks import Measurement
from bot.model.masking import shortened

_TROUBLES = ("Exception", "FatalErrorCondition", "Failure")
_LONGEST_CASE = 4000


def read(root: Element, results: FileResults) -> None:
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
            try:
                if (failure := child.find("failed")) is not None:
                    row.status, row.detail = "failed", shortened(text(failure.get("message")), 300)
                elif (mean := child.find("mean")) is not None:
                    row.value = number(mean.get("value"), "its mean")
                else:
                    raise MalformedError("it began and has no result")
                results.add(row)
            except MalformedError as error:
                results.gap(f"{quoted(name)}: {error}")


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


FORMAT = xml_file("Catch2 XML", 1, ["Catch2TestRun", "Catch"], read)
