"""The one join: parity varies the platform, and regression varies the commit."""

from collections.abc import Sequence

import polars as pl

from bot.model.changing_names import MADE_ANEW, steady
from bot.model.notices import Gap
from bot.model.tests import absence, failing


def joined(
    left: pl.DataFrame,
    right: pl.DataFrame,
    key: Sequence[str],
    prefix: str,
    gaps: tuple[Sequence[Gap], Sequence[Gap]],
    platforms: tuple[pl.Expr, pl.Expr],
) -> pl.DataFrame:
    """Every test of either side. The right side's columns get `prefix`, and no status is null."""
    right = right.rename({name: prefix + name for name in right.columns if name not in key})
    rows = _with_changing_names_paired(left.join(right, key, "full", coalesce=True), key, prefix)
    return rows.with_columns(
        pl.col(status).fill_null(absence(side_gaps, platform))
        for status, side_gaps, platform in zip(
            ("status", f"{prefix}status"), gaps, platforms, strict=True
        )
    )


def paired(rows: pl.DataFrame, pairs: pl.DataFrame, prefix: str) -> pl.DataFrame:
    """`pairs` has the positions of rows with only a `left` side, and of their `right` sides."""
    if pairs.is_empty():
        return rows
    others = [name for name in rows.columns if name.startswith(prefix)]
    merged = rows[pairs["left"]].with_columns(rows[pairs["right"]].select(others))
    taken = pl.concat([pairs["left"], pairs["right"]]).implode()
    return pl.concat([rows.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(taken)), merged])


def _with_changing_names_paired(
    rows: pl.DataFrame, key: Sequence[str], prefix: str
) -> pl.DataFrame:
    """Only among the names that one side lacks, so constants that both have are never merged."""

    def unmatched(side: str, status: str, other: str) -> pl.DataFrame:
        own = rows.select(*key, status, other).with_row_index(side).filter(pl.col(other).is_null())
        changing = pl.col("name").str.contains(MADE_ANEW) | pl.col("class").str.contains(MADE_ANEW)
        own = own.filter(changing).with_columns(steady("name"), steady("class"))
        # Where several share a name, failures are paired with failures.
        own = own.sort(~failing(status), maintain_order=True)
        return own.select(side, *key, nth=pl.int_range(pl.len()).over(key))

    if not (rows["status"].has_nulls() and rows[f"{prefix}status"].has_nulls()):
        return rows
    left = unmatched("left", "status", f"{prefix}status")
    right = unmatched("right", f"{prefix}status", "status")
    return paired(rows, left.join(right, [*key, "nth"]), prefix)
