"""Carrying a backlog from report to report. Missing data resolves nothing."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import polars as pl

from bot.compare.parity.skip_reasons import ISSUE, issue_link, skip_message
from bot.model.notices import Gap
from bot.model.parity import DISAGREES, INTERVALS, RECLASSIFIED, STANDING, Backlog, Step
from bot.model.tests import KEY, absence, failing

_INTERVAL = [*KEY, "reason"]
_ORIGIN = ["first", "since", "since_sha"]
# A kind of run that has had no report for this long has stopped.
_STOPPED_AFTER = timedelta(days=14)


def advanced(backlog: Backlog, step: Step, rows: pl.LazyFrame, gaps: Sequence[Gap]) -> Backlog:
    """Gives the backlog after the next report.

    `rows` are the platform's parity in it. `gaps` are the platform's and its reference's.
    """
    number = max(backlog.steps, default=-1) + 1
    standing, now = backlog.spells.filter(STANDING), _disagreements(rows)
    lately = step.created_at - _STOPPED_AFTER
    running = {each.line for each in backlog.steps.values() if each.created_at > lately}
    gone = standing.join(now, _INTERVAL, "anti")
    left = _with_outcomes(gone, step, rows, gaps, running).with_columns(
        closed=pl.when(pl.col("outcome").is_not_null()).then(number)
    )
    others = pl.col("lines").list.set_difference([step.kind, step.line])
    current = (
        now.join(standing.select(*_INTERVAL, "opened"), _INTERVAL, "left")
        .join(standing.select(*KEY, *_ORIGIN, "lines"), KEY, "left")
        .with_columns(
            pl.col("opened", "first").fill_null(number),
            pl.col("since").fill_null(step.created_at),
            pl.col("since_sha").fill_null(step.sha),
            lines=pl.concat_list(others.fill_null([]), pl.lit(step.line)),
            closed=None,
            outcome=None,
        )
    )
    parts = (backlog.spells.filter(~STANDING), left, current)
    unconfirmed = left.filter("is_covered")["outcome"].null_count()
    step = replace(step, complete=not gaps, unconfirmed=unconfirmed)
    spells = pl.concat(part.select(INTERVALS.names()).cast(INTERVALS) for part in parts)
    return Backlog({**backlog.steps, number: step}, spells)


def rewound(backlog: Backlog, number: int) -> Backlog:
    """Gives it as it was before this step, for a report that came late or has changed."""
    spells = backlog.spells.filter(pl.col("opened") < number).with_columns(
        pl.when(pl.col("closed") < number).then(pl.col("closed", "outcome"))
    )
    return Backlog({n: step for n, step in backlog.steps.items() if n < number}, spells)


def trimmed(backlog: Backlog, number: int) -> Backlog:
    """Gives it without what was over before this step. What still stands keeps its age."""
    spells = backlog.spells.filter(STANDING | (pl.col("closed") >= number))
    return Backlog({n: step for n, step in backlog.steps.items() if n >= number}, spells)


def _disagreements(rows: pl.LazyFrame) -> pl.DataFrame:
    comments = pl.col("comments").cast(pl.String)
    found = rows.filter(DISAGREES).select(
        *KEY,
        pl.col("status", "assignee").cast(pl.String),
        path=pl.coalesce("path", "reference_path").cast(pl.String),
        reason=pl.col("reason").cast(pl.String).fill_null("unclassified"),
        issue=pl.coalesce(issue_link(), comments.str.extract(ISSUE, 0)),
        message=skip_message(),
    )
    return found.collect()


def _with_outcomes(
    spells: pl.DataFrame, step: Step, rows: pl.LazyFrame, gaps: Sequence[Gap], running: set[str]
) -> pl.DataFrame:
    """Gives each its outcome, or None where the report cannot say.

    A reference that fails for a day has ported nothing. Nor has a push that skips a slow test
    everywhere, so only a kind of run that showed a disagreement ends it, while one is `running`.
    """
    if spells.is_empty():
        return spells.with_columns(is_covered=True)
    named = rows.filter(pl.col("name").is_in(spells["name"].implode()))
    statuses = named.select(*KEY, now="status", reference_now="reference_status").collect()
    now, reference = pl.col("now"), pl.col("reference_now")
    hidden = absence([replace(gap, platform=None) for gap in gaps], pl.lit("")) == "unknown"
    lines = pl.col("lines").list
    is_anothers = lines.eval(pl.element().is_in(running)).list.any()
    is_own = lines.contains(step.line) | lines.contains(step.kind)
    is_covered = is_own | (now.is_not_null() & ~is_anothers)
    outcome = (
        pl.when(now.is_in(["skipped", "missed"]) & (reference == "passed"))
        .then(pl.lit(RECLASSIFIED))
        .when(~is_covered)
        .then(None)
        .when(now.is_null())
        .then(pl.when(~hidden).then(pl.lit("removed")))
        .when(~now.is_in(["skipped", "missed", "unknown"]))
        .then(now.cast(pl.String))
        .when((now == "unknown") | (reference == "unknown") | failing("reference_now"))
        .then(None)
        .otherwise(pl.lit("not_on_reference"))
    )
    return spells.join(statuses, KEY, "left").with_columns(outcome=outcome, is_covered=is_covered)
