"""Tables as programs write them and as spreadsheets save them again."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from bot.formats import logs
from bot.formats.fields import DECIMAL, NOT_FINITE, MalformedError, quoted, storable
from bot.formats.file_results import FileResults
from bot.model.caching import cached_property
from bot.model.limits import check_items

_LINES_ABOVE_HEADER = 30
_LINE_END = re.compile(r"\r\n|\r|\n")
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|(?=[{mark}]\d))"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}


class Header(NamedTuple):
    lines_above: int
    delimiter: str
    columns: list[str]
    # The columns as they are written.
    titles: list[str]
    first_row: list[str]


def column_name(cell: str) -> str:
    return "_".join(unicodedata.normalize("NFKC", cell).split()).lower()


def headers(head: str) -> Iterator[Header]:
    """Gives each way to read one of the first lines as a header."""
    first_lines = _LINE_END.split(head, _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
    for position, line in enumerate(first_lines):
        for delimiter in ",;\t":
            if delimiter in line:
                cells = _cells(line, delimiter)
                columns = [column_name(cell) for cell in cells]
                while columns and not columns[-1]:
                    columns.pop()
                below = (_cells(one, delimiter) for one in first_lines[position + 1 :])
                titles = [storable(cell) for cell in cells[: len(columns)]]
                yield Header(position, delimiter, columns, titles, next(filter(any, below), []))


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


class Table:
    def __init__(
        self, data: bytes, header: Header, results: FileResults, decimal: str | None = None
    ) -> None:
        self.results = results
        self.columns = header.columns
        self.titles = header.titles
        self.width = len(header.columns)
        results.group = results.stem
        self._header = header
        self._decimal = decimal
        self._numeric: list[int] = []
        marks = header.delimiter.encode() + logs.LINE_ENDS
        check_items(data, marks, "cells", results.limits)
        self._rows = list(self._parsed(logs.text(logs.without_colour(data))))

    def index(self, column: str) -> int | None:
        wanted = column_name(column)
        if self.columns.count(wanted) > 1:
            self.results.gap(f"line {self._header.lines_above + 1}: two columns are {column!r}")
        return self.columns.index(wanted) if wanted in self.columns else None

    def each(self, numeric: list[int], read: Callable[[list[str]], None]) -> None:
        """Reads each row. The `numeric` columns show which decimal mark the table uses."""
        self._numeric = numeric
        if len(self._rows) > 1 and self._is_total(self._rows[-1][1]):
            self.results.note(f"line {self._rows.pop()[0]} is a total and was left out")
        if not self._rows and not self.results.gaps:
            self.results.gap("the table has a header and no rows")
        for line, cells in self._rows:
            try:
                read(cells)
            except MalformedError as error:
                self.results.gap(f"line {line}: {error}")

    def check_width(self, cells: list[str]) -> None:
        counts = f"{len(cells)} cells for {self.width} columns"
        if len(cells) < self.width:
            raise MalformedError(f"the row is cut off or is not a row ({counts})")
        if any(cells[self.width :]):
            raise MalformedError(f"the row has {counts}")

    @cached_property
    def whole_rows(self) -> list[list[str]]:
        return [cells for _, cells in self._rows if len(cells) >= self.width]

    def figure(self, cells: list[str], index: int) -> float:
        if (value := self.number(cells[index])) is None:
            raise MalformedError(f"{self.titles[index]} is {quoted(cells[index])}, not a number")
        return value

    def number(self, cell: str) -> float | None:
        """Gives the cell's number, which may be NaN or infinite, or None for text."""
        if self._is_plain and DECIMAL.fullmatch(cell):
            return float(cell)
        if NOT_FINITE.fullmatch(cell):
            return math.nan
        readings = _readings(cell)
        if not readings:
            return None
        if self._decimal:
            if self._decimal not in readings:
                raise MalformedError(f"{quoted(cell)} does not fit `decimal: {self._decimal!r}`")
            return readings[self._decimal]
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if len(self._marks) == 1:
            return readings[next(iter(self._marks))]
        if not self._marks and "." in cell and self._header.delimiter != ";":
            return readings["."]
        either = " or ".join(f"{value:g}" for value in sorted(readings.values()))
        fix = "set `decimal` under `csv:`, or save the table with commas between plain numbers"
        raise MalformedError(f"{quoted(cell)} could be {either}; {fix}")

    @cached_property
    def _is_plain(self) -> bool:
        """Tells whether a point can only be a decimal point."""
        if self._decimal or self._header.delimiter == ";":
            return self._decimal == "."
        return not any("," in cells[index] for cells in self.whole_rows for index in self._numeric)

    @cached_property
    def _marks(self) -> set[str]:
        """Gives the decimal marks of the numbers that can be read only one way."""
        marks: set[str] = set()
        for _, cells in self._rows:
            for index in self._numeric:
                if index < len(cells) and len(readings := _readings(cells[index])) == 1:
                    marks.update(readings)
        return marks

    def _parsed(self, text: str) -> Iterator[tuple[int, list[str]]]:
        # StringIO would take four bytes a character.
        stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
        above = self._header.lines_above + 1
        for _ in range(above):
            stream.readline()
        reader = csv.reader(
            stream, delimiter=self._header.delimiter, skipinitialspace=True, strict=True
        )
        while True:
            line = above + reader.line_num + 1
            try:
                cells = list(map(str.strip, next(reader)))
            except StopIteration:
                return
            except csv.Error as error:
                is_cut = "end of data" in str(error)
                cause = "the file is cut off inside a quoted cell" if is_cut else str(error)
                self.results.gap(f"line {line}: {cause}")
                continue
            if any(cells) and cells != ["```"] and not self._repeats_header(cells):
                yield line, cells

    def _repeats_header(self, cells: list[str]) -> bool:
        """Tells whether the row is a header again, as where shards' tables were joined."""
        return cells[0].lower().replace(" ", "_") == self.columns[0] and self.columns == [
            column_name(cell) for cell in cells[: self.width]
        ]

    def _is_total(self, cells: list[str]) -> bool:
        # A benchmark may be named 'total', so it also takes an empty cell or a true sum.
        if not _TOTAL.fullmatch(cells[0]):
            return False
        for index in self._numeric:
            column = [_readings(row[index]) for _, row in self._rows if index < len(row)]
            for mark in ".,":
                values = [cell[mark] for cell in column if mark in cell]
                if len(values) > 2 and math.isclose(sum(values[:-1]), values[-1], rel_tol=1e-6):
                    return True
        return not all(cells[: self.width])


def _readings(cell: str) -> dict[str, float]:
    """Gives the cell's value under each decimal mark that fits it."""
    plain = _SPACED_THOUSANDS.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    return {
        mark: float(plain.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, pattern in _WRITTEN_WITH.items()
        if pattern.fullmatch(plain)
    }
