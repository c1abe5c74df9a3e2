"""An entry in the table of formats, and the usual ways to make one."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from bot.formats.fields import Json, mapping
from bot.formats.file_results import FileResults
from bot.formats.logs import Lines
from bot.formats.source import SMALL_BYTES, Source
from bot.formats.tables import Table
from bot.formats.xml import read_tree


@dataclass(frozen=True)
class Format:
    name: str
    # Raise it when the reader changes what it gives, so that stored artifacts are read again.
    version: int
    # It must hold for a file that is cut off too, or that file is passed over in silence.
    sign: Callable[[Source], bool]
    read: Callable[[Source, FileResults], None]
    # One log may hold the output of several tools, so later formats are tried too.
    shares_files: bool = False
    # For a format that spans files: it is given all of an artifact's, once they are read.
    join: Callable[[list[FileResults]], None] | None = None


def json_sign(keys: str, fits: Callable[[Source], bool]) -> Callable[[Source], bool]:
    """Gives a sign that tells whole JSON by its shape, and broken or large JSON by `keys`."""
    pattern = re.compile(keys)

    def sign(source: Source) -> bool:
        if not source.may_be_json:
            return False
        if len(source.data) > SMALL_BYTES and not pattern.search(source.head):
            return False
        return fits(source) if isinstance(source.json, list) else bool(pattern.search(source.text))

    return sign


def json_records(
    name: str,
    version: int,
    keys: str,
    is_record: Callable[[Json], bool],
    read: Callable[[list[Any], FileResults], None],
) -> Format:
    """Gives a format of records in a list, or one to a line."""
    sign = json_sign(keys, lambda source: any(map(is_record, map(mapping, source.records))))
    return Format(name, version, sign, lambda source, results: read(source.records, results))


def json_object(
    name: str,
    version: int,
    keys: str,
    is_document: Callable[[Json], bool],
    read: Callable[[Json, FileResults], None],
    join: Callable[[list[FileResults]], None] | None = None,
) -> Format:
    """Gives a format of one object, or of several runs' objects one after another."""

    def documents(source: Source) -> list[Json]:
        return list(filter(is_document, (Json(d) for d in source.documents if isinstance(d, dict))))

    def read_all(source: Source, results: FileResults) -> None:
        for document in documents(source):
            read(document, results)

    sign = json_sign(keys, lambda source: bool(documents(source)))
    return Format(name, version, sign, read_all, join=join)


def xml_sign(roots: Sequence[str], unless: str | None = None) -> Callable[[Source], bool]:
    """Gives a sign for XML. The pattern `unless` tells another kind of file with its root."""

    def sign(source: Source) -> bool:
        return source.xml_root in roots and not (unless and re.search(unless, source.head))

    return sign


def xml_file(
    name: str,
    version: int,
    roots: Sequence[str],
    read: Callable[[Element, FileResults], None],
    unless: str | None = None,
) -> Format:
    def read_root(source: Source, results: FileResults) -> None:
        tree = read_tree(source.data, source.limits)
        if tree.problem:
            results.gap(tree.problem)
        read(tree.root, results)

    return Format(name, version, xml_sign(roots, unless), read_root)


def csv_table(
    name: str, version: int, is_header: Callable[[list[str]], bool], read: Callable[[Table], None]
) -> Format:
    def sign(source: Source) -> bool:
        return any(is_header(header.columns) for header in source.headers)

    def read_table(source: Source, results: FileResults) -> None:
        header = next(header for header in source.headers if is_header(header.columns))
        read(Table(source.data, header, results))

    return Format(name, version, sign, read_table)


def log_text(
    name: str, version: int, signs: Sequence[Any], read: Callable[[Lines, FileResults], None]
) -> Format:
    """Gives a format of printed lines. `signs` are patterns over bytes, and one is enough."""
    return Format(
        name,
        version,
        lambda source: any(sign.search(source.log) for sign in signs),
        lambda source, results: read(source.lines(), results),
        shares_files=True,
    )
