"""Benchmarks in a project's own JSON or table."""

import re
from typing import Any

from bot.formats.fields import Json, MalformedError, quoted, text
from bot.formats.file_results import UNKNOWN, FileResults
from bot.formats.format import Format, json_records
from bot.formats.source import Source
from bot.formats.tables import Header, Table, column_name
from bot.model.benchmarks import Measurement
from bot.model.units import SPREAD_WORDS, convert, dimension, direction, words_of

_KEYS = r'(?s)\A(?=.*"name"\s*:)(?=.*"unit"\s*:)(?=.*"value"\s*:)'
_FAILURE = re.compile(
    r"|[-–?]+|n[./]?a\.?|null|none|oom|#[\w/]+[!?]?|(fail|err|crash|time ?out|timed out).*", re.I
)
_SKIPPED = re.compile(r"skip(ped)?|untimed", re.IGNORECASE)
_WITH_UNIT = re.compile(r"([-+\d][-+\d., eE]{0,40}?) ?([A-Za-zµμ%×][\w/]{0,20})")
_SPREAD = re.compile(rf"\b(?:{SPREAD_WORDS})\b")
_MAY_BE_A_SPREAD = re.compile(SPREAD_WORDS.replace(" ", r"[\W_]*"))
_CENTRE = re.compile(r"\b(?:mean|avg|average)\b")
# A spreadsheet or a data frame turns a batch of 8 into 8.0.
_WHOLE = re.compile(r"(\d+)[.,]0")


def is_record(record: Json) -> bool:
    return "name" in record and "unit" in record and "value" in record


def _read_json(records: list[Any], results: FileResults) -> None:
    """Reads github-action-benchmark's custom JSON: a list of name, unit and value."""

    def read_one(record: Json) -> None:
        name, value = record.name("name"), record.number("value")
        if not isinstance(record.get("unit"), str):
            raise MalformedError("it has no unit")
        unit = text(record["unit"])
        results.add(Measurement(name, dimension(unit), value, unit, direction(unit)))

    results.each(records, read_one)
    _mark_spreads(results.rows)


def _mark_spreads(rows: list[Measurement]) -> None:
    """Marks a row such as "sort stddev" that stands beside a much larger "sort" or "sort mean".

    The name alone will not do, since "reduce_std" may be a kernel beside "reduce_mean".
    """
    if not _MAY_BE_A_SPREAD.search(" ".join(row.name for row in rows).lower()):
        return
    named = [(words_of(row.name), row) for row in rows]
    centres = {
        (*_CENTRE.sub("", words).split(), row.unit): row.value
        for words, row in named
        if not _SPREAD.search(words)
    }
    for words, row in named:
        centre = centres.get((*_SPREAD.sub("", words).split(), row.unit))
        if centre and _SPREAD.search(words) and (row.value or 0) < centre / 2:
            row.spread, row.better = True, None


def _header(source: Source) -> Header | None:
    if config := source.table:
        keys, values = set(map(column_name, config.key)), set(map(column_name, config.values))
        for header in source.headers:
            if keys.issubset(header.columns) and values.intersection(header.columns):
                return header
    return None


def explain_mismatch(source: Source, results: FileResults) -> None:
    """Says why no reader took a table. With only some configured columns, it is a gap."""
    if (config := source.table) is None:
        results.note(f"{UNKNOWN}; `csv:` in the config can describe it")
        return
    for header in source.headers:
        absent = [
            name
            for name in (*config.key, *config.values)
            if column_name(name) not in header.columns
        ]
        if not set(config.key) & set(absent) or set(config.values) - set(absent):
            results.gap(f"line {header.lines_above + 1}: {_no_columns(absent)}")
            return
    results.note(f"{UNKNOWN}, and it lacks the columns that `csv:` names")


def _read_table(source: Source, results: FileResults) -> None:
    """Reads any table, as `csv:` in the config describes it."""
    config, header = source.table, _header(source)
    assert config and header
    table = Table(source.data, header, results, config.decimal)
    keys = [(key, index) for key in config.key if (index := table.index(key)) is not None]
    values = {name: index for name in config.values if (index := table.index(name)) is not None}
    if absent := [name for name in config.values if name not in values]:
        results.gap(_no_columns(absent))
    if blank := _blank_key(table, keys):
        results.gap(f"the column {blank!r} is empty in every row, so `key` cannot tell them apart")
        return

    def read_row(cells: list[str]) -> None:
        table.check_width(cells)
        if not results.rows and all(
            cells[index].strip("()[]") == config.values[name].unit != ""
            for name, index in values.items()
        ):
            return
        parts = [(key, _whole(cells[index])) for key, index in keys]
        if not parts[0][1]:
            raise MalformedError(f"its {parts[0][0]} is empty")
        case = " ".join(f"{key}={part}" for key, part in parts[1:] if part)
        rows = []
        for metric, index in values.items():
            unit, better = config.values[metric].unit, config.values[metric].better
            row = Measurement(parts[0][1], metric, None, unit, case=case, group=results.stem)
            row.better = better or direction(unit, metric)
            _fill(row, cells[index], table)
            rows.append(row)
        for row in rows:
            results.add(row)

    table.each(list(values.values()), read_row)


def _blank_key(table: Table, keys: list[tuple[str, int]]) -> str | None:
    # A later key may be unused, as long as the others name each row.
    rows = table.whole_rows
    names = {tuple(cells[index] for _, index in keys) for cells in rows}
    needed = keys if len(names) < len(rows) else keys[:1]
    return next((key for key, at in needed if rows and not any(row[at] for row in rows)), None)


def _no_columns(names: list[str]) -> str:
    return f"the table has no column {' or '.join(map(repr, names))}, which `csv:` names"


def _whole(cell: str) -> str:
    return match[1] if (match := _WHOLE.fullmatch(cell)) else cell


def _fill(row: Measurement, cell: str, table: Table) -> None:
    row.value = table.number(cell)
    if row.value is not None:
        return
    if _SKIPPED.fullmatch(cell):
        row.status, row.detail = "untimed", cell
    elif _FAILURE.fullmatch(cell):
        row.status, row.detail = "failed", cell or "the cell is empty"
    else:
        match = _WITH_UNIT.fullmatch(cell)
        if match and (amount := table.number(match[1])) is not None:
            row.value = convert(amount, match[2], row.unit)
        if row.value is None:
            wanted = f"a number of {row.unit}" if row.unit else "a number"
            raise MalformedError(f"{row.metric} is {quoted(cell)}, not {wanted}")


JSON = json_records("custom JSON", 3, _KEYS, is_record, _read_json)
TABLE = Format("your own table", 2, lambda source: bool(_header(source)), _read_table)
