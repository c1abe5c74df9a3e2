"""The one join: parity varies the platform, and regression varies the commit."""

from collections.abc import Sequence

import polars as pl

from bot.model.notices import Gap
from bot.model.tests import absence, failing, hashes
from bot.model.volatile import is_volatile, stable


def joined(
    left: pl.DataFrame,
    right: pl.DataFrame,
    key: Sequence[str],
    prefix: str,
    gaps: tuple[Sequence[Gap], Sequence[Gap]],
    platforms: tuple[pl.Expr, pl.Expr],
) -> pl.DataFrame:
    """Gives every test of either side, with no null status. The right's columns get `prefix`."""
    right = right.rename({name: prefix + name for name in right.columns if name not in key})
    partners = positions_in(right, left, key)
    partners = _with_volatile_names(
        partners, left, right.rename({f"{prefix}status": "status"}), key
    )
    if (alone := _unpaired(partners, right.height)).any():
        left = pl.concat([left, right.select(key).filter(alone)], how="diagonal")
        partners = pl.concat([partners, alone.arg_true()], rechunk=True)
    rows = left.hstack([column[partners] for column in right.drop(key)])
    return rows.with_columns(
        pl.col(status).fill_null(absence(side_gaps, platform))
        for status, side_gaps, platform in zip(
            ("status", f"{prefix}status"), gaps, platforms, strict=True
        )
    )


def positions_in(table: pl.DataFrame, tests: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    """Gives where each of the tests stands in the table, or null.

    Looking up hashes takes a third of the time and memory that a join on the texts takes.
    """
    held, wanted = (hashes(side, key).to_frame() for side in (table, tests))
    pairs = wanted.with_row_index("test").join(held.with_row_index("row"), "hash")
    pairs = pairs.filter(table["name"][pairs["row"]].eq_missing(tests["name"][pairs["test"]]))
    nowhere = pl.repeat(None, tests.height, dtype=pl.UInt32, eager=True)
    return nowhere.scatter(pairs["test"], pairs["row"])


def _unpaired(partners: pl.Series, rights: int) -> pl.Series:
    """Tells for each position on the right whether it is nobody's partner."""
    return pl.repeat(True, rights, eager=True).scatter(partners.drop_nulls(), False)


def _with_volatile_names(
    partners: pl.Series, left: pl.DataFrame, right: pl.DataFrame, key: Sequence[str]
) -> pl.Series:
    """Pairs volatile names too. Only those that one side lacks count, so constants never merge."""

    def volatile(tests: pl.DataFrame, side: str, is_unpaired: pl.Series) -> pl.DataFrame:
        own = tests.select(*key, "status").with_row_index(side).filter(is_unpaired)
        is_new = is_volatile("name") | is_volatile("class")
        own = own.filter(is_new).with_columns(stable("name"), stable("class"))
        # Where several share a name, failures are paired with failures.
        own = own.sort(~failing(), maintain_order=True)
        return own.select(side, *key, nth=pl.int_range(pl.len()).over(key))

    only_left, only_right = partners.is_null(), _unpaired(partners, right.height)
    if not (only_left.any() and only_right.any()):
        return partners
    more = volatile(left, "left", only_left).join(
        volatile(right, "right", only_right), [*key, "nth"]
    )
    return partners.scatter(more["left"], more["right"])
