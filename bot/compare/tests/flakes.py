"""What makes a test flaky. The verdict, the dashboard and the quarantine all go by this."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import polars as pl

from bot.model.past import FAILURES, PastFailures, TestedRun, past_failures
from bot.model.tests import IDENTITY, distinct, ever_failed, failing
from bot.model.volatile import is_named, stable
from bot.triage import error_fingerprint
from bot.triage.errors import error_lines, error_of, same_error

# One lone failure may be a bug that the next commit reverted.
_LEAST_LONE_FAILURES = 2
# One pull request may be flaky through its own change.
_LEAST_PULL_REQUESTS = 2

Row = dict[str, Any]


@dataclass(frozen=True)
class Flake:
    """The evidence that a test fails by chance, with one error."""

    # Runs of the base branch in which it failed and passed on one commit.
    retried: int
    # Those in which it failed alone, between two passes.
    failed_once: int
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


def failures_to_remember(tests: pl.DataFrame) -> pl.DataFrame:
    red = tests.filter(ever_failed())
    errors = red.select(pl.col("message").fill_null(""), pl.col("text").fill_null("")).rows()
    known = {
        (m, t): (error_fingerprint(m) or error_fingerprint(t), error_lines(m, t))
        for m, t in set(errors)
    }
    described = pl.DataFrame(
        [known[error] for error in errors], list(FAILURES.items())[-2:], orient="row"
    )
    return red.select(IDENTITY).hstack(described)


def past_failures_of(runs: Sequence[pl.DataFrame], workflows: Sequence[int] = ()) -> PastFailures:
    """From the whole results of the base branch's runs, oldest first, and the workflow of each."""
    failures = [failures_to_remember(tests) for tests in runs]
    ever_red = is_named({name for each in failures for name in each["name"]})
    tested = []
    for tests, red, workflow in zip_longest(runs, failures, workflows):
        statuses = tests.select(*IDENTITY, "status", "flaky", "^(sha|url)$").filter(ever_red)
        tested.append(TestedRun(workflow, sorted(distinct(tests["platform"])), statuses, red))
    return past_failures(tested)


def chance_failures(past: PastFailures) -> pl.DataFrame:
    """The failures that were retried or lone, oldest first. A streak is a breakage, not chance."""
    turn, passed = pl.col("turn"), pl.col("status") == "passed"

    def passed_at(step: int) -> pl.Expr:
        return pl.when(passed).then(turn).shift(-step).over(IDENTITY).eq_missing(turn + step)

    passed_on_its_commit = pl.col("sha").is_not_null() & passed.any().over(*IDENTITY, "sha")
    retried = pl.col("flaky") | (failing() & passed_on_its_commit)
    lone = failing() & ~retried & turn.is_not_null() & passed_at(-1) & passed_at(1)
    rows = (
        _under_lasting_names(past.rows)
        .sort("turn", maintain_order=True)
        .with_columns(retried=retried, lone=lone)
    )
    return rows.filter(pl.col("retried") | pl.col("lone"))


def _under_lasting_names(rows: pl.DataFrame) -> pl.DataFrame:
    """A name that only one run has may be made anew. Of several that coincide, the worst counts."""
    once = pl.len().over(IDENTITY) == 1
    renamed = [
        pl.when(once).then(stable(part)).otherwise(part).alias(part) for part in ("class", "name")
    ]
    rows = rows.with_columns(renamed).sort(~failing(), ~pl.col("flaky"), maintain_order=True)
    return rows.unique([*IDENTITY, "turn", "pull_request"], keep="first", maintain_order=True)


def flaky_tests(past: PastFailures) -> pl.DataFrame:
    """Each with its `retried`, `failed_once`, `flakes` and `runs`, the flakiest first."""
    flakes = {test: _flake(failures) for test, failures in by_test(chance_failures(past)).items()}
    rows = [
        (*test, flake.retried, flake.failed_once, flake.failures, past.runs.get(test[0], 0))
        for test, flake in flakes.items()
        if flake.is_proven
    ]
    counts = dict.fromkeys(["retried", "failed_once", "flakes", "runs"], pl.Int64)
    table = pl.DataFrame(rows, {**dict.fromkeys(IDENTITY, pl.String), **counts}, orient="row")
    return table.sort(-pl.col("flakes"), *IDENTITY)


def fails_by_chance(runs: Sequence[tuple[bool, bool]]) -> bool:
    """The same rule for a job. Each run has whether it failed just so, and whether it passed."""
    failed = [failed for failed, _ in runs]
    lone = sum(
        window == (False, True, False)
        for window in zip(failed, failed[1:], failed[2:], strict=False)
    )
    return Flake(runs.count((True, True)), lone, ()).is_proven


def by_test(failures: pl.DataFrame) -> dict[tuple[str, ...], list[Row]]:
    return failures.rows_by_key(IDENTITY, named=True)


def known_flake(message: str | None, text: str | None, failures: Sequence[Row]) -> Flake | None:
    """`failures` is one test's chance failures. None unless they prove this very error flaky."""
    lines = error_lines(message, text)
    error = error_of(lines)
    if error.says_nothing:
        return None
    same_words = [r for r in failures if r["error"] and error_of(r["error"]).words == error.words]
    alike = list(same_words) if same_error(lines, *(row["error"] for row in same_words)) else []
    # Version 1 kept only a fingerprint, which cannot tell how large an error was.
    if alike or (
        not same_words
        and all(name.startswith("value") for name, _ in error.sizes)
        and "" not in error.exact_values
    ):
        fingerprint = error_fingerprint(message or "") or error_fingerprint(text or "")
        alike += [
            r
            for r in failures
            if r["error"] is None and fingerprint and r["fingerprint"] == fingerprint
        ]
    flake = _flake(alike)
    return flake if flake.is_proven else None


def _flake(failures: Sequence[Row]) -> Flake:
    on_base = [row for row in failures if row["pull_request"] is None]
    return Flake(
        sum(row["retried"] for row in on_base),
        sum(row["lone"] for row in on_base),
        tuple(sorted({row["pull_request"] for row in failures} - {None})),
        next((row["url"] for row in reversed(on_base) if row["url"]), ""),
    )
