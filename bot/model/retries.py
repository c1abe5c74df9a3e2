"""One result for a test that was reported more than once.

Repeats are retries, or else different tests with one name. A retry's pass excuses a failure and
makes the test flaky, while another test's pass excuses nothing. A skip never hides a failure.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from bot.model.masked_data import shortened_column
from bot.model.tests import ever_failed, failing, hashes

_STATUS = pl.col("status")
_PASSED = _STATUS == "passed"
# The enum is in this order: failed, error, passed, xfailed, skipped.
_SEVERITY = _STATUS.to_physical().cast(pl.Int64)
_POSITION = pl.int_range(pl.len())
_MAX_JOINED = 32_000


def only_repeated(
    rows: pl.DataFrame, key: list[str], settle: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """Repeats are rare, so the rules only see the rows whose key's hash occurs twice.

    A column that `settle` drops may be missing from the result.
    """
    hashed = hashes(rows, key)
    ordered = hashed.sort()
    if (twice := ordered.filter(ordered == ordered.shift())).is_empty():
        return rows
    repeated = hashed.is_in(twice.implode())
    settled = settle(rows.with_row_index("_at").filter(repeated))
    # A settled row takes the place of the one that decided it, so that reports keep their order.
    settled = settled.sort("_at")
    stays = (~repeated).scatter(settled["_at"], True)
    places = stays.cum_sum()[settled["_at"]] - 1

    def rebuilt(column: pl.Series) -> pl.Series:
        kept, own = column.filter(stays), settled[column.name]
        return kept if kept[places].equals(own) else kept.scatter(places, own)

    # Two columns at a time, so that there is never a third copy of the table.
    with ThreadPoolExecutor(2) as pool:
        return pl.DataFrame(list(pool.map(rebuilt, (c for c in rows if c.name in settled))))


def in_order(rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Attempts within one report: the last decides."""
    recovered = _PASSED.filter(_PASSED | failing()).last()
    stays_failed = failing().any() & ~recovered
    rank = (
        pl.when(stays_failed)
        .then(_SEVERITY)
        .when(failing().any() & ~_PASSED)
        .then(1)
        .otherwise(-_POSITION)
    )
    return _settled(rows, key, rank.over(key))


def retried(rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Attempts in several reports, whose order is not known: any pass decides."""
    return _settled(rows, key, pl.when(_PASSED).then(-1).otherwise(_SEVERITY))


def worst(rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Namesakes, or one test in different jobs: any failure decides."""
    if "source" not in rows:
        return _settled(rows, key, _SEVERITY)
    own = pl.concat_str(pl.when(failing()).then(pl.lit("-")).otherwise(pl.lit("+")), "source")
    each = pl.col("namesakes").cast(pl.String).fill_null(own)
    # Failures are counted, so each is listed. Of the passes, it only matters in which reports.
    listed = each.filter(failing() | (_PASSED & each.is_first_distinct())).str.join("\n")
    namesakes = pl.when((pl.len() > 1) & failing().any()).then(listed)
    kept = pl.col("namesakes").first().cast(pl.String)
    settled = _settled(rows, key, _SEVERITY, namesakes=pl.coalesce(namesakes, kept))
    return settled.with_columns(pl.col("namesakes").cast(pl.Categorical))


def _settled(rows: pl.DataFrame, key: list[str], rank: pl.Expr, **own: pl.Expr) -> pl.DataFrame:
    """Keeps each key's lowest rank, with the messages and the link of all that went wrong."""
    red = pl.col("_red")
    went_wrong = red.any()

    def of_failures(column: str) -> pl.Expr:
        values = pl.col(column).filter(red)
        if column in ("message", "text"):
            values = values.drop_nulls().unique(maintain_order=True).str.join("\n")
        return pl.when(went_wrong).then(values.first()).otherwise(pl.col(column).first())

    merged = [name for name in ("kind", "message", "text", "job_url") if name in rows.columns]
    return (
        rows.with_columns(_rank=rank, _red=ever_failed())
        .sort("_rank", maintain_order=True)
        .group_by(key, maintain_order=True)
        .agg(
            pl.exclude(*key, *merged, *own, "flaky", "_rank", "_red").first(),
            (_PASSED.first() & went_wrong).alias("flaky"),
            *(of_failures(name).alias(name) for name in merged),
            **own,
        )
        .with_columns(
            shortened_column(pl.col(name), _MAX_JOINED)
            for name in ("message", "text")
            if name in merged
        )
    )
