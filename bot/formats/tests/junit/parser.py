"""The elements of a JUnit file, as expat meets them.

This is the hot path: a test that simply passed costs two appends.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import cast
from xml.parsers import expat

from bot.formats.records import Cases, Column
from bot.formats.xml_tree import refuse_entities, too_deep

_RETRIES = ("rerun", "flakyFailure", "flakyError", "rerunFailure", "rerunError")
_CHILDREN = frozenset({"failure", "error", "skipped", *_RETRIES})
_SUITES = frozenset({"testsuite", "testsuites"})
_OF_A_CASE = frozenset(
    {"classname", "name", "time", "file", "line", "hostname", "status", "result", "flaky"}
)
# What a test may take from its suites. It is cut short, since each test gets a copy.
_INHERITED = ("name", "file", "filepath", "hostname")
_LONGEST_INHERITED = 500

Attributes = dict[str, str]
# Attributes as expat makes them fastest: name, value, name, value.
_Listed = list[str]
# A tag, its attributes, and its text in pieces. A class would take four times as long to make.
Child = tuple[str, Attributes, list[str]]


class ForeignRootError(Exception):
    """Well-formed so far, but not a test report."""


@dataclass
class Document:
    cases: Cases = field(default_factory=Cases)
    # By position in `cases`.
    children: dict[int, list[Child]] = field(default_factory=dict)
    # Likewise, what a test printed. Only for those that CTest marks as failed.
    outputs: dict[int, list[str]] = field(default_factory=dict)
    # From each position in `cases` onwards, the attributes of the suites around them.
    suites: list[tuple[int, Attributes]] = field(default_factory=list)
    # The suites that no other `testsuite` holds, whose counters and times may be added up.
    outer_suites: list[Attributes] = field(default_factory=list)
    root: Attributes | None = None
    error: expat.ExpatError | None = None


def parse(data: bytes, max_depth: int) -> Document:
    """Reads UTF-8 as far as it is well-formed. A test that was cut off counts only if it failed."""
    document = Document()
    # Every test's attributes in one list, and where each test's begin.
    listed: _Listed = []
    starts: list[int] = []
    children, suites = document.children, document.suites
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = parser.ordered_attributes = True
    around: list[tuple[str, Attributes]] = []
    in_case = False
    depth = 0

    def start_root(tag: str, attributes: _Listed) -> None:
        if tag not in _SUITES:
            raise ForeignRootError(tag)
        document.root = _named(attributes)
        parser.StartElementHandler = start
        start(tag, attributes)

    def start(tag: str, attributes: _Listed) -> None:
        nonlocal in_case, depth
        if tag == "testcase":
            starts.append(len(listed))
            listed.extend(attributes)
            if not in_case:
                in_case = True
                return
        elif tag in _CHILDREN:
            # A suite's own failure counts as a test.
            if not in_case and tag != "skipped":
                starts.append(len(listed))
                listed.extend(("name", f"(suite {tag})"))
            if in_case or tag != "skipped":
                text: list[str] = []
                children.setdefault(len(starts) - 1, []).append((tag, _named(attributes), text))
                parser.CharacterDataHandler = text.append
        elif tag in _SUITES:
            start_suite(tag, _named(attributes))
        elif tag == "system-out" and in_case and is_marked_failed(len(starts) - 1):
            parser.CharacterDataHandler = document.outputs.setdefault(len(starts) - 1, []).append
        depth += 1
        if depth > max_depth:
            raise too_deep(max_depth)

    @lru_cache(1)
    def is_marked_failed(position: int) -> bool:
        """Of the latest test."""
        own = listed[starts[position] :]
        return "fail" in own and _named(own).get("status") == "fail"

    def start_suite(tag: str, attributes: Attributes) -> None:
        if tag == "testsuite" and all(outer != "testsuite" for outer, _ in around):
            document.outer_suites.append(attributes)
        inherited = around[-1][1] if around else {}
        own = {key: attributes[key][:_LONGEST_INHERITED] for key in _INHERITED if key in attributes}
        around.append((tag, inherited | own))
        suites.append((len(starts), around[-1][1]))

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
                suites.append((len(starts), around[-1][1]))

    parser.StartElementHandler = start_root
    parser.EndElementHandler = end
    parser.StartDoctypeDeclHandler = refuse_entities
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        document.error = error.with_traceback(None)
        last = len(starts) - 1
        if in_case and {"failure", "error"}.isdisjoint(c[0] for c in children.get(last, ())):
            del listed[starts.pop() :]
            children.pop(last, None)
    finally:
        # The handlers and the parser refer to each other, which would keep every case alive.
        parser.StartElementHandler = parser.EndElementHandler = None
    document.cases = _in_columns(listed, starts)
    return document


def _named(attributes: _Listed) -> Attributes:
    if len(attributes) == 4:
        # As on a skip, which a quarter of PyTorch's tests have.
        return {attributes[0]: attributes[1], attributes[2]: attributes[3]}
    each = iter(attributes)
    return dict(zip(each, each))  # noqa: B905


def _in_columns(listed: _Listed, starts: list[int]) -> Cases:
    cases, bounds = Cases(len(starts)), [*starts, len(listed)]
    first = listed[: bounds[1]] if starts else []
    # Most writers give every test the same attributes in the same order. Since none can stand
    # twice in a test, a test with too few cannot be made up for by one with too many.
    if len(listed) == len(first) * len(starts) and listed[::2] == first[::2] * len(starts):
        for at in range(0, len(first), 2):
            if first[at] in _OF_A_CASE:
                cases.columns[first[at]] = cast(Column, listed[at + 1 :: len(first)])
        return cases
    columns = {name: cases.column(name) for name in _OF_A_CASE.intersection(listed[::2])}
    for position, (start, end) in enumerate(pairwise(bounds)):
        for at in range(start, end, 2):
            if listed[at] in columns:
                columns[listed[at]][position] = listed[at + 1]
    return cases
