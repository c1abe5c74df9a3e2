"""The tests of one JUnit file, and what is wrong with it."""

import math
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

from bot.formats.file_results import FileResults
from bot.formats.format import Format
from bot.formats.pytorch.reports import in_pytorch_layout, only_reruns_disabled
from bot.formats.records import (
    CAPTURED,
    MAX_TEXT,
    Cases,
    FileTests,
    Outcome,
    clipped,
    joined_failures,
)
from bot.formats.source import XML_SUFFIXES, Source
from bot.formats.tests.console import without_passes
from bot.formats.tests.junit import writers
from bot.formats.tests.junit.parser import Attributes, Child, Document, ForeignRootError, parse
from bot.formats.xml import check_xml_items, repaired, syntax_problem
from bot.model.limits import LimitError
from bot.model.masking import shortened

_BY_ATTRIBUTE = {
    **dict.fromkeys(["disabled", "notrun", "skipped", "skip", "suppressed", "ignored"], "skipped"),
    **dict.fromkeys(["fail", "failed", "failure"], "failed"),
    "error": "error",
}
_XFAILS = ("pytest.xfail", "XFAIL")
_FAILURES = ("failure", "error")
_TERSE_LINES = 2


def read(source: Source, results: FileResults) -> None:
    data, limits = source.data, source.limits
    if not data or data.isspace():
        return results.gap("the file is empty")
    # Coverage files can be larger still, and are passed over at their root element.
    if b"<testsuite" in data:
        check_xml_items(data, limits)
    try:
        document = parse(data, limits.xml_depth)
        if document.error:
            document = parse(repaired(data), limits.xml_depth)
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
    return _report(document, writers.framework_of(document, data), results)


