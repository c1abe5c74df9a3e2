"""An XML file as a tree, as far as it is well-formed. JUnit has a faster parser of its own."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from bot.formats.xml_repair import repaired
from bot.model.limits import LimitError, Limits, check_count

_PROLOG = re.compile(r"\s*(?:<\?[^>]*>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[[^\]]*\])?\s*>)", re.DOTALL)
_ROOT = re.compile(r"\s*<(?:[\w.-]{1,60}:)?([\w.-]{1,60})")
_ENDS_EARLY = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}


class Tree(NamedTuple):
    root: Element
    # Why the rest of the file could not be read.
    problem: str | None


def root_of(head: str) -> str:
    """The name of the first element, or "" for what is not XML."""
    position = 0
    while skipped := _PROLOG.match(head, position):
        position = skipped.end()
    return found[1] if (found := _ROOT.match(head, position)) else ""


def check_xml_items(data: bytes, limits: Limits) -> None:
    if len(data) > limits.file_items:
        attributes = data.count(b"=") - 2 * data.count(b"==")
        check_count(data.count(b"<") + attributes, "tags and attributes", limits)


def syntax_problem(error: expat.ExpatError) -> str:
    if error.code in _ENDS_EARLY:
        return f"the XML is cut off: it ends early, at line {error.lineno}"
    return f"the XML is broken at line {error.lineno}: {expat.ErrorString(error.code)}"


def refuse_entities(name: str, system: str | None, public: str | None, declares: bool) -> None:
    if declares:
        raise LimitError("not read: its DOCTYPE declares entities, which are not expanded")


def too_deep(most: int) -> LimitError:
    return LimitError(f"not read: its elements are nested more than {most} deep")


def read_tree(data: bytes, limits: Limits) -> Tree:
    check_xml_items(data, limits)
    if not (tree := _parse(data, limits.xml_depth)).problem:
        return tree
    del tree
    return _parse(repaired(data), limits.xml_depth)


def _parse(data: bytes, max_depth: int) -> Tree:
    builder, parser = TreeBuilder(), expat.ParserCreate("utf-8")
    parser.buffer_text = True
    top, depth, problem = builder.start("", {}), 0, None

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > max_depth:
            raise too_deep(max_depth)
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse_entities
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        problem = syntax_problem(error)
    return Tree(top[0] if len(top) else top, problem)
