"""What earlier runs and earlier reports say about tests."""

from dataclasses import dataclass, field

import polars as pl

from bot.model.tests import KEY

# One row for each run of the base branch in which a test failed, if only at first.
PAST_FAILURES = pl.Schema(dict.fromkeys(["platform", *KEY, "fingerprint"], pl.String))
# What people wrote into an earlier status CSV.
REMARKS = pl.Schema(dict.fromkeys([*KEY, "reason", "assignee", "comments"], pl.String))


@dataclass(frozen=True)
class PastFailures:
    # By platform, how many runs were looked at.
    runs: dict[str, int] = field(default_factory=dict)
    rows: pl.DataFrame = field(default_factory=PAST_FAILURES.to_frame)
