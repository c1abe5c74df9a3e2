"""What makes a test or a job flaky. The verdict, breakages and the dashboard all go by this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from bot.model.history import PAST_RESULTS, past_rows
from bot.model.tests import ABSENT, IDENTITY, failing
from bot.triage.errors import error_of, same_error

# One lone failure may be a bug that the next commit reverted.
_LEAST_LONE_FAILURES = 2
# One pull request may be flaky through its own change.
_LEAST_PULL_REQUESTS = 2

Row = dict[str, Any]


@dataclass(frozen=True)
class Flake:
    """The evidence that something fails by chance, with one error."""

    # Runs of the base branch in which it failed and passed on one commit.
    retried: int
    # Those in which it failed alone, between two passes.
    failed_once: int
    # Those in which it has a result.
    runs: int
    # Those in which it failed and passed on one commit.
    pull_requests: tuple[int, ...]
    # Of the latest of those runs.
    url: str = ""

    @property
    def failures(self) -> int:
        return self.retried + self.failed_once

    @property
    def is_proven(self) -> bool:
        enough_pulls = len(self.pull_requests) >= _LEAST_PULL_REQUESTS
        return self.retried > 0 or self.failed_once >= _LEAST_LONE_FAILURES or enough_pulls


def chance_failures(results: pl.DataFrame) -> dict[tuple[str, ...], list[Row]]:
    """Gives each item's failures that were retried or lone. A streak is a breakage, not chance.

    `results` has rows of `PAST_RESULTS`, oldest first. A pass counts only beside a failure of its
    own line, since another workflow may fail every time, on other dependencies.
    """
    passed = pl.col("status").eq_missing("passed")
    passed_on_its_commit = (pl.col("sha") != "") & passed.any().over(*IDENTITY, "line", "sha")
    # Nightlies that begin to fail on an unchanged commit, and go on failing, are broken.
    passed_since = passed.cum_max(reverse=True).over(*IDENTITY, "line")
    retried = pl.col("flaky") | (failing() & passed_on_its_commit & passed_since).fill_null(False)
    between_passes = (passed.shift(1) & passed.shift(-1)).over(*IDENTITY, "line")
    rows = results.with_columns(
        retried=retried,
        lone=(failing() & ~retried & between_passes).fill_null(False),
        runs=(~pl.col("status").is_in(ABSENT)).sum().over(IDENTITY),
    )
    return rows.filter(pl.col("retried") | pl.col("lone")).rows_by_key(IDENTITY, named=True)


def known_flake(lines: str, failures: Sequence[Row]) -> Flake | None:
    """Gives the evidence, if one item's chance failures prove this very error flaky."""
    if not failures or (error := error_of(lines)).says_nothing:
        return None
    alike = [row for row in failures if error_of(row["error"] or "").words == error.words]
    if not same_error(lines, *(row["error"] for row in alike)):
        return None
    return flake if (flake := _flake(alike)).is_proven else None


def flaky_tests(results: pl.DataFrame) -> pl.DataFrame:
    """Gives each with its `retried`, `failed_once`, `flakes` and `runs`, the flakiest first."""
    rows = [
        (*test, flake.retried, flake.failed_once, flake.failures, flake.runs)
        for test, failures in chance_failures(results).items()
        if (flake := _flake(failures)).is_proven
    ]
    counts = dict.fromkeys(["retried", "failed_once", "flakes", "runs"], pl.Int64)
    table = pl.DataFrame(rows, {**dict.fromkeys(IDENTITY, pl.String), **counts}, orient="row")
    return table.sort(-pl.col("flakes"), *IDENTITY)


def fails_by_chance(runs: Sequence[tuple[bool, bool]]) -> bool:
    """Tells whether a job is flaky. Each run has whether it failed just so, and ended green."""
    rows = [("failed" if red and not green else "passed", red and green) for red, green in runs]
    results = pl.DataFrame(rows, {c: PAST_RESULTS[c] for c in ("status", "flaky")}, orient="row")
    return not flaky_tests(past_rows(results)).is_empty()


def _flake(failures: Sequence[Row]) -> Flake:
    on_base = [row for row in failures if row["pull_request"] is None]
    return Flake(
        sum(row["retried"] for row in on_base),
        sum(row["lone"] for row in on_base),
        failures[0]["runs"],
        tuple(sorted({row["pull_request"] for row in failures} - {None})),
        next((row["url"] for row in reversed(on_base) if row["url"]), ""),
    )
