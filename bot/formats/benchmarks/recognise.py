"""Chooses the readers for a file."""

import re
from typing import TYPE_CHECKING, Any

from bot.formats.benchmarks import (
    bencher,
    boo_csv,
    boo_log,
    cargo,
    criterion_text,
    custom_json,
    custom_table,
    go,
    google_benchmark,
    hipblaslt,
    hyperfine,
    inductor,
    jmh,
    json_text,
    logs,
    pytest_benchmark,
    pytorch_v3,
    tables,
)
from bot.formats.benchmarks.criterion_json import Folders
from bot.formats.benchmarks.file_measurements import UNKNOWN, FileMeasurements
from bot.formats.versions import read_versions
from bot.model.limits import check_items
from bot.model.text import decode, wide_encoding

if TYPE_CHECKING:
    from bot.config.schema import CsvTable

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
# Source code and documents quote the output of benchmarks without being it.
_QUOTING = re.compile(
    r"\.(md|rst|adoc|html?|svg|ipynb|py|go|rs|[ch]|[ch]pp|cc|cu|java|[jt]s|sh|ya?ml|toml|diff|patch)"
)
_BINARY = re.compile(rb"\x7fELF|\x89PNG|\xff\xd8\xff|GIF8|%PDF|PAR1|PK\x03|\x93NUMPY|!<arch>")
_HEAD_BYTES = 65_536
_SMALL_BYTES = 1_000_000
_LOG_READERS = (
    (boo_log.SIGNS, boo_log.read),
    (hipblaslt.SIGNS, hipblaslt.read),
    (go.SIGNS, go.read),
    (criterion_text.SIGNS, criterion_text.read),
    (cargo.SIGNS, cargo.read),
)


def read_file(
    data: bytes, table: "CsvTable | None", criterion: Folders, results: FileMeasurements
) -> None:
    suffix = results.path.suffix.lower()
    if wide_encoding(data):
        data = decode(data).encode()
    head = decode(data[:_HEAD_BYTES])
    if len(data) <= _HEAD_BYTES and not head.strip("\0 \t\r\n"):
        if suffix in _JSON_SUFFIXES + _TABLE_SUFFIXES:
            results.format = "empty"
            results.gap("the file is empty")
        else:
            results.note("the file is empty")
        return
    if _BINARY.match(data):
        results.note(UNKNOWN)
        return
    broken = None
    if suffix in _JSON_SUFFIXES or json_text.START.match(head):
        try:
            broken = _read_json(data, head, criterion, results)
        except RecursionError:
            results.gap("the JSON is nested too deeply")
    if results.is_untouched() and not _QUOTING.fullmatch(suffix):
        _read_text(data, head, table, results)
    if not results.is_untouched():
        return
    if broken and (suffix in _JSON_SUFFIXES or broken.is_ours):
        (results.gap if broken.is_ours or broken.is_too_short else results.note)(str(broken))
    elif suffix in _TABLE_SUFFIXES and len(head.splitlines()) == 1 and head[-1] not in "\r\n":
        results.gap("line 1: the file is cut off in its first line")
    elif suffix in _TABLE_SUFFIXES:
        custom_table.explain_mismatch(head, table, results)
    else:
        results.note(UNKNOWN)


def _read_json(
    data: bytes, head: str, criterion: Folders, results: FileMeasurements
) -> json_text.BrokenJsonError | None:
    if len(data) > _SMALL_BYTES and not json_text.looks_like_ours(head):
        return None
    check_items(data, (b",", b"[", b"{", b":", b"\n"), "JSON values", results.limits)
    try:
        documents = json_text.parse(decode(data))
    except json_text.BrokenJsonError as error:
        if error.is_ours and json_text.START.match(head):
            results.gap(str(error))
        return error
    records = json_text.records_in(documents)
    if not records and "bench" in results.file.lower():
        results.gap("the file holds no benchmarks")
    elif any(map(pytorch_v3.is_record, records)):
        pytorch_v3.read(records, results)
    elif any(map(jmh.is_record, records)):
        jmh.read(records, results)
    elif any(map(custom_json.is_record, records)):
        custom_json.read(records, results)
    elif any(map(go.is_event, records)):
        go.read_events(records, results)
    else:
        for document in documents:
            if isinstance(document, dict):
                _read_object(document, criterion, results)
    if results.is_untouched():
        results.note(UNKNOWN)
    return None


def _read_object(document: dict[str, Any], criterion: Folders, results: FileMeasurements) -> None:
    if pytest_benchmark.is_document(document):
        pytest_benchmark.read(document, results)
    elif google_benchmark.is_document(document):
        google_benchmark.read(document, results)
    elif hyperfine.is_document(document):
        hyperfine.read(document, results)
    elif not criterion.take(document, results) and bencher.is_document(document):
        bencher.read(document, results)


def _read_text(data: bytes, head: str, table: "CsvTable | None", results: FileMeasurements) -> None:
    for header in tables.headers(head):
        if table and custom_table.is_header(header.columns, table):
            custom_table.read(tables.Table(data, header, results, table.decimal), table)
        elif boo_csv.is_header(header.columns):
            boo_csv.read(tables.Table(data, header, results))
        elif inductor.is_header(header.columns):
            inductor.read(tables.Table(data, header, results))
        else:
            continue
        return
    data = logs.without_colour(data)
    # One log may hold the output of several tools.
    for signs, read in _LOG_READERS:
        if any(sign.search(data) for sign in signs):
            check_items(data, logs.LINE_ENDS, "lines", results.limits)
            read(logs.lines(data), results)
    if results.is_untouched() and len(data) <= _SMALL_BYTES:
        is_named = bool(re.fullmatch(r"versions?|.*freeze.*", results.stem.lower()))
        results.versions = read_versions(logs.text(data), allow_other_lines=is_named)
