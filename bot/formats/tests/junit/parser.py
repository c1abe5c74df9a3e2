"""The elements of a JUnit file, as expat meets them."""

from dataclasses import dataclass, field
from xml.parsers import expat

from bot.formats.records import Cases
from bot.formats.xml import refuse_entities, too_deep
from bot.model.limits import LimitError

_RETRIES = ("rerun", "flakyFailure", "flakyError", "rerunFailure", "rerunError")
_CHILDREN = frozenset({"failure", "error", "skipped", *_RETRIES})
_OUTPUTS = frozenset({"system-out", "system-err"})
_SUITES = frozenset({"testsuite", "testsuites"})
_OF_A_CASE = frozenset(
    {"classname", "name", "time", "file", "line", "hostname", "status", "result", "flaky"}
)
# What a test may take from its suites. It is cut short, since each test gets a copy.
_INHERITED = ("name", "file", "filepath", "hostname", "timestamp")
_LONGEST_INHERITED = 500
# The parser keeps each name that it has met.
_MOST_NAMES = 10_000
_TOO_MANY_NAMES = f"not read: its tags and attributes have over {_MOST_NAMES:,} different names"
_OF_OTHERS = (
    *("message", "type", "file", "line"),
    *("name", "hostname", "time", "tests", "failures", "errors"),
)
_OFTEN_EQUAL = ("classname", "file", "status", "result")
_FEW = 100
_PIECE_BYTES = 1 << 20

Attributes = dict[str, str]
# A tag, its attributes, and its text in pieces. A class would take four times as long to make.
Child = tuple[str, Attributes, list[str]]


@dataclass
class Document:
    """What a JUnit file holds, before its writer's habits are taken into account."""

    cases: Cases = field(default_factory=Cases)
    # By position in `cases`.
    children: dict[int, list[Child]] = field(default_factory=dict)
    # By position, what a test printed. Only for those that did not pass, and for CTest's.
    outputs: dict[int, list[str]] = field(default_factory=dict)
    # From each position in `cases` onwards, the attributes of the suites around them.
    suites: list[tuple[int, Attributes]] = field(default_factory=list)
    # The suites that no other `testsuite` holds, whose counters and times may be added up.
    outer_suites: list[Attributes] = field(default_factory=list)
    root: Attributes | None = None
    error: expat.ExpatError | None = None


class ForeignRootError(Exception):
    """Well-formed so far, but not a test report."""


def parse(data: bytes, max_depth: int) -> Document:
    """Gives what UTF-8 holds as far as it is well-formed. A cut-off test counts if it failed."""
    document = Document()
    cases: list[Attributes] = []
    children, suites = document.children, document.suites
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    around: list[tuple[str, Attributes]] = []
    in_case = False
    depth = 0
    # How many cases have left `cases` for the document's columns.
    done = 0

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
        elif tag in _CHILDREN:
            # A suite's own failure counts as a test.
            if not in_case and tag != "skipped":
                cases.append({"name": f"(suite {tag})"})
            if in_case or tag != "skipped":
                text: list[str] = []
                child = tag, _needed(attributes), text
                children.setdefault(done + len(cases) - 1, []).append(child)
                parser.CharacterDataHandler = text.append
        elif tag in _SUITES:
            start_suite(tag, attributes)
        elif (
            tag in _OUTPUTS
            and cases
            and (done + len(cases) - 1 in children or "status" in cases[-1])
        ):
            start_output(done + len(cases) - 1)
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
        if tag == "testsuite" and all(outer != "testsuite" for outer, _ in around):
            document.outer_suites.append(_needed(attributes))
        inherited = around[-1][1] if around else {}
        own = {key: attributes[key][:_LONGEST_INHERITED] for key in _INHERITED if key in attributes}
        around.append((tag, inherited | own))
        suites.append((done + len(cases), around[-1][1]))

    def end(tag: str) -> None:
        nonlocal in_case, depth
        if tag == "testcase" and in_case:
            in_case = False
            return
        depth -= 1
        if tag in _CHILDREN or tag in _OUTPUTS:
            parser.CharacterDataHandler = None
        elif tag in _SUITES:
            around.pop()
            if around:
                suites.append((done + len(cases), around[-1][1]))

    parser.StartElementHandler = start_root
    parser.EndElementHandler = end
    parser.StartDoctypeDeclHandler = refuse_entities
    try:
        for at in range(0, len(data) or 1, _PIECE_BYTES):
            parser.Parse(data[at : at + _PIECE_BYTES], at + _PIECE_BYTES >= len(data))
            if len(parser.intern or ()) > _MOST_NAMES:
                raise LimitError(_TOO_MANY_NAMES)
            # Columns take a fraction of the memory. The last case may not have ended.
            if at + _PIECE_BYTES < len(data):
                done += _move(cases, len(cases) - 1, document.cases)
    except expat.ExpatError as error:
        document.error = error.with_traceback(None)
        tags = {tag for tag, _, _ in children.get(done + len(cases) - 1, ())}
        if in_case and tags.isdisjoint(("failure", "error")):
            children.pop(done + len(cases) - 1, None)
            cases.pop()
    finally:
        # The handlers and the parser refer to each other, which would keep every case alive.
        parser.StartElementHandler = parser.EndElementHandler = None
    _move(cases, len(cases), document.cases)
    return document


def _move(cases: list[Attributes], count: int, to: Cases) -> int:
    """Moves the first cases into columns, and gives how many it moved."""
    moved = cases[: max(count, 0)]
    for name in _OF_A_CASE & set(to.columns).union(*moved):
        values = [case.get(name) for case in moved]
        if name in _OFTEN_EQUAL and len(values) > _FEW:
            first: dict[str | None, str | None] = {}
            values = list(map(first.setdefault, values, values))
        to.column(name).extend(values)
    to.count += len(moved)
    del cases[: len(moved)]
    return len(moved)


def _needed(attributes: Attributes) -> Attributes:
    if len(attributes) <= len(_OF_OTHERS):
        return attributes
    return {name: attributes[name] for name in _OF_OTHERS if name in attributes}
