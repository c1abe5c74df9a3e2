"""The slowest tests, files and shards, with their times in the baseline."""

import polars as pl

from bot.model.tests import IDENTITY, shown_file

# Of each platform.
MOST_ROWS = 500
_SECONDS = pl.col("seconds")
# Test times are noisy, so it takes both to be worth a note.
_TIMES_SLOWER, _SECONDS_SLOWER = 10, 5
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


def much_slower(rows: pl.DataFrame) -> pl.DataFrame | None:
    """Gives the joined tests that still pass and take far longer, the worst first, or None."""
    before = pl.col("base_seconds")
    slow = (before * _TIMES_SLOWER <= _SECONDS) & (_SECONDS - before >= _SECONDS_SLOWER)
    # A retried test's time may be that of all its tries.
    passes = (pl.col("status") == "passed") & (pl.col("base_status") == "passed") & ~pl.col("flaky")
    found = rows.select(*IDENTITY, "path", _SECONDS, before).filter(
        rows.select(slow & passes).to_series()
    )
    return found.sort(before - _SECONDS, *IDENTITY) if found.height else None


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
