"""Tests against their baseline."""

from collections.abc import Collection

import polars as pl

from bot.compare.join import joined
from bot.compare.tests.flakes import with_known_flakes
from bot.model.notices import Gap
from bot.model.past import PastFailures
from bot.model.report import TestComparison
from bot.model.results import Results
from bot.model.tests import IDENTITY, KEY, TESTS, failing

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
    changes = with_known_flakes(rows.with_columns(as_it_was), past)
    on_reference = head.tests.filter(platform == pl.lit(reference, pl.String))
    changes = changes.join(on_reference.select(*KEY, reference_status="status"), KEY, "left")
    return TestComparison(
        changes.sort(*KEY, "platform"),
        dict(head.tests["status"].value_counts().sort("status").rows()),
    )
