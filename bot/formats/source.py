"""One file in each shape that a reader may want. A shape is made once, when first asked for."""

import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from bot.formats import logs, tables
from bot.formats.fields import JSON_START, BrokenJsonError, parse_json, records_of
from bot.formats.xml import root_of
from bot.model.caching import cached_property
from bot.model.limits import Limits, check_items
from bot.model.text import as_utf8, decode

if TYPE_CHECKING:
    from bot.config.schema import CsvTable

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
XML_SUFFIXES = (".xml", ".trx")
TABLE_SUFFIXES = (".csv", ".tsv")
# A larger file is parsed only if its head shows what it is.
SMALL_BYTES = 1_000_000
_HEAD_BYTES = 65_536
_STARTS_AS_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,200}<(?:\?xml|testsuite|!--|!DOCTYPE)")
_BINARY = re.compile(rb"\x7fELF|\x89PNG|\xff\xd8\xff|GIF8|%PDF|PAR1|PK\x03|\x93NUMPY|!<arch>")
# Source code and documents quote the output of benchmarks without being it.
_QUOTING = re.compile(
    r"\.(md|rst|adoc|html?|svg|ipynb|py|go|rs|[ch]|[ch]pp|cc|cu|java|[jt]s|sh|ya?ml|toml|diff|patch)"
)


@dataclass(frozen=True, slots=True)
class File:
    """`name` is a relative path with forward slashes. `data` is already out of any archive."""

    name: str
    data: bytes


class Source:
    def __init__(self, file: File, limits: Limits, table: "CsvTable | None" = None) -> None:
        self.name, self.data = file.name, as_utf8(file.data)
        self.limits, self.table = limits, table
        self.suffix = posixpath.splitext(file.name)[1].lower()
        self.xml_root = root_of(self.data)
        self.is_xml = self.suffix in XML_SUFFIXES or bool(_STARTS_AS_XML.match(self.data))

    @cached_property
    def head(self) -> str:
        return decode(self.data[:_HEAD_BYTES])

    @cached_property
    def text(self) -> str:
        return decode(self.data)

    @property
    def is_empty(self) -> bool:
        return len(self.data) <= _HEAD_BYTES and not self.head.strip("\0 \t\r\n")

    @cached_property
    def may_be_json(self) -> bool:
        if self.is_xml or self.is_empty or _BINARY.match(self.data):
            return False
        return self.suffix in JSON_SUFFIXES or bool(JSON_START.match(self.head))

    @cached_property
    def json(self) -> list[Any] | BrokenJsonError:
        """Gives the documents that follow one another in the file, or why there are none."""
        check_items(self.data, b",[{", "JSON values", self.limits)
        check_items(self.data, b"\n", "lines", self.limits)
        # Twice as fast, but it takes only one document in UTF-8, and explains nothing.
        with suppress(ValueError):
            return [from_json(self.data, cache_strings="keys")]
        try:
            return parse_json(decode(self.data))
        except BrokenJsonError as error:
            return error

    @property
    def documents(self) -> list[Any]:
        if isinstance(self.json, BrokenJsonError):
            raise self.json
        return self.json

    @cached_property
    def records(self) -> list[Any]:
        """Gives the documents, with the items of a list in its place."""
        return records_of(self.documents)

    @property
    def is_small_json(self) -> bool:
        return self.may_be_json and len(self.data) <= SMALL_BYTES

    @cached_property
    def is_plain_text(self) -> bool:
        if self.is_xml or _BINARY.match(self.data) or _QUOTING.fullmatch(self.suffix):
            return False
        return not (self.is_small_json and isinstance(self.json, list))

    @cached_property
    def headers(self) -> list[tables.Header]:
        return list(tables.headers(self.head)) if self.is_plain_text else []

    @cached_property
    def log(self) -> bytes:
        """Gives the bytes without colour codes, or none unless the file is plain text."""
        return logs.without_colour(self.data) if self.is_plain_text else b""

    def lines(self) -> logs.Lines:
        check_items(self.log, logs.LINE_ENDS, "lines", self.limits)
        return logs.lines(self.log)
