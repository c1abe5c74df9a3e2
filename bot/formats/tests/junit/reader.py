"""One JUnit file as lists of values, and what is wrong with it."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from bot.formats.files import File
from bot.formats.pytorch.layout import in_pytorch_layout
from bot.formats.tests.junit.outcomes import Outcome, outcome_by_attribute, outcome_of
from bot.formats.tests.junit.parser import (
    Attributes,
    Document,
    ForeignRootError,
    RefusedError,
    parse,
)
from bot.formats.tests.junit.repair import repaired
from bot.model.notices import Gap, Note
from bot.model.text import wide_encoding

_STARTS_AS_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,200}<(?:\?xml|testsuite|!--|!DOCTYPE)")
_ENDS_EARLY = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}
# What PyTorch writes when a job only re-runs disabled tests. Its other "skips" say nothing.
_RERUN_DISABLED = re.compile(r"""--rerun-disabled-tests|["']num_red["']: \d""")


@dataclass
class JunitReport:
    source: str
    cases: list[Attributes] = field(default_factory=list)
    # By position in `cases`. A test that is not here passed.
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    seconds: float | None = None
    is_junit: bool = False
    gaps: list[Gap] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def looks_like_xml(file: File) -> bool:
    start = file.data[:1024]
    if encoding := wide_encoding(start):
        start = start.decode(encoding, "ignore").encode()
    return file.name.lower().endswith(".xml") or bool(_STARTS_AS_XML.match(start))


def read_junit(file: File, max_depth: int) -> JunitReport:
    name = file.name
    if not file.data or file.data.isspace():
        return JunitReport(name, gaps=[Gap(name, "the file is empty")])
    try:
        document = None if wide_encoding(file.data) else parse(file.data, max_depth)
        if document is None or document.error:
            document = parse(repaired(file.data), max_depth)
    except ForeignRootError as root:
        message = f"not a JUnit report: its root element is <{str(root)[:60]}>"
        if str(root) == "Error":
            return JunitReport(name, gaps=[Gap(name, f"{message}, as in a failed download")])
        return JunitReport(name, notes=[Note(name, message)])
    except RefusedError as reason:
        if b"<svg" in file.data[:4096]:
            return JunitReport(name, notes=[Note(name, "not a JUnit report")])
        return JunitReport(name, gaps=[Gap(name, f"not read: {reason}")])
    if (
        document.root is None
        and not name.lower().endswith(".xml")
        and b"<testsuite" not in file.data
    ):
        return JunitReport(name, notes=[Note(name, "not a JUnit report")])
    return _report(name, document)


def _report(name: str, document: Document) -> JunitReport:
    cases = document.cases
    outcomes = {index: outcome_of(children) for index, children in document.children.items()}
    first_skip = next((o[3] for o in outcomes.values() if o[0] == "skipped"), None)
    if first_skip and _RERUN_DISABLED.search(first_skip):
        return JunitReport(name, notes=[Note(name, "passed over: it only re-runs disabled tests")])

    report = JunitReport(name, cases, outcomes, _seconds(document), document.root is not None)
    pytorch = in_pytorch_layout(name)
    _complete(report, document, suite_names_classes=not pytorch)
    if _drop_nameless(report):
        message = "a testcase has neither name nor result, so the run may have been interrupted"
        # PyTorch resumes an interrupted file in a new process, which writes its own report.
        if pytorch:
            report.notes.append(Note(name, message))
        else:
            report.gaps.append(Gap(name, message))
    if problem := _syntax_problem(document) or _counter_problem(document, report):
        report.gaps.append(Gap(name, problem))
    elif not report.cases:
        report.notes.append(Note(name, "the report holds no tests"))
    return report


def _by_suite(document: Document) -> Iterator[tuple[Attributes, range]]:
    ends = [start for start, _ in document.suites[1:]] + [len(document.cases)]
    for (start, suite), end in zip(document.suites, ends, strict=False):
        yield suite, range(start, min(end, len(document.cases)))


def _complete(report: JunitReport, document: Document, suite_names_classes: bool) -> None:
    """Fill in what a case leaves to its suite, its attributes or its failure."""
    cases = report.cases
    several_hosts = len({s.get("hostname") for s, span in _by_suite(document) if span}) > 1
    for suite, span in _by_suite(document):
        suite_file = suite.get("file") or suite.get("filepath")
        if not (suite_file or several_hosts) and _are_plain(cases[span.start : span.stop]):
            continue
        for index in span:
            case = cases[index]
            if not case.get("classname"):
                case["classname"] = suite.get("name", "") if suite_names_classes else ""
            if suite_file:
                case.setdefault("file", suite_file)
            if several_hosts:
                case["hostname"] = suite.get("hostname", "")
            if ("status" in case or "result" in case) and (outcome := outcome_by_attribute(case)):
                report.outcomes.setdefault(index, outcome)
    for index, children in document.children.items():
        if "file" in (place := children[0].attributes) and "file" not in cases[index]:
            cases[index] |= {"file": place["file"], "line": place.get("line", "")}
    if several_hosts:
        _tell_browsers_apart(cases)


def _are_plain(cases: list[Attributes]) -> bool:
    """The usual case, told without a loop in Python."""
    has_classes = all(map(dict.get, cases, itertools.repeat("classname")))
    return has_classes and set().union(*cases).isdisjoint(("status", "result"))


def _tell_browsers_apart(cases: list[Attributes]) -> None:
    """Playwright puts the browser in `hostname`. A machine's name, with digits, does not last."""
    hosts = defaultdict(set)
    for case in cases:
        hosts[case["classname"], case.get("name")].add(case["hostname"])
    names = {case["hostname"] for case in cases}
    if any(len(on) > 1 for on in hosts.values()) and not re.search(r"\d\d", " ".join(names)):
        for case in cases:
            case["classname"] += f" [{case['hostname']}]"


def _drop_nameless(report: JunitReport) -> bool:
    if all(map(dict.get, report.cases, itertools.repeat("name"))):
        return False
    nameless = {i for i, case in enumerate(report.cases) if not case.get("name")}
    nameless -= report.outcomes.keys()
    if nameless:
        kept = [i for i in range(len(report.cases)) if i not in nameless]
        outcomes = report.outcomes
        report.outcomes = {new: outcomes[old] for new, old in enumerate(kept) if old in outcomes}
        report.cases = [report.cases[i] for i in kept]
    return bool(nameless)


def _syntax_problem(document: Document) -> str | None:
    error = document.error
    if error is None:
        return None
    if error.code in _ENDS_EARLY:
        return f"the XML is cut off: it ends early, at line {error.lineno}"
    return f"the XML is broken at line {error.lineno}: {expat.ErrorString(error.code)}"


def _counter_problem(document: Document, report: JunitReport) -> str | None:
    def claims(suite: Attributes) -> float:
        return sum(_number(suite.get(key)) or 0 for key in ("failures", "errors"))

    claimed = max(claims(document.root or {}), sum(map(claims, document.outer_suites)))
    if not claimed:
        return None
    shown = sum(c.tag != "skipped" for children in document.children.values() for c in children)
    by_attribute = (o for i, o in report.outcomes.items() if i not in document.children)
    shown += sum(outcome[0] != "skipped" for outcome in by_attribute)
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
