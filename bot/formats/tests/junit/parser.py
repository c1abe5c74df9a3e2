"""The elements of a JUnit file, as expat meets them."""

from dataclasses import dataclass, field
from itertools import repeat
from xml.parsers import expat

from bot.formats.records import Case, FileTests, Outcome
from bot.formats.tests.junit.outcomes import (
    CHILDREN,
    Attributes,
    Child,
    outcome_by_attribute,
    outcome_of,
)
from bot.formats.xml import new_parser, pieces_parsed, too_deep

_OUTPUTS = frozenset({"system-out", "system-err"})
_SUITES = frozenset({"testsuite", "testsuites"})
# What a test may take from its suites. It is cut short, since each test gets a copy.
_INHERITED = ("name", "file", "filepath", "hostname", "timestamp")
_LONGEST_INHERITED = 500
_OF_SUITES = ("name", "hostname", "time", "tests", "failures", "errors")
_MOST_ATTRIBUTES = 10


@dataclass
class Document:
    """What a JUnit file holds, before its writer's habits are taken into account."""

    # Its outcomes are those that elements tell.
    tests: FileTests = field(default_factory=FileTests)
    # By position, the outcomes that attributes tell.
    by_attribute: dict[int, Outcome] = field(default_factory=dict)
    # By position, what a test printed. Only for those that did not pass, and for CTest's.
    outputs: dict[int, list[str]] = field(default_factory=dict)
    # From each position onwards, the attributes of the suites around the tests.
    suites: list[tuple[int, Attributes]] = field(default_factory=list)
    # The suites that no other `testsuite` holds, whose counters and times may be added up.
    outer_suites: list[Attributes] = field(default_factory=list)
    root: Attributes | None = None
    first_case: Case = field(default_factory=dict)
    # How many elements tell of a failure, an error or a failed try.
    failures: int = 0
    error: expat.ExpatError | None = None


class ForeignRootError(Exception):
    """Well-formed so far, but not a test report."""


def parse(data: bytes, max_depth: int, suite_names_classes: bool) -> Document:
    """Gives what UTF-8 holds as far as it is well-formed. A cut-off test counts if it failed."""
    document, parser = Document(), new_parser()
    cases, suites = document.tests.cases.latest, document.suites
    # By position, for the cases that are not packed yet.
    children: dict[int, list[Child]] = {}
    around: list[tuple[str, Attributes]] = []
    in_case = False
    # How many cases are packed, and how many have what their suite gives them.
    depth = packed = completed = 0

    def start_root(tag: str, attributes: Attributes) -> None:
        if tag not in _SUITES:
            raise ForeignRootError(tag)
        document.root = attributes
        parser.StartElementHandler = start
        start(tag, attributes)

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal in_case, depth
        if tag == "testcase":
            cases.append(attributes)
            if not in_case:
                in_case = True
                return
        elif tag in CHILDREN:
            # A suite's own failure counts as a test.
            if not in_case and tag != "skipped":
                cases.append({"name": f"(suite {tag})"})
            if in_case or tag != "skipped":
                text: list[str] = []
                child = tag, attributes, text
                if (last := packed + len(cases) - 1) in children:
                    children[last].append((tag, _only(attributes, "message", "type"), text))
                else:
                    children[last] = [child]
                parser.CharacterDataHandler = text.append
        elif tag in _OUTPUTS:
            if cases and (packed + len(cases) - 1 in children or "status" in cases[-1]):
                start_output(packed + len(cases) - 1)
        elif tag in _SUITES:
            start_suite(tag, attributes)
        depth += 1
        if depth > max_depth:
            raise too_deep(max_depth)

    def start_output(last: int) -> None:
        # Bazel gives a program one suite and one test, and its output to the suite.
        if in_case or suites[-1][0] == last:
            output = document.outputs.setdefault(last, [])
            output.append("\n")
            parser.CharacterDataHandler = output.append

    def start_suite(tag: str, attributes: Attributes) -> None:
        complete()
        if tag == "testsuite" and all(outer != "testsuite" for outer, _ in around):
            document.outer_suites.append(_only(attributes, *_OF_SUITES))
        inherited = around[-1][1] if around else {}
        own = {key: attributes[key][:_LONGEST_INHERITED] for key in _INHERITED if key in attributes}
        around.append((tag, inherited | own))
        suites.append((packed + len(cases), around[-1][1]))

    def end(tag: str) -> None:
        nonlocal in_case, depth
        if tag == "testcase" and in_case:
            in_case = False
            return
        depth -= 1
        if tag in CHILDREN or tag in _OUTPUTS:
            parser.CharacterDataHandler = None
        elif tag in _SUITES:
            complete()
            around.pop()
            if around:
                suites.append((packed + len(cases), around[-1][1]))

    def complete() -> None:
        nonlocal completed
        if completed < packed + len(cases):
            document.first_case = document.first_case or dict(cases[0])
            _inherit(cases[completed - packed :], around[-1][1], suite_names_classes)
            completed = packed + len(cases)

    def settle(count: int) -> None:
        complete()
        _settle(document, count, children)
        if not {"status", "result"}.isdisjoint(parser.intern or ()):
            for at, case in enumerate(cases[:count], packed):
                if found := outcome_by_attribute(case.get("status"), case.get("result")):
                    document.by_attribute[at] = found

    parser.StartElementHandler, parser.EndElementHandler = start_root, end
    try:
        for _ in pieces_parsed(parser, data):
            # The last case may not have ended.
            if (ended := len(cases) - 1) > 0:
                settle(ended)
                document.tests.cases.pack(ended)
                packed += ended
    except expat.ExpatError as error:
        document.error = error.with_traceback(None)
        # This hands over the text that it had read by then.
        parser.buffer_text = False
        tags = {tag for tag, _, _ in children.get(packed + len(cases) - 1, ())}
        if in_case and tags.isdisjoint(("failure", "error")):
            children.pop(packed + len(cases) - 1, None)
            cases.pop()
    finally:
        # The handlers and the parser refer to each other, which would keep every case alive.
        parser.StartElementHandler = parser.EndElementHandler = None
    settle(len(cases))
    return document


def _inherit(cases: list[Case], suite: Attributes, suite_names_classes: bool) -> None:
    name = suite.get("name", "") if suite_names_classes else ""
    if not all(map(dict.get, cases, repeat("classname"))):
        for case in cases:
            case["classname"] = case.get("classname") or name
    file = suite.get("file") or suite.get("filepath")
    for case in cases if file else ():
        case.setdefault("file", file or "")


def _settle(document: Document, count: int, children: dict[int, list[Child]]) -> None:
    """Turns the children of the first unpacked cases into outcomes."""
    cases, outcomes = document.tests.cases, document.tests.outcomes
    first = len(cases) - len(cases.latest)
    for at in [at for at in children if at < first + count]:
        case, own = cases.latest[at - first], children.pop(at)
        found = outcomes[at] = outcome_of(case, own)
        if len(own) > 1 or found.status != "skipped":
            document.failures += sum(tag != "skipped" for tag, _, _ in own)
        if "file" in (place := own[0][1]) and "file" not in case:
            case["file"], case["line"] = place["file"], place.get("line", "")


def _only(attributes: Attributes, *names: str) -> Attributes:
    """Drops what is not needed, where there is enough of it to take much memory."""
    if len(attributes) <= _MOST_ATTRIBUTES:
        return attributes
    return {name: attributes[name] for name in names if name in attributes}
