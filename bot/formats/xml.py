"""XML as a tree, as far as it is well-formed, and mending what test runners write wrongly."""

import codecs
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from bot.model.limits import MIB, LimitError, Limits, check_count
from bot.model.text import colour_codes, decode

_PROLOG = rb"\xef\xbb\xbf|\s+|<\?[^>]*>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[[^\]]*\])?\s*>"
_ROOT = re.compile(rb"(?:%b)*+<(?:[\w.-]{1,60}:)?([\w.-]{1,60})" % _PROLOG, re.DOTALL)
_PROLOG_BYTES = 8192
_ENDS_EARLY = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}
_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding=["']([\w.-]{1,40})["']""")
_DECLARATION = re.compile(r"\A<\?xml[^>]{0,200}\?>")
_COLOUR = re.compile(colour_codes("&#0*27;", "&#[xX]0*1[bB];"))
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]+")
# The references that are plainly legal, and so need no closer look.
_LEGAL = (
    r"amp|lt|gt|quot|apos|#0{0,4}(?:9|10|13|3[2-9]|[4-9]\d|[1-9]\d{2,3}|[1-4]\d{4}|[1-9]\d{5})"
    r"|#x0{0,3}(?i:[9ad]|[2-9a-f][\da-f]|[1-9a-f][\da-f]{2}|[1-9a-c][\da-f]{3}|[1-9a-f][\da-f]{4})"
)
_REFERENCE = re.compile(rf"&(?!(?a:{_LEGAL});)" r"(?:#(\d{1,10});|#x([0-9a-fA-F]{1,8});)?")
_CDATA = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
_PIECE_BYTES = MIB
# The parser keeps each name that it has met.
_MOST_NAMES = 10_000
_ITEMS = "tags and attributes"
_DIGESTED_DEPTH = 3

# Given an element and its parent's tag, it gives what to keep instead, or None to keep the element.
Digest = Callable[[str, Element], list[Any] | None]


class Tree(NamedTuple):
    root: Element
    # Why the rest of the file could not be read.
    problem: str | None
    # By their parent's tag, what stands for the elements that were not kept.
    digests: Mapping[str, list[Any]]


def root_of(data: bytes) -> str:
    """Gives the name of the first element, or "" for what is not XML."""
    return found[1].decode() if (found := _ROOT.match(data, 0, _PROLOG_BYTES)) else ""


def check_xml_items(data: bytes, limits: Limits) -> None:
    """Refuses too many tags, or one with too many attributes, before the parser holds them."""
    if len(data) > limits.file_items:
        step = max(limits.file_items // 4, 1)
        inside = (at for at in range(0, len(data), step) if data.find(b"<", at, at + step) < 0)
        attributes = sum(
            data.count(b"=", at, at + step) - 2 * data.count(b"==", at, at + step) for at in inside
        )
        check_count(data.count(b"<") + attributes, _ITEMS, limits)


def syntax_problem(error: expat.ExpatError) -> str:
    if error.code in _ENDS_EARLY:
        return f"the XML is cut off: it ends early, at line {error.lineno}"
    return f"the XML is broken at line {error.lineno}: {expat.ErrorString(error.code)}"


def _refuse_entities(name: str, system: str | None, public: str | None, declares: bool) -> None:
    if declares:
        raise LimitError("not read: its DOCTYPE declares entities, which are not expanded")


def too_deep(most: int) -> LimitError:
    return LimitError(f"not read: its elements are nested more than {most} deep", "xml_depth")


def new_parser() -> expat.XMLParserType:
    parser = expat.ParserCreate("utf-8")
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse_entities
    return parser


def pieces_parsed(parser: expat.XMLParserType, data: bytes) -> Iterator[None]:
    """Parses the data, and pauses after each piece but the last."""
    for at in range(0, len(data) or 1, _PIECE_BYTES):
        is_last = at + _PIECE_BYTES >= len(data)
        parser.Parse(memoryview(data)[at : at + _PIECE_BYTES], is_last)
        if len(parser.intern or ()) > _MOST_NAMES:
            raise LimitError(
                f"not read: its tags and attributes have over {_MOST_NAMES:,} different names"
            )
        if not is_last:
            yield


def read_tree(data: bytes, limits: Limits, digest: Digest | None = None) -> Tree:
    """Gives the tree. With `digest`, what it gives stands for each grandchild of the root."""
    check_xml_items(data, limits)
    if not (tree := _parse(data, limits, digest)).problem:
        return tree
    del tree
    return _parse(repaired(data, limits), limits, digest)


def _parse(data: bytes, limits: Limits, digest: Digest | None) -> Tree:
    builder, parser = TreeBuilder(), new_parser()
    around, problem = [builder.start("", {})], None
    digests: defaultdict[str, list[Any]] = defaultdict(list)
    held = held_before = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal held, held_before
        if len(around) > limits.xml_depth:
            raise too_deep(limits.xml_depth)
        if len(around) == _DIGESTED_DEPTH:
            held_before = held
        if (held := held + 1 + len(attributes)) > limits.file_items:
            check_count(held, _ITEMS, limits)
        around.append(builder.start(tag.rpartition(":")[2], attributes))

    def end(tag: str) -> None:
        nonlocal held
        element = builder.end(around.pop().tag)
        if (
            digest
            and len(around) == _DIGESTED_DEPTH
            and (found := digest(around[-1].tag, element)) is not None
        ):
            digests[around[-1].tag] += found
            del around[-1][-1]
            held = held_before + len(found)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    try:
        list(pieces_parsed(parser, data))
    except expat.ExpatError as error:
        problem = syntax_problem(error)
    top = around[0]
    return Tree(top[0] if len(top) else top, problem, digests)


def repaired(data: bytes, limits: Limits) -> bytes:
    """Gives UTF-8 without illegal characters. It never closes a tag, so a cut-off file stays so."""
    left = limits.file_items + 1

    def mend(pattern: re.Pattern[str], by: str | Callable[[re.Match[str]], str], text: str) -> str:
        nonlocal left
        text, made = pattern.subn(by, text, count=left)
        if (left := left - made) <= 0:
            check_count(limits.file_items + 1, "colour codes and illegal characters", limits)
        return text

    text = mend(_ILLEGAL, "", mend(_COLOUR, "", decode(data, _declared_encoding(data))))
    body = text.lstrip()
    lines_before = "\n" * text.count("\n", 0, len(text) - len(body))
    parts = _CDATA.split(lines_before + _DECLARATION.sub("", body))
    parts[::2] = [mend(_REFERENCE, _legal_reference, part) for part in parts[::2]]
    return "".join(parts).encode()


def _declared_encoding(data: bytes) -> str:
    declared = _DECLARED.match(data)
    try:
        name = codecs.lookup(declared[1].decode()).name if declared else "utf-8"
        usable = not name.startswith(("utf", "ascii")) and b"<a>".decode(name, "replace") == "<a>"
    except (LookupError, ValueError):
        usable = False
    return name if usable else "cp1252"


def _legal_reference(found: re.Match[str]) -> str:
    decimal, hexadecimal = found.groups()
    if not (decimal or hexadecimal):
        return "&amp;"
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return "" if code > 0x10FFFF or _ILLEGAL.match(chr(code)) else found[0]
