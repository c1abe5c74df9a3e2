"""Test results are columns, since one platform can have 400,000 of them."""

from collections.abc import Iterable
from functools import reduce

import polars as pl

from bot.model.notices import Gap

# `missed` and `unknown` only come out of a join: the test is absent, and for `unknown` a gap
# may be why.
STATUS = pl.Enum(["failed", "error", "passed", "xfailed", "skipped", "missed", "unknown"])
FAILING = ["failed", "error"]
RAN = ["passed", "failed", "error", "xfailed"]
ABSENT = ["missed", "unknown"]
# The `kind` of a test that a program skipped. Its class is the test that stands for that program.
SKIPPED_INSIDE = "skipped inside another test"

# A test's identity on one platform. `file` is PyTorch's launched module, and "" anywhere else.
KEY = ["group", "file", "class", "name"]
IDENTITY = ["platform", *KEY]
OUTCOME = pl.Schema(
    {
        "status": STATUS,
        "flaky": pl.Boolean(),
        "seconds": pl.Float64(),
        # The type, message and body of the failure or skip. A flaky pass keeps its failure's.
        "kind": pl.Categorical(),
        "message": pl.String(),
        "text": pl.String(),
        # Where the report says that the test is written.
        "path": pl.Categorical(),
        "line": pl.UInt32(),
        # What ran it, where the report shows that: pytest, go, ctest, gtest, catch2, cargo, jest,
        # vitest, mocha, node, playwright or dotnet.
        "framework": pl.Categorical(),
        # How often its name stood in one report, where those were taken for unmarked retries.
        "repeats": pl.UInt16(),
        # Where several tests have this name and one fails: a line for each, with its report's name
        # after "-" if it failed, and after "+" if not.
        "namesakes": pl.Categorical(),
    }
)
# As read from an artifact: one row per test and report file.
CASES = pl.Schema(
    {"source": pl.Categorical(), "class": pl.String(), "name": pl.String(), **OUTCOME}
)
# As compared: one row per test and platform.
TESTS = pl.Schema(
    {
        "platform": pl.String(),
        **dict.fromkeys(KEY, pl.String()),
        **OUTCOME,
        "shard": pl.Categorical(),
        "job_url": pl.Categorical(),
    }
)
# One row per report file. Its time includes start-up and retries, unlike its tests' times.
TIMINGS = pl.Schema(
    {**dict.fromkeys(["platform", "group", "file", "shard"], pl.String()), "seconds": pl.Float64()}
)


def with_every_outcome(table: pl.DataFrame) -> pl.DataFrame:
    """A table that an earlier release stored lacks the columns that came later."""
    absent = {name: pl.lit(None, kind) for name, kind in OUTCOME.items() if name not in table}
    return table.with_columns(**absent) if absent else table


def failing(column: str = "status") -> pl.Expr:
    return pl.col(column).is_in(FAILING)


def ever_failed() -> pl.Expr:
    """Even if a retry then passed."""
    return failing() | pl.col("flaky")


def shown_file() -> pl.Expr:
    return (
        pl.when(pl.col("file") != "")
        .then("file")
        .otherwise(pl.col("path").cast(pl.String()).fill_null(""))
    )


def absence(gaps: Iterable[Gap], platform: pl.Expr) -> pl.Expr:
    """The status of a test that has no result: `unknown` where one of the gaps may hide it."""
    hidden = [pl.lit(False)]
    for bounds in {gap.scope.bounds for gap in gaps if not gap.scope.is_empty}:
        columns = zip((platform, pl.col("group"), pl.col("file")), bounds, strict=True)
        within = [column == bound for column, bound in columns if bound is not None]
        hidden.append(pl.all_horizontal(pl.lit(True), *within))
    unknown, missed = pl.lit("unknown", STATUS), pl.lit("missed", STATUS)
    return pl.when(pl.any_horizontal(hidden)).then(unknown).otherwise(missed)


def in_place(platform: str, group: str) -> pl.Expr:
    return (pl.col("platform") == platform) & (pl.col("group") == group)


def distinct(column: pl.Series) -> set[str]:
    """Gives a column's values, quickly for a platform or a group, whose rows stand together."""
    # A call to polars costs as much as this many rows do in Python.
    few = column if len(column) < 10_000 else column.rle().struct.field("value").unique()
    return set(few.to_list())


def hashes(rows: pl.DataFrame, key: Iterable[str]) -> pl.Series:
    """Column by column, since `hash_rows` first copies every text."""
    each = (rows[column].hash() for column in key)
    return reduce(lambda so_far, next_one: so_far.hash() ^ next_one, each).alias("hash")


def where_both(rows: pl.DataFrame, rare: pl.Expr, costly: pl.Expr) -> pl.Series:
    """`rare & costly`, with the second worked out only where the first holds."""
    found = rows.select(rare.fill_null(False)).to_series()
    few = rows.filter(found).with_columns(costly.fill_null(False).alias("holds"))
    return found.scatter(found.arg_true(), few["holds"])


def of_platform(tests: pl.DataFrame, platform: str) -> pl.DataFrame:
    """With no copy, where its rows stand together."""
    rows = (tests["platform"] == platform).arg_true()
    if rows.len() and rows[-1] - rows[0] + 1 == rows.len():
        return tests.slice(rows[0], rows.len())
    return tests[rows]
