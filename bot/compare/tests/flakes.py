"""What makes a test flaky."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from bot.model.past import PAST_FAILURES, PastFailures
from bot.model.tests import IDENTITY, TESTS, failing
from bot.triage import error_fingerprint


def failures_to_remember(tests: pl.DataFrame) -> pl.DataFrame:
    """Of a trusted run, what later tells a known flake from a new failure."""
    return _with_fingerprints(tests.filter(failing() | pl.col("flaky"))).select(
        PAST_FAILURES.names()
    )


def past_failures_of(runs: Sequence[pl.DataFrame]) -> PastFailures:
    platforms = Counter(platform for tests in runs for platform in tests["platform"].unique())
    failures = [failures_to_remember(tests) for tests in runs if tests.height]
    return PastFailures(dict(platforms), pl.concat([PAST_FAILURES.to_frame(), *failures]))


def _with_fingerprints(tests: pl.DataFrame) -> pl.DataFrame:
    errors = tests.select(pl.col("message").fill_null(""), pl.col("text").fill_null("")).rows()
    known = {
        (message, text): error_fingerprint(message) or error_fingerprint(text)
        for message, text in set(errors)
    }
    return tests.with_columns(pl.Series("fingerprint", [known[e] for e in errors], pl.String))


def with_known_flakes(changes: pl.DataFrame, past: PastFailures) -> pl.DataFrame:
    """A failure is a known flake if the test passes on the base and has failed there just so."""
    candidates = changes.filter(
        (pl.col("change") == "new_failures") & (pl.col("base_status") == "passed")
    )
    counts = past.rows.filter(pl.col("fingerprint") != "").group_by(PAST_FAILURES.names()).len()
    flakes = (
        _with_fingerprints(candidates.join(counts, IDENTITY, "semi"))
        .join(counts, PAST_FAILURES.names())
        .select(
            *IDENTITY,
            past_failures="len",
            past_runs=pl.col("platform").replace_strict(
                past.runs, default=0, return_dtype=pl.UInt32
            ),
        )
    )
    known = pl.col("past_failures").is_not_null()
    return (
        changes.select(*TESTS.names(), "change")
        .join(flakes, IDENTITY, "left")
        .with_columns(change=pl.when(known).then(pl.lit("known_flaky")).otherwise("change"))
    )
