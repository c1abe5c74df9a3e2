"""Benchmarks that `paritybot bench` ran in turn with their base, and so need no baseline."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

import numpy as np

from bot.compare.benchmarks.doubts import with_lost_requests
from bot.compare.benchmarks.outcomes import change_of, plain_outcome, status_outcome
from bot.compare.benchmarks.rows import (
    Rows,
    by_series,
    fails,
    paired,
    relative_change,
    with_own_bases,
)
from bot.compare.benchmarks.sequential import FALSE_CLEAR, alarm_chance, outcomes
from bot.compare.benchmarks.signed_ranks import Costs, Flags, Floats, fewest_pairs
from bot.config.schema import SuiteConfig
from bot.formats.benchmarks.pairs import DEFAULT_THRESHOLD
from bot.formats.fields import median
from bot.model.benchmarks import Change, Measurement, Outcome, Pair, Paired
from bot.model.notices import Gap
from bot.results.repeats import pooled

_OPEN = ("suspect", "unsettled")
# So that a slowdown of just the threshold reaches it, whichever way the logarithms round.
_ROUNDING = 1e-9
# Of a logarithm. No true ratio is so large, and a much larger one would overflow.
_FARTHEST = 100
# Of a logarithm too: how far a benchmark's smallest value is from zero, past any threshold.
_ABOVE_ZERO = 10


def judge_pairs(
    timed: Sequence[Pair], attempts: Sequence[Rows], threshold: float | None
) -> tuple[list[Change], list[Gap]]:
    """Gives the changes of paired benchmarks, from the pairs of all attempts."""
    changes, gaps = [], []
    by_platform: defaultdict[str, list[int]] = defaultdict(list)
    timed = [_with_attempts(pair, attempts) for pair in timed]
    batches = _batches(timed)
    costs = [_costs(batch, threshold) for batch in batches]
    alarm = alarm_chance(costs, _sittings(batches))
    for batch, own in zip(batches, costs, strict=True):
        changes += _changes(batch, own, outcomes(own, _directed(batch), alarm))
    for change in changes:
        if change.outcome in _OPEN and change.pairs and change.pairs < fewest_pairs(alarm):
            by_platform[change.platform].append(change.pairs)
    for platform, counts in by_platform.items():
        message = (
            f"too few pairs of runs to show a slowdown of any size: {max(counts)} of the "
            f"{fewest_pairs(alarm)} that it takes. Allow more pairs or more time"
        )
        gaps.append(Gap(None, message, platform, about="few pairs", hides_nothing=True))
    return changes, gaps


def still_open(rows: Sequence[Measurement], suite: SuiteConfig, share: float) -> int:
    """Counts the benchmarks that a look with this share of the error rates leaves unsettled."""
    rows = [row for row in rows if not row.is_spread]
    pairs = map(with_lost_requests, paired(*with_own_bases({}, by_series(rows, suite.better))))
    batches = _batches([p for p in pairs if not fails(p.head) and not status_outcome(p)])
    costs = [_costs(batch, suite.threshold) for batch in batches]
    alarm = alarm_chance(costs, _sittings(batches))
    return sum(
        outcome in _OPEN
        for batch, own in zip(batches, costs, strict=True)
        for outcome in outcomes(own, _directed(batch), alarm, share)
    )


def _head(pair: Pair) -> Measurement:
    assert pair.head
    return pair.head


def _runs(pair: Pair) -> Paired:
    runs = _head(pair).paired
    assert runs
    return runs


def _with_attempts(pair: Pair, attempts: Sequence[Rows]) -> Pair:
    earlier = [row for rows in attempts if (row := rows.get(pair.series)) and row.paired]
    return pair._replace(head=pooled([*earlier, _head(pair)])) if earlier else pair


def _has_ratios(pair: Pair) -> bool:
    return min(map(min, _runs(pair).values)) > 0


def _batches(timed: Sequence[Pair]) -> list[list[Pair]]:
    """Groups the benchmarks by their number of pairs, to be tested together."""
    by_count: defaultdict[int, list[Pair]] = defaultdict(list)
    for pair in timed:
        by_count[len(_runs(pair).values)].append(pair)
    return list(by_count.values())


def _sittings(batches: Sequence[Sequence[Pair]]) -> int:
    """Counts the calls of `paritybot bench` that gave these pairs."""
    return max((len(_runs(pair).sittings) for batch in batches for pair in batch), default=1)


def _directed(batch: Sequence[Pair]) -> Flags:
    return np.array([_head(pair).better is not None for pair in batch])


def _sign(pair: Pair) -> int:
    return -1 if _head(pair).better == "higher" else 1


def _threshold(pair: Pair, configured: float | None) -> float:
    """Gives the config's before the run's own, which a pull request can edit."""
    return next(t for t in (configured, _runs(pair).threshold, DEFAULT_THRESHOLD) if t is not None)


def _costs(batch: Sequence[Pair], threshold: float | None) -> Costs:
    signs = np.array([_sign(pair) for pair in batch])
    logs = _logs(np.array([_runs(pair).values for pair in batch])) * signs[:, None, None]
    ratios = 1 + signs * np.array([_threshold(pair, threshold) for pair in batch])
    limits = signs * np.log(ratios.clip(_ROUNDING)) - _ROUNDING
    return Costs(logs[..., 0], logs[..., 1], limits.clip(_ROUNDING))


def _logs(values: Floats) -> Floats:
    """Gives each benchmark's logarithms, on a scale that goes on through zero and below it."""
    sizes = np.log(np.where(values, np.abs(values), np.finfo(float).max))
    smallest = sizes.min(axis=(1, 2), keepdims=True)
    return np.asarray(np.sign(values) * (sizes - smallest + _ABOVE_ZERO))


