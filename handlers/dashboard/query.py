"""What a page's address asks for: a search, filters, a page of rows and a period."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import reduce
from operator import or_

import polars as pl
from flask import abort

from bot.model.masked_data import is_shown_as, masked_rows
from bot.model.masking import is_meant, mask_name
from handlers.dashboard.visit import Json

Query = Mapping[str, str]
# What a search for a benchmark looks at.
SERIES_NAMES = ("name", "case", "variant", "metric")

_USUAL_SIZE, _LARGEST_SIZE = 50, 500
_MOST_WORDS = 8
_MOST_CHOICES = 300
_MOST_DAYS = 36_500
_BREAK = r"\r\n?|\n"


def paged(
    table: pl.DataFrame,
    query: Query,
    *,
    search: Sequence[str],
    filters: Sequence[str] = (),
    rank: pl.Expr | None = None,
    also: pl.Expr | None = None,
    size: int = _USUAL_SIZE,
) -> tuple[pl.DataFrame, Json]:
    """Gives one page's rows, and the counts and choices that go with them.

    `filters` are columns that the query's parameters of the same names must equal. Rows of one
    `rank` keep the table's order.
    """
    tests = {n: is_chosen(n, query[n]) for n in filters if query.get(n)}
    rows = searched(table.with_row_index("position"), query, search)
    rows = rows.filter(pl.lit(True) if also is None else also)
    found, combinations = pl.collect_all(
        [
            rows.filter(pl.lit(True), *tests.values()).select(
                "position", rank=pl.lit(0) if rank is None else rank
            ),
            rows.group_by(filters).len() if filters else pl.LazyFrame(),
        ]
    )

    def choices(name: str) -> dict[str, int]:
        """Gives each value with the number of rows that choosing it would leave."""
        others = (test for other, test in tests.items() if other != name)
        left = combinations.filter(pl.lit(True), *others)
        return commonest(left.group_by(value=name).agg(pl.col("len").sum()))

    size = min(whole_number(query, "per_page", size), _LARGEST_SIZE)
    page = whole_number(query, "page", 1)
    shown = found.sort("rank", maintain_order=True).slice((page - 1) * size, size)
    return table[shown["position"]], {
        "total": found.height,
        "unfiltered": table.height,
        "page": page,
        "pages": max(math.ceil(found.height / size), 1),
        "per_page": size,
        "choices": {name: choices(name) for name in filters},
    }


def paged_list(
    items: Sequence[Json], query: Query, *, search: Sequence[str], filters: Sequence[str] = ()
) -> Json:
    schema = dict.fromkeys([*search, *filters], pl.String)
    table = pl.DataFrame({name: [item[name] for item in items] for name in schema}, schema)
    # A search of the true names would spell out what masking hides.
    table = masked_rows(table) if query.get("q") else table
    rows, about = paged(table.with_row_index("item"), query, search=search, filters=filters)
    return {**about, "rows": [items[index] for index in rows["item"]]}


def is_chosen(column: str, value: str) -> pl.Expr:
    """Tells whether a row has a filter's value. A form sends each line break as CR LF."""
    if not re.search(_BREAK, value):
        return is_shown_as(column, value)
    own = pl.col(column).cast(pl.String).str.replace_all(_BREAK, "\n")
    return own == re.sub(_BREAK, "\n", value)


def chosen(options: Collection[str], query: Query, name: str) -> str:
    """Gives the option that the query names, or else the first."""
    asked = query.get(name) or next(iter(options))
    if (option := next((each for each in options if is_meant(each, asked)), None)) is None:
        abort(400, f"{name} must be one of: {', '.join(map(mask_name, options))}.")
    return option


def searched(rows: pl.DataFrame, query: Query, columns: Sequence[str]) -> pl.LazyFrame:
    """Gives the rows that hold every word of the query.

    Only the last column tells rows apart. The others repeat, so a run of rows is searched once.
    """
    words = query.get("q", "").lower().replace("::", " ").split()[:_MOST_WORDS]
    if not (words and columns and rows.height):
        return rows.lazy()

    def bit_for_each_word(column: str) -> pl.Expr:
        texts = pl.col(column).rle().struct.field("value").cast(pl.String).str.to_lowercase()
        each = (
            texts.str.contains(w, literal=True).cast(pl.UInt8) * 2**n for n, w in enumerate(words)
        )
        return pl.sum_horizontal(each).gather(pl.col(column).rle_id()).alias(f"in {column}")

    *places, name = columns
    held = reduce(or_, rows.select(map(bit_for_each_word, places)).get_columns())
    lowered = (
        rows.with_columns(held=held).lazy().with_columns(lower=pl.col(name).str.to_lowercase())
    )
    return lowered.filter(
        ((pl.col("held") & 2**n) != 0) | pl.col("lower").str.contains(word, literal=True)
        for n, word in enumerate(words)
    )


def commonest(counts: pl.DataFrame) -> dict[str, int]:
    """Gives the commonest values with their counts, from the columns `value` and `len`."""
    counts = counts.cast({"value": pl.String}).filter(pl.col("value") != "")
    return dict(counts.sort("len", "value", descending=[True, False]).head(_MOST_CHOICES).rows())


def whole_number(query: Query, name: str, default: int) -> int:
    text = query.get(name) or str(default)
    if not (text.isdecimal() and len(text) < 7 and int(text) > 0):
        abort(400, f"{name} must be a whole number from 1 to 999999.")
    return int(text)


@dataclass(frozen=True)
class Period:
    """Both days are part of it. None leaves that end open."""

    first: date | None = None
    last: date | None = None

    def __contains__(self, moment: datetime) -> bool:
        return (self.first or date.min) <= moment.astimezone(UTC).date() <= (self.last or date.max)

    def json(self) -> Json:
        return {"from": self.first and str(self.first), "to": self.last and str(self.last)}


def period_of(query: Query, now: datetime) -> Period:
    first, last = _day(query, "from"), _day(query, "to")
    if query.get("days") and not first:
        end = last or now.date()
        days = min(whole_number(query, "days", 1), _MOST_DAYS, end.toordinal())
        first = end - timedelta(days - 1)
    if first and last and first > last:
        abort(400, "from must not be after to.")
    return Period(first, last)


def _day(query: Query, name: str) -> date | None:
    try:
        return date.fromisoformat(query[name]) if query.get(name) else None
    except ValueError:
        abort(400, f"{name} must be a date, such as 2025-01-31.")
