"""What earlier runs and earlier reports say about tests."""

from dataclasses import dataclass, field

import polars as pl

from bot.model.history import LostRun
from bot.model.tests import IDENTITY, KEY, STATUS

# What is stored of a run: each test that failed, if only at first. Version 1 has no `error`.
FAILURES = pl.Schema(dict.fromkeys([*IDENTITY, "fingerprint", "error"], pl.String))
# How those tests did in each run. `turn` counts the base branch's runs on a platform from the
# oldest. A pull request's rows have its number instead.
PAST_RESULTS = pl.Schema(
    {
        **FAILURES,
        "status": STATUS,
        "flaky": pl.Boolean(),
        "sha": pl.String(),
        "url": pl.String(),
        "turn": pl.Int32(),
        "pull_request": pl.Int64(),
    }
)
# What people wrote into an earlier status CSV.
REMARKS = pl.Schema(dict.fromkeys([*KEY, "reason", "assignee", "comments"], pl.String))


@dataclass(frozen=True)
class PastFailures:
    # By platform, how many of the base branch's runs were looked at.
    runs: dict[str, int] = field(default_factory=dict)
    rows: pl.DataFrame = field(default_factory=PAST_RESULTS.to_frame)
    lost: tuple[LostRun, ...] = ()


def past_results(*parts: pl.DataFrame) -> pl.DataFrame:
    """Each part may lack some of the columns."""
    whole = pl.concat([PAST_RESULTS.to_frame(), *parts], how="diagonal_relaxed")
    return whole.select(PAST_RESULTS.names()).cast(PAST_RESULTS)
