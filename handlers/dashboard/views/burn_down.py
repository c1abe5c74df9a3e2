"""How a backlog moved in a period: by reason, and by commit."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import polars as pl

from bot.model.parity import Step
from handlers.dashboard.query import Period
from handlers.dashboard.visit import Json, Visit

_MOST_REASONS = 7


def step_json(visit: Visit, step: Step) -> Json:
    source = step.repo or visit.home.repo.full_name
    return {**_point(step), "commit_url": visit.github(source, "commit", step.sha)}


def _point(step: Step) -> Json:
    return {key: getattr(step, key) for key in ("subject", "sha", "created_at", "complete")}


def by_reason(steps: Mapping[int, Step], period: Period, spells: pl.DataFrame) -> Json:
    """What stood after each day's last report, and after the period's first."""
    numbers = [number for number, step in steps.items() if step.created_at in period]
    daily = {steps[number].created_at.date(): number for number in numbers}
    shown = sorted({*numbers[:1], *daily.values()})
    moves = spells.select(
        "reason",
        start=pl.Series(np.searchsorted(shown, spells["opened"])),
        end=pl.Series(np.searchsorted(shown, spells["closed"].fill_null(max(steps) + 1))),
    )
    changes: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(shown) + 1, int))
    for column, sign in (("start", 1), ("end", -1)):
        for reason, point, tests in moves.group_by("reason", column).len().iter_rows():
            changes[reason][point] += sign * tests
    levels = {reason: own.cumsum()[:-1] for reason, own in changes.items()}
    ranked = sorted((r for r in levels if levels[r].any()), key=lambda r: (-levels[r].max(), r))
    lines = [{"reason": r, "tests": levels[r].tolist()} for r in ranked[:_MOST_REASONS]]
    if rest := [levels[reason] for reason in ranked[_MOST_REASONS:]]:
        lines.append({"reason": None, "tests": np.sum(rest, axis=0).tolist()})
    return {"points": [_point(steps[number]) for number in shown], "reasons": lines}


def commits(
    visit: Visit, steps: Mapping[int, Step], resolved: pl.DataFrame, added: pl.DataFrame
) -> list[Json]:
    """Newest first. After a report that lacked data, an earlier commit may have done it."""
    outcomes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for number, outcome, tests in resolved.group_by("closed", "outcome").len().iter_rows():
        outcomes[number][outcome] = tests
    additions = dict(added.group_by("opened").len().iter_rows())
    rows, last_complete, after_gap = [], "", True
    for number, step in steps.items():
        if number in outcomes or number in additions:
            span = f"{last_complete}...{step.sha}" if last_complete not in ("", step.sha) else ""
            rows.append(
                {
                    **step_json(visit, step),
                    "resolved": outcomes[number].total(),
                    "outcomes": dict(outcomes[number].most_common()),
                    "added": additions.get(number, 0),
                    "after_gap": after_gap,
                    "compare_url": visit.github(step.repo, "compare", span) if span else None,
                }
            )
        last_complete, after_gap = step.sha if step.complete else last_complete, not step.complete
    return rows[::-1]
