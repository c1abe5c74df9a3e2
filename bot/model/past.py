"""What earlier runs and earlier reports say about tests."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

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


class TestedRun(NamedTuple):
    """One of the base branch's runs, as far as it concerns the tests that have ever failed."""

    workflow: int | None
    platforms: Sequence[str]
    # None where they are lost, or not needed.
    statuses: pl.DataFrame | None
    failures: pl.DataFrame | None


def past_failures(runs: Sequence[TestedRun], lost: Iterable[LostRun] = ()) -> PastFailures:
    """From the runs, oldest first."""
    turns: Counter[str] = Counter()
    parts = []
    for _, platforms, statuses, failures in runs:
        turns.update(platforms)
        if statuses is not None:
            part = statuses if failures is None else statuses.join(failures, IDENTITY, "left")
            turn = pl.col("platform").replace_strict(turns, default=None, return_dtype=pl.Int32)
            parts.append(part.with_columns(turn=turn))
    return PastFailures(dict(turns), _in_own_turns(past_results(*parts), runs), tuple(lost))


def past_results(*parts: pl.DataFrame) -> pl.DataFrame:
    """Each part may lack some of the columns."""
    whole = pl.concat([PAST_RESULTS.to_frame(), *parts], how="diagonal_relaxed")
    return whole.select(PAST_RESULTS.names()).cast(PAST_RESULTS)


def _in_own_turns(results: pl.DataFrame, tested: Sequence[TestedRun]) -> pl.DataFrame:
    """Renumbers `turn`: a workflow that never runs a test does not come between its runs."""
    if len({run.workflow for run in tested}) < 2:
        return results
    held = [(platform, run.workflow) for run in tested for platform in run.platforms]
    runs = pl.DataFrame(held, {"platform": pl.String, "workflow": pl.Int64}, orient="row")
    count = pl.int_range(1, pl.len() + 1, dtype=pl.Int32)
    runs = runs.with_columns(turn=count.over("platform"))
    ran_in = results.join(runs, ["platform", "turn"]).select(*IDENTITY, "workflow").unique()
    turns = ran_in.join(runs, ["platform", "workflow"]).sort("turn")
    turns = turns.select(*IDENTITY, "turn", own_turn=count.over(IDENTITY))
    renumbered = results.join(turns, [*IDENTITY, "turn"], maintain_order="left")
    return renumbered.with_columns(turn="own_turn").drop("own_turn")
