"""The one join: parity varies the platform, and regression varies the commit."""

from collections.abc import Sequence

import polars as pl

from bot.model.notices import Gap
from bot.model.tests import absence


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
    statuses = ("status", f"{prefix}status")
    return left.join(right, key, "full", coalesce=True).with_columns(
        pl.col(status).fill_null(absence(side_gaps, platform))
        for status, side_gaps, platform in zip(statuses, gaps, platforms, strict=True)
    )