def _changes(batch: Sequence[Pair], costs: Costs, verdicts: Sequence[Outcome]) -> list[Change]:
    estimates, bounds = costs.estimate(), costs.interval(FALSE_CLEAR)
    changes = []
    for index, (pair, outcome) in enumerate(zip(batch, verdicts, strict=True)):
        logs = [estimates[index], *(bound[index] for bound in bounds or ())]
        change = _by_ratio(pair, outcome, logs) if _has_ratios(pair) else _by_means(pair, outcome)
        each = (costs.head[index] - costs.base[index]) if outcome != "unchanged" else ()
        by_pair = tuple(round(float(cost), 4) for cost in each)
        changes.append(replace(change, pairs=len(_runs(pair).values), by_pair=by_pair))
    return changes


def _by_ratio(pair: Pair, outcome: Outcome, logs: Sequence[float]) -> Change:
    """Gives the change from its estimate, which is followed by its bounds if it has any."""
    change, *bounds = (_fraction(_sign(pair) * log) for log in logs)
    base = median([value for value, _ in _runs(pair).values])
    return replace(
        change_of(pair, outcome),
        base=base,
        head=head if math.isfinite(head := base * (1 + change)) else None,
        change=change,
        low=min(change, *bounds) if bounds else None,
        high=max(change, *bounds) if bounds else None,
    )


def _by_means(pair: Pair, outcome: Outcome) -> Change:
    """Gives the change of a benchmark that measured zero or less, such as its allocations."""
    values = _runs(pair).values
    base, head = (mean(side) for side in zip(*values, strict=True))
    change, row = relative_change(base, head), _head(pair)
    # A side that is always zero may be a broken timer.
    is_doubtful = plain_outcome(base, head, row.better, 0, row.exact) == "changed"
    if is_doubtful and outcome in ("regressed", "improved"):
        outcome = "changed"
    return replace(change_of(pair, outcome), base=base, head=head, change=change)


def _fraction(log_ratio: float) -> float:
    return math.expm1(max(-_FARTHEST, min(log_ratio, _FARTHEST)))
