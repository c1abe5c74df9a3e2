"""Searching, filtering and paging a table, as the URL asks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl
from flask import abort

from handlers.dashboard.visit import Json

Query = Mapping[str, str]

_USUAL_SIZE, _LARGEST_SIZE = 50, 500
_MOST_WORDS = 8
_MOST_CHOICES = 300


@dataclass(frozen=True)
class Page:
    # The page's rows, as positions in the table.
    positions: list[int]
    # The counts and choices that go with them.
    about: Json


def paged(
    table: pl.LazyFrame,
    query: Query,
    *,
    search: Sequence[str],
    filters: Sequence[str] = (),
    rank: pl.Expr | None = None,
    also: pl.Expr | None = None,
) -> Page:
    """Reads only the columns that decide. Rows of one `rank` keep the table's order.

    `filters` are columns that the query's parameters of the same names must equal.
    """
    words = query.get("q", "").lower().replace("::", " ").split()[:_MOST_WORDS]
    rows = table.select(
        *dict.fromkeys([*filters, *(search if words else ())]),
        position=pl.int_range(pl.len()),
        rank=pl.lit(0) if rank is None else rank,
        also=pl.lit(True) if also is None else also,
    ).collect()
    by_column = [_holding(rows[column], words) for column in search if words]
    chosen = [pl.any_horizontal(by_word) for by_word in zip(*by_column, strict=True)]
    chosen += [pl.col(name).cast(pl.String) == query[name] for name in filters if query.get(name)]
    found = rows.lazy().filter("also", *chosen).select("rank", "position").collect()
    size = min(_number(query, "per_page", _USUAL_SIZE), _LARGEST_SIZE)
    page, pages = _number(query, "page", 1), max(math.ceil(found.height / size), 1)
    shown = found.sort("rank", maintain_order=True).slice((page - 1) * size, size)
    about = {"total": found.height, "unfiltered": rows.height, "page": page, "pages": pages}
    choices = {name: _choices(rows[name]) for name in filters}
    return Page(shown["position"].to_list(), {**about, "per_page": size, "choices": choices})


def paged_list(
    items: Sequence[Json], query: Query, *, search: Sequence[str], filters: Sequence[str] = ()
) -> Json:
    schema = dict.fromkeys([*search, *filters], pl.String)
    table = pl.DataFrame({name: [item[name] for item in items] for name in schema}, schema)
    page = paged(table.lazy(), query, search=search, filters=filters)
    return {**page.about, "rows": [items[position] for position in page.positions]}


def rows_at(table: pl.LazyFrame, positions: list[int]) -> pl.DataFrame:
    rows = table.with_row_index("position").filter(pl.col("position").is_in(positions)).collect()
    order = pl.DataFrame({"position": positions}, {"position": rows["position"].dtype})
    return order.join(rows, "position", maintain_order="left")


def _holding(column: pl.Series, words: Sequence[str]) -> list[pl.Series]:
    """For each word, which rows hold it. A file's or a class's many rows are searched once."""
    texts = column.rle().struct.field("value").cast(pl.String).fill_null("").str.to_lowercase()
    runs = column.rle_id()
    return [texts.str.contains(word, literal=True).gather(runs) for word in words]


def _choices(column: pl.Series) -> dict[str, int]:
    """The commonest first."""
    counts = column.alias("value").drop_nulls().value_counts().cast({"value": pl.String})
    counts = counts.filter(pl.col("value") != "").sort("count", "value", descending=[True, False])
    return dict(counts.head(_MOST_CHOICES).iter_rows())


def _number(query: Query, name: str, default: int) -> int:
    text = query.get(name) or str(default)
    if not (text.isdecimal() and len(text) < 7 and int(text) > 0):
        abort(400, f"{name} must be a whole number from 1 to 999999.")
    return int(text)
