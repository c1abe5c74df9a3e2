"""The tests of one JUnit file, and what is wrong with it."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator

from bot.formats.file_results import FileResults
from bot.formats.format import Format
from bot.formats.pytorch.reports import in_pytorch_layout, only_reruns_disabled
from bot.formats.records import (
    CAPTURED,
    MAX_TEXT,
    FileTests,
    Outcome,
)
from bot.formats.source import XML_SUFFIXES, Source
from bot.formats.tests.console import without_passes
from bot.formats.tests.junit import writers
from bot.formats.tests.junit.outcomes import Attributes
from bot.formats.tests.junit.parser import Document, ForeignRootError, parse
from bot.formats.tests.runners import clipped_output
from bot.formats.xml import check_xml_items, repaired, syntax_problem
from bot.model.limits import LimitError
from bot.model.masking import shortened

_TERSE_LINES = 2


def read(source: Source, results: FileResults) -> None:
    data, limits = source.data, source.limits
    if not data or data.isspace():
        return results.gap("the file is empty")
    # Coverage files can be larger still, and are passed over at their root element.
    if b"<testsuite" in data:
        check_xml_items(data, limits)
    is_pytorch = in_pytorch_layout(results.file)
    try:
        document = parse(data, limits.xml_depth, not is_pytorch)
        if document.error:
            document = parse(repaired(data, limits), limits.xml_depth, not is_pytorch)
    except ForeignRootError as root:
        message = f"not a JUnit report: its root element is <{shortened(str(root), 60)}>"
        if str(root) == "Error":
            return results.gap(f"{message}, as in a failed download")
        return results.note(message)
    except LimitError:
        if source.xml_root != "svg":
            raise
        return results.note("not a JUnit report")
    if document.root is None and source.suffix not in XML_SUFFIXES and b"<testsuite" not in data:
        return results.note("not a JUnit report")
    return _report(document, writers.framework_of(document, data), is_pytorch, results)


def _report(
    document: Document, framework: str | None, is_pytorch: bool, results: FileResults
) -> None:
    report = document.tests
    report.seconds, report.framework = _seconds(document), framework
    report.repeats = writers.repeats_of(framework)
    report.suite_starts = [start for start, _ in document.suites]
    if only_reruns_disabled(report):
        results.note("passed over: it only re-runs disabled tests")
        results.format = "junit"
        return
    if document.root is not None:
        results.tests = report
    by_element = set(report.outcomes)
    for index, found in document.by_attribute.items():
        report.outcomes.setdefault(index, found)
    _tell_hosts_apart(document)
    _add_outputs(report, document.outputs)
    if writers.ran_repeatedly(report):
        report.repeats = "other tests"
    if framework == "ctest":
        writers.fail_what_ctest_could_not_run(report, document.by_attribute)
    elif framework == "gtest":
        writers.skip_what_gtest_never_began(report, _by_suite(document), document.root or {})
    elif framework == "pytest":
        counted = sum(_number(suite.get("tests")) or 0 for suite in document.outer_suites)
        writers.mark_pytest_reruns(report, counted)
    # Before any test is dropped, while the report's positions are the document's.
    problem = (
        syntax_problem(document.error) if document.error else _counter_problem(document, by_element)
    )
    if framework == "ctest":
        writers.skip_what_gtest_skipped(report, document.outputs)
    if _drop_nameless(report):
        message = "a testcase has neither name nor result, so the run may have been interrupted"
        # PyTorch goes on with an interrupted file in a new process, which writes its own report.
        (results.note if is_pytorch else results.gap)(message)
    if problem:
        results.gap(problem)


def _by_suite(document: Document) -> Iterator[tuple[Attributes, range]]:
    count = len(document.tests.cases)
    ends = [start for start, _ in document.suites[1:]] + [count]
    for (start, suite), end in zip(document.suites, ends, strict=False):
        yield suite, range(start, min(end, count))


def _tell_hosts_apart(document: Document) -> None:
    if len({suite.get("hostname") for _, suite in document.suites}) < 2:
        return
    if len({suite.get("hostname") for suite, span in _by_suite(document) if span}) < 2:
        return
    cases = document.tests.cases
    hosts = [suite.get("hostname", "") for suite, span in _by_suite(document) for _ in span]
    cases.set_column("hostname", hosts)
    # Playwright puts the browser in `hostname`. A machine's name, with digits, does not last.
    if re.search(r"\d\d", " ".join(set(hosts))):
        return
    classes = cases.column("classname")
    tests = list(zip(classes, cases.column("name"), strict=True))
    if len(set(tests)) < len(set(zip(tests, hosts, strict=True))):
        cases.set_column("classname", [f"{c} [{h}]" for c, h in zip(classes, hosts, strict=True)])


def _add_outputs(report: FileTests, outputs: dict[int, list[str]]) -> None:
    """Gives a failure what its test printed, unless it has a long text of its own."""
    for index, parts in outputs.items():
        found = report.outcomes.get(index, Outcome("passed"))
        own, output = found.text or "", "".join(parts).strip()
        if output and (found.fails or found.flaky) and own.count("\n") < _TERSE_LINES:
            output = without_passes(output) if len(output) > MAX_TEXT else output
            report.outcomes[index] = found._replace(text=own + CAPTURED + clipped_output(output))


def _drop_nameless(report: FileTests) -> bool:
    if report.cases.all_have("name"):
        return False
    nameless = {i for i, name in enumerate(report.cases.column("name")) if name is None}
    nameless -= report.outcomes.keys()
    if nameless:
        kept = [i for i in range(len(report.cases)) if i not in nameless]
        outcomes = report.outcomes
        report.outcomes = {new: outcomes[old] for new, old in enumerate(kept) if old in outcomes}
        report.cases.keep(kept)
        report.suite_starts = [bisect_left(kept, start) for start in report.suite_starts]
    return bool(nameless)


def _counter_problem(document: Document, by_element: set[int]) -> str | None:
    def claims(suite: Attributes) -> float:
        return (_number(suite.get("failures")) or 0) + (_number(suite.get("errors")) or 0)

    claimed = max(claims(document.root or {}), sum(map(claims, document.outer_suites)))
    if not claimed:
        return None
    outcomes = document.tests.outcomes
    others = (outcomes[at] for at in outcomes.keys() - by_element)
    shown = document.failures + sum(found.status != "skipped" for found in others)
    if claimed <= shown:
        return None
    return f"its counters claim {claimed:,.0f} failures or errors, but its tests show {shown:,}"


def _seconds(document: Document) -> float | None:
    times = [_number(suite.get("time")) for suite in document.outer_suites]
    return sum(filter(None, times)) if any(time is not None for time in times) else None


def _number(text: str | None) -> float | None:
    if not text:
        return None
    try:
        number = float(text.replace(",", ""))
    except ValueError:
        return None
    return number if math.isfinite(number) and number >= 0 else None


FORMAT = Format("JUnit", 6, lambda source: source.is_xml, read)
