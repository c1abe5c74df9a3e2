"""Tests against their baseline."""

from collections import Counter
from collections.abc import Collection, Sequence

import polars as pl

from bot.compare.join import joined
from bot.model.notices import Gap
from bot.model.past import PAST_FAILURES, PastFailures
from bot.model.report import TestComparison
from bot.model.results import Results
from bot.model.tests import IDENTITY, KEY, TESTS, failing
from bot.triage import error_fingerprint

_HEAD, _BASE = pl.col("status"), pl.col("base_status")
_NOT_RUN = ["skipped", "xfailed"]

# The first that applies. A test that matches none is as it was.
_CHANGES = {
    "unexcused": failing() & ((_BASE == "unknown") | pl.col("new_group")),
    "still_failing": failing() & failing("base_status"),
    "new_failures": failing(),
    "flaky": pl.col("flaky"),
    "fixed": (_HEAD == "passed") & failing("base_status"),
    "newly_skipped": (_HEAD.is_in(_NOT_RUN) & ((_BASE == "passed") | failing("base_status"))),
    "added": _BASE == "missed",
    "removed": _HEAD == "missed",
}


def compare_tests(
    head: Results,
    base: Results,
    without_baseline: Collection[str],
    past: PastFailures,
    reference: str | None,
) -> TestComparison:
    base_gaps = [*base.gaps, *(Gap(None, "no baseline", platform) for platform in without_baseline)]
    platform = pl.col("platform")
    rows = joined(
        head.tests, base.tests, IDENTITY, "base_", (head.gaps, base_gaps), (platform, platform)
    )
    # A baseline that did not run a group at all cannot say that a failure in it is new.
    new_groups = [
        (platform == p) & (pl.col("group") == g) for p, g in head.test_groups() - base.test_groups()
    ]
    rows = rows.with_columns(new_group=pl.any_horizontal(pl.lit(False), *new_groups))
    change = pl.coalesce(pl.when(test).then(pl.lit(name)) for name, test in _CHANGES.items())
    rows = rows.with_columns(change=change).drop_nulls("change")
    as_it_was = [
        pl.when(_HEAD == "missed").then(f"base_{name}").otherwise(name).alias(name)
        for name in TESTS
        if name not in IDENTITY
    ]
    changes = _with_known_flakes(rows.with_columns(as_it_was), past)
    on_reference = head.tests.filter(platform == pl.lit(reference, pl.String))
    changes = changes.join(on_reference.select(*KEY, reference_status="status"), KEY, "left")
    return TestComparison(
        changes.sort(*KEY, "platform"),
        dict(head.tests["status"].value_counts().sort("status").rows()),
    )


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


def _with_known_flakes(changes: pl.DataFrame, past: PastFailures) -> pl.DataFrame:
    """A failure is a known flake if the test passes on the base and has failed there just so."""
    candidates = changes.filter((pl.col("change") == "new_failures") & (_BASE == "passed"))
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
