"""The slowest tests, files and shards, with their times in the baseline."""

import polars as pl

from bot.model.tests import IDENTITY, shown_file

# Of each platform.
MOST_ROWS = 500
_SECONDS = pl.col("seconds")
_PLACE = ["platform", "group"]


def slowest(head: pl.DataFrame, base: pl.DataFrame) -> pl.LazyFrame:
    """Gives rows of the kinds `test`, `file` and `shard`. They cost nothing until they are stored.

    Each has its `seconds` and its number of `tests`, and the same as `base_*`.
    """
    now, before = _timed(head), _timed(base)
    tests = _top(now.with_columns(tests=pl.lit(1, pl.UInt32)))
    same = before.join(tests.select("name"), "name", "semi")
    parts = {
        "test": tests.join(_as_base(_summed(same, IDENTITY)), IDENTITY, "left"),
        **{
            kind: _top(_summed(now, key)).join(_as_base(_summed(before, key)), key, "left")
            for kind, key in {"file": [*_PLACE, "source"], "shard": [*_PLACE, "shard"]}.items()
        },
    }
    named = (rows.with_columns(kind=pl.lit(kind)) for kind, rows in parts.items())
    return pl.concat(named, how="diagonal")


def _timed(tests: pl.DataFrame) -> pl.LazyFrame:
    """`source` is a test's file, or its class where the report names no file."""
    return (
        tests.lazy()
        .select(
            *IDENTITY,
            _SECONDS,
            source=pl.when(shown_file() != "").then(shown_file()).otherwise("class"),
            shard=pl.col("shard").cast(pl.String).fill_null(""),
        )
        .filter(_SECONDS.is_finite())
    )


def _summed(rows: pl.LazyFrame, key: list[str]) -> pl.LazyFrame:
    return rows.group_by(key).agg(_SECONDS.sum(), tests=pl.len())


def _as_base(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.rename({"seconds": "base_seconds", "tests": "base_tests"})


def _top(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.filter(_SECONDS.rank("ordinal", descending=True).over("platform") <= MOST_ROWS)
