"""The elements of a JUnit file, as expat meets them."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import compress, count
from xml.parsers import expat

from bot.formats.records import Cases, Column
from bot.formats.tests.junit.document import Attributes, Document
from bot.formats.tests.junit.plain_cases import MARK, SplitReport, take_plain_cases
from bot.formats.xml_tree import refuse_entities, too_deep
from bot.model.limits import LimitError

_RETRIES = ("rerun", "flakyFailure", "flakyError", "rerunFailure", "rerunError")
_CHILDREN = frozenset({"failure", "error", "skipped", *_RETRIES})
_SUITES = frozenset({"testsuite", "testsuites"})
_OF_A_CASE = frozenset(
    {"classname", "name", "time", "file", "line", "hostname", "status", "result", "flaky"}
)
# What a test may take from its suites. It is cut short, since each test gets a copy.
_INHERITED = ("name", "file", "filepath", "hostname")
_LONGEST_INHERITED = 500

# Where a run of plain cases stood: after how many of the other cases.
_Place = tuple[int, slice]


class ForeignRootError(Exception):
    """Well-formed so far, but not a test report."""


class _MisplacedError(Exception):
    """What looked like plain cases stood in a comment, say, or in another test."""


def parse(data: bytes, max_depth: int) -> Document:
    """Reads UTF-8 as far as it is well-formed. A test that was cut off counts only if it failed."""
    if split := take_plain_cases(data):
        # Whatever is wrong with a file is said of the file as it was written.
        with suppress(_MisplacedError, ForeignRootError, LimitError):
            if not (document := _parse(split, max_depth)).error:
                return document
    return _parse(SplitReport(data), max_depth)


def _parse(split: SplitReport, max_depth: int) -> Document:
    document = Document()
    others: list[Attributes] = []
    places: list[_Place] = []
    children, suites = document.children, document.suites
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    around: list[tuple[str, Attributes]] = []
    in_case = False
    depth = plain_so_far = 0

    def start_root(tag: str, attributes: Attributes) -> None:
        if tag not in _SUITES:
            raise ForeignRootError(tag)
        document.root = attributes
        parser.StartElementHandler = start
        start(tag, attributes)

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal in_case, depth, plain_so_far
        if tag == "testcase":
            others.append(attributes)
            if not in_case:
                in_case = True
                return
        elif tag in _CHILDREN:
            # A suite's own failure counts as a test.
            if not in_case and tag != "skipped":
                others.append({"name": f"(suite {tag})"})
            if in_case or tag != "skipped":
                text: list[str] = []
                children.setdefault(latest(), []).append((tag, attributes, text))
                parser.CharacterDataHandler = text.append
        elif tag in _SUITES:
            start_suite(tag, attributes)
        elif tag == "system-out" and in_case and others[-1].get("status") == "fail":
            parser.CharacterDataHandler = document.outputs.setdefault(latest(), []).append
        elif tag == MARK and split.runs and not in_case and depth == len(around):
            # It stands directly in a suite.
            run = split.runs[len(places)]
            places.append((len(others), run))
            plain_so_far = run.stop
        depth += 1
        if depth > max_depth:
            raise too_deep(max_depth)

    def latest() -> int:
        return plain_so_far + len(others) - 1

    def start_suite(tag: str, attributes: Attributes) -> None:
        if tag == "testsuite" and all(outer != "testsuite" for outer, _ in around):
            document.outer_suites.append(attributes)
        inherited = around[-1][1] if around else {}
        own = {key: attributes[key][:_LONGEST_INHERITED] for key in _INHERITED if key in attributes}
        around.append((tag, inherited | own))
        suites.append((latest() + 1, around[-1][1]))

    def end(tag: str) -> None:
        nonlocal in_case, depth
        if tag == "testcase" and in_case:
            in_case = False
            return
        depth -= 1
        if tag in _CHILDREN or tag == "system-out":
            parser.CharacterDataHandler = None
        elif tag in _SUITES:
            around.pop()
            if around:
                suites.append((latest() + 1, around[-1][1]))

    parser.StartElementHandler = start_root
    parser.EndElementHandler = end
    parser.StartDoctypeDeclHandler = refuse_entities
    try:
        parser.Parse(split.rest, True)
    except expat.ExpatError as error:
        document.error = error.with_traceback(None)
        if in_case and {"failure", "error"}.isdisjoint(c[0] for c in children.get(latest(), ())):
            children.pop(latest(), None)
            others.pop()
    finally:
        # The handlers and the parser refer to each other, which would keep every case alive.
        parser.StartElementHandler = parser.EndElementHandler = None
    if len(places) < len(split.runs):
        raise _MisplacedError
    _put_together(document, split, others, places)
    return document


def _put_together(
    document: Document, split: SplitReport, others: list[Attributes], places: list[_Place]
) -> None:
    document.cases = Cases(len(split.plain) + len(others))
    for name in _OF_A_CASE & set(split.plain.columns).union(*others):
        values = [case.get(name) for case in others]
        document.cases.columns[name] = _in_order(split.plain.column(name), values, places)
    child_tags = _in_order(split.child_tags, [None] * len(others), places)
    document.skips = dict(zip(compress(count(), child_tags), split.skips, strict=True))


def _in_order(plain: Column, others: Column, places: Iterable[_Place]) -> Column:
    if not others:
        return plain
    column: Column = []
    done = 0
    for before, run in places:
        column += others[done:before]
        column += plain[run]
        done = before
    column += others[done:]
    return column