def _report(document: Document, framework: str | None, results: FileResults) -> None:
    cases = document.cases
    outcomes = {at: _outcome_of(cases, at, own) for at, own in document.children.items()}
    report = FileTests(
        cases, outcomes, _seconds(document), framework, writers.repeats_of(framework)
    )
    report.suite_starts = [start for start, _ in document.suites]
    if only_reruns_disabled(report):
        results.note("passed over: it only re-runs disabled tests")
        results.format = "junit"
        return
    if document.root is not None:
        results.tests = report
    is_pytorch = in_pytorch_layout(results.file)
    _complete(report, document, suite_names_classes=not is_pytorch)
    _add_outputs(report, document.outputs)
    if writers.ran_repeatedly(report):
        report.repeats = "other tests"
    if framework == "ctest":
        writers.fail_what_ctest_could_not_run(report)
    elif framework == "gtest":
        writers.skip_what_gtest_never_began(report, _by_suite(document), document.root or {})
    elif framework == "pytest":
        counted = sum(_number(suite.get("tests")) or 0 for suite in document.outer_suites)
        writers.mark_pytest_reruns(report, counted)
    # Before any test is dropped, while the report's positions are the document's.
    problem = (
        syntax_problem(document.error) if document.error else _counter_problem(document, report)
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
    ends = [start for start, _ in document.suites[1:]] + [len(document.cases)]
    for (start, suite), end in zip(document.suites, ends, strict=False):
        yield suite, range(start, min(end, len(document.cases)))


def _complete(report: FileTests, document: Document, suite_names_classes: bool) -> None:
    """Fills in what a case leaves to its suite, its attributes or its failure."""
    cases = report.cases
    several_hosts = len({s.get("hostname") for s, span in _by_suite(document) if span}) > 1
    classes = cases.column("classname")
    has_classes = all(classes)
    for suite, span in _by_suite(document):
        if not has_classes:
            name = suite.get("name", "") if suite_names_classes else ""
            for index in span:
                classes[index] = classes[index] or name
        if suite_file := suite.get("file") or suite.get("filepath"):
            files = cases.column("file")
            for index in span:
                if files[index] is None:
                    files[index] = suite_file
        if several_hosts:
            hosts = cases.column("hostname")
            hosts[span.start : span.stop] = [suite.get("hostname", "")] * len(span)
    if "status" in cases.columns or "result" in cases.columns:
        statuses = zip(cases.column("status"), cases.column("result"), strict=True)
        for index, said in enumerate(statuses):
            if outcome := _outcome_by_attribute(said):
                report.outcomes.setdefault(index, outcome)
    for index, children in document.children.items():
        if "file" in (place := children[0][1]) and cases.column("file")[index] is None:
            cases.column("file")[index] = place["file"]
            cases.column("line")[index] = place.get("line", "")
    if several_hosts:
        _tell_browsers_apart(cases)


def _tell_browsers_apart(cases: Cases) -> None:
    # Playwright puts the browser in `hostname`. A machine's name, with digits, does not last.
    classes, hosts = cases.column("classname"), cases.column("hostname")
    seen_on = defaultdict(set)
    for classname, name, host in zip(classes, cases.column("name"), hosts, strict=True):
        seen_on[classname, name].add(host)
    names = " ".join(filter(None, set(hosts)))
    if any(len(on) > 1 for on in seen_on.values()) and not re.search(r"\d\d", names):
        classes[:] = [f"{name} [{host}]" for name, host in zip(classes, hosts, strict=True)]


def _add_outputs(report: FileTests, outputs: dict[int, list[str]]) -> None:
    """Gives a failure what its test printed, unless it has a long text of its own."""
    for index, parts in outputs.items():
        found = report.outcomes.get(index, Outcome("passed"))
        own, output = found.text or "", "".join(parts).strip()
        if output and (found.fails or found.flaky) and own.count("\n") < _TERSE_LINES:
            output = without_passes(output) if len(output) > MAX_TEXT else output
            report.outcomes[index] = found._replace(text=own + CAPTURED + clipped(output))


def _drop_nameless(report: FileTests) -> bool:
    if None not in report.cases.column("name"):
        return False
    nameless = {i for i, name in enumerate(report.cases.column("name")) if name is None}
    nameless -= report.outcomes.keys()
    if nameless:
        kept = [i for i in range(len(report.cases)) if i not in nameless]
        outcomes = report.outcomes
        report.outcomes = {new: outcomes[old] for new, old in enumerate(kept) if old in outcomes}
        report.cases = report.cases.only(kept)
        report.suite_starts = [bisect_left(kept, start) for start in report.suite_starts]
    return bool(nameless)


def _counter_problem(document: Document, report: FileTests) -> str | None:
    def claims(suite: Attributes) -> float:
        return sum(_number(suite.get(key)) or 0 for key in ("failures", "errors"))

    claimed = max(claims(document.root or {}), sum(map(claims, document.outer_suites)))
    if not claimed:
        return None
    shown = sum(tag != "skipped" for each in document.children.values() for tag, _, _ in each)
    by_attribute = report.outcomes.keys() - document.children.keys()
    shown += sum(report.outcomes[at].status != "skipped" for at in by_attribute)
    if claimed <= shown:
        return None
    return f"its counters claim {claimed:,.0f} failures or errors, but its tests show {shown:,}"


def _seconds(document: Document) -> float | None:
    times = [_number(suite.get("time")) for suite in document.outer_suites]
    return sum(filter(None, times)) if any(time is not None for time in times) else None


def _number(text: str | None) -> float | None:
    try:
        number = float((text or "").replace(",", ""))
    except ValueError:
        return None
    return number if math.isfinite(number) and number >= 0 else None


def _outcome_of(cases: Cases, position: int, children: list[Child]) -> Outcome:
    tag, attributes, parts = children[0]
    # A quarter of PyTorch's tests come this way.
    if tag == "skipped" and len(children) == 1:
        kind, message = attributes.get("type"), attributes.get("message")
        status = "xfailed" if kind in _XFAILS else "skipped"
        text = clipped("".join(parts).strip())
        return Outcome(status, False, kind, message and clipped(message), text or None)
    tags = {tag for tag, _, _ in children}
    skips = [child for child in children if child[0] == "skipped"]
    if failures := [child for child in children if child[0] in _FAILURES]:
        if any(_allows_failure(attributes) for _, attributes, _ in skips):
            return _described("xfailed", False, failures)
        # Flank and Firebase Test Lab keep the failed tries of a test that passed in the end.
        if (cases.column("flaky")[position] or "").lower() == "true":
            return _described("passed", True, failures)
        return _described("failed" if "failure" in tags else "error", False, failures)
    if skips:
        return _described(_outcome_of(cases, position, skips[:1]).status, False, skips)
    if tags & {"rerunFailure", "rerunError"}:
        return _described("failed" if "rerunFailure" in tags else "error", False, children)
    return _described("passed", True, children[:1])


def _outcome_by_attribute(values: Iterable[str | None]) -> Outcome | None:
    # GoogleTest and CTest give some results with no child element, in `status` or `result`.
    for value in values:
        if value and (status := _BY_ATTRIBUTE.get(value.lower())):
            return Outcome(status, message=value)
    return None


def _allows_failure(skip: Attributes) -> bool:
    # Catch2 and Node write a skip beside the failure.
    return "!mayfail" in skip.get("message", "") or skip.get("type") == "todo"


def _described(status: str, flaky: bool, children: list[Child]) -> Outcome:
    _, first, _ = children[0]
    said = [(each.get("message") or "", "".join(parts).strip()) for _, each, parts in children]
    failures = [own for own, child in zip(said, children, strict=True) if child[0] in _FAILURES]
    if len(failures) > 1:
        return Outcome(status, flaky, first.get("type"), *joined_failures(failures))
    messages, texts = (dict.fromkeys(filter(None, column)) for column in zip(*said, strict=True))
    message, text = clipped("\n".join(messages)), clipped("\n\n".join(texts))
    return Outcome(status, flaky, first.get("type"), message or first.get("message"), text or None)


FORMAT = Format("JUnit", 5, lambda source: source.is_xml, read)
