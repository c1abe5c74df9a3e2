"""What to say of a file that no reader took."""

from bot.formats.benchmarks import custom_table
from bot.formats.file_results import UNKNOWN, FileResults
from bot.formats.json_text import BrokenJsonError
from bot.formats.source import JSON_SUFFIXES, TABLE_SUFFIXES, Source


def explain(source: Source, results: FileResults) -> None:
    json = source.json if source.is_small_json else None
    if source.is_empty and source.suffix in (*JSON_SUFFIXES, *TABLE_SUFFIXES, ".tap"):
        results.format = "empty"
        results.gap("the file is empty")
    elif source.is_empty:
        results.note("the file is empty")
    elif isinstance(json, BrokenJsonError) and source.suffix in JSON_SUFFIXES:
        (results.gap if json.is_too_short else results.note)(str(json))
    elif isinstance(json, list) and not source.records and "bench" in source.name.lower():
        results.gap("the file holds no benchmarks")
    elif source.suffix not in TABLE_SUFFIXES or not source.is_plain_text:
        results.note(UNKNOWN)
    elif len(source.head.splitlines()) == 1 and source.head[-1] not in "\r\n":
        results.gap("line 1: the file is cut off in its first line")
    else:
        custom_table.explain_mismatch(source, results)
