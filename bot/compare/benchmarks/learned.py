"""Verdicts from each benchmark's own history, for those that have enough of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bot.compare.benchmarks.history import as_costs, value_matrix
from bot.compare.benchmarks.noise import Flags, Floats, Judgement, judge
from bot.compare.benchmarks.noise.verdict import is_whole_suite
from bot.compare.benchmarks.outcomes import MOST_ATTEMPTS, Speeds, plain_outcome
from bot.compare.benchmarks.rows import Rows, relative_change
from bot.model.benchmarks import Change, Outcome, Series
from bot.model.history import PastValues

_SPARKLINE_RUNS = 20


def with_history(
    changes: Sequence[Change],
    head: Rows,
    earlier: Sequence[Sequence[float | None]],
    history: PastValues,
    threshold: float | None,
) -> Speeds:
    """Replaces the threshold's verdict wherever the detector has one.

    Every change has both values. `earlier` holds, for each, its values in earlier attempts.
    """
    series = [change.series for change in changes]
    past = _own_runs(value_matrix(history, head, series), [s.platform for s in series])
    base = [None if change.other_hardware else change.base for change in changes]
    values = np.vstack([past, np.array([base], dtype=float)])
    attempts = np.array([[*e, c.head] for c, e in zip(changes, earlier, strict=True)], float).T

    higher = [change.better == "higher" for change in changes]
    # A missing head keeps the detector off the rows that have no ratio or no direction.
    has_ratio = np.array([change.cost_ratio is not None for change in changes])
    costs = np.where(has_ratio, as_costs(values, higher), np.nan)
    heads = np.where(has_ratio, as_costs(attempts, higher), np.nan)
    exact = np.array([head[s].exact for s in series])
    judgement = judge(costs, heads, min_effect=threshold, exact=exact)
    judgement = _with_slowed_platforms(judgement, costs, heads, exact, series, threshold)

    result = []
    for column, change in enumerate(changes):
        measured = [value for value in (*earlier[column], change.head) if value is not None]
        if judgement.judged[column]:
            change = _judged(change, judgement, column, measured, threshold)
        elif change.base == 0 and change.outcome == "regressed" and _flickers(values[:, column]):
            change = _flickering(change, measured)
        if change.outcome != "unchanged":
            known = values[np.isfinite(values[:, column]), column].tolist()
            known.append(change.head)
            change = replace(change, recent=tuple(known[-_SPARKLINE_RUNS:]))
        result.append(change)
    return Speeds(result, len(past), judgement.whole_suite)


def _own_runs(values: Floats, platforms: Sequence[str]) -> Floats:
    """Closes up, for each platform, the runs that it took no part in.

    All platforms are then judged together, since false alarms are limited per pull request.
    """
    packed = np.full_like(values, np.nan)
    names = np.array(platforms)
    longest = 0
    for platform in set(platforms):
        columns = names == platform
        own = values[:, columns]
        own = own[np.isfinite(own).any(axis=1)]
        packed[len(values) - len(own) :, columns] = own
        longest = max(longest, len(own))
    return packed[len(values) - longest :]


def _with_slowed_platforms(
    judgement: Judgement,
    costs: Floats,
    heads: Floats,
    exact: Flags,
    series: Sequence[Series],
    threshold: float | None,
) -> Judgement:
    """Adds the platforms that slowed as a whole while the suite's median did not move."""
    platforms = np.array([s.platform for s in series])
    names = set(platforms.tolist())
    for name in names if len(names) > 1 and not judgement.whole_suite else ():
        own = platforms == name
        alone = judge(costs[:, own], heads[:, own], min_effect=threshold, exact=exact[own])
        if alone.whole_suite or is_whole_suite((alone.regressed | alone.suspect)[alone.judged]):
            regressed, suspect = judgement.regressed.copy(), judgement.suspect.copy()
            detectable = judgement.detectable.copy()
            regressed[own] |= alone.regressed
            suspect[own] |= alone.suspect
            detectable[own] = np.fmin(detectable[own], alone.detectable)
            judgement = replace(
                judgement, regressed=regressed, suspect=suspect & ~regressed, detectable=detectable
            )
    return judgement


def _judged(
    change: Change,
    judgement: Judgement,
    column: int,
    measured: Sequence[float],
    threshold: float | None,
) -> Change:
    base, head = change.base, measured[-1]
    assert base is not None
    outcome: Outcome = "unchanged"
    # Whatever history says, the head must differ from its own baseline, in the same direction.
    plain = [plain_outcome(base, v, change.better, threshold or 0.0, False) for v in measured]
    worse = [
        value
        for value, verdict in zip(measured, plain, strict=True)
        if verdict == "regressed" or change.other_hardware
    ]
    if worse and (judgement.regressed[column] or judgement.suspect[column]):
        outcome = "regressed" if judgement.regressed[column] else "suspect"
        # The last attempt may have had a fast machine. A slowdown is never shown as a gain.
        head = worse[-1]
    elif plain[-1] == "improved" and judgement.improved[column]:
        outcome = "improved"
    return replace(
        change,
        head=head,
        change=relative_change(base, head),
        outcome=outcome,
        reason="confirmed" if len(measured) > 1 and outcome == "regressed" else None,
        noise=_finite(judgement.noise[column]),
        detectable=_finite(judgement.detectable[column]),
    )


def _flickering(change: Change, measured: Sequence[float]) -> Change:
    if len(measured) < MOST_ATTEMPTS:
        return replace(change, outcome="suspect")
    return change if all(measured) else replace(change, outcome="unchanged", reason="not_repeated")


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None


def _flickers(values: Floats) -> bool:
    """Tells whether a count has left zero before and come back, as amortised allocations do."""
    known = values[np.isfinite(values)]
    return bool(((known[:-1] == 0) & (known[1:] != 0)).any())
