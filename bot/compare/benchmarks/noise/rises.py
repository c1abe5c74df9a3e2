"""One series' changes for the worse, in log cost.

Each is decided from the values up to the one that confirms it, so later runs never take it back.
"""

from dataclasses import dataclass
from statistics import median_low

import numpy as np

from bot.compare.benchmarks.noise.arrays import Flags, Floats, highest, median, quantile, trailing
from bot.compare.benchmarks.noise.bars import MIN_RUNS, short_history_factor
from bot.compare.benchmarks.noise.steps import (
    JITTERS,
    MEMORY,
    MIN_SHIFT,
    SIDE,
    jitter_at,
    lasting_steps,
)

# Two runs are less evidence than five, so they must clear the record by twice as much...
JUMP_JITTERS = 2 * JITTERS
MIN_JUMP = 0.1  # ...and by this, which even quiet series do for a run or two
DOUBLING = float(np.log(2))
JITTER_TO_DEVIATION = 0.55  # for a bell curve

CREEP_SPANS = (30, 100)
CREEP_SIDE = 10  # values in each of the two levels compared
MIN_CREEP = 0.05


@dataclass(frozen=True)
class Rise:
    """Positions count the series' own values."""

    last_good: int
    first_bad: int
    confirmed: int | None
    returned: int | None
    before: float
    after: float
    noise: float
    creep: bool = False


def rises(logs: Floats, threshold: float | None = None) -> list[Rise]:
    """Gives the rises in `logs`, which has no holes, from a `threshold` that is a logarithm too."""
    smallest = MIN_SHIFT if threshold is None else threshold
    if len(logs) < 2 or np.ptp(logs) <= min(smallest, MIN_SHIFT):
        return []
    jitter = jitter_at(logs[:, None], np.arange(len(logs)), np.zeros(len(logs), dtype=np.intp))
    least = np.maximum(JITTERS * jitter, smallest)
    steps = _steps(logs, jitter, least, threshold)
    return [*steps, *_creep(logs, jitter, least, steps)]


def _steps(logs: Floats, jitter: Floats, least: Floats, threshold: float | None) -> list[Rise]:
    """Finds the steps. The next value confirms a jump, and five values a smaller step."""
    bar = _jump_bar(logs, jitter, threshold)
    jumped = logs > bar
    kept = np.zeros_like(jumped)
    steps = lasting_steps(logs[:, None], MIN_SHIFT if threshold is None else threshold)
    kept[1 : 1 - SIDE] = steps[: 1 - SIDE, 0] > 0

    found: list[Rise] = []
    level_began = 0
    for at in np.flatnonzero(jumped | kept).tolist():
        repeated = jumped[at] and at + 1 < len(logs) and logs[at + 1] > bar[at]
        confirmed = at + 1 if repeated else at + SIDE - 1 if kept[at] else None
        known = confirmed if confirmed is not None and not jumped[at] else at - 1
        before = float(np.median(logs[max(at - SIDE, level_began) : at]))
        after = float(median_low(logs[at : (confirmed or at) + 1]))
        if after - before <= min(least[known], bar[at] - before):
            continue  # the step before it, seen again
        back = _back(logs, before, after, least[known])
        returned = _first_return(back, at + 1 if confirmed is None else confirmed)
        noise = JITTER_TO_DEVIATION * float(jitter[known])
        found.append(Rise(at - 1, at, confirmed, returned, before, after, noise))
        if confirmed is not None:
            level_began = at
    return found


def _jump_bar(logs: Floats, jitter: Floats, threshold: float | None) -> Floats:
    """Gives what each value must exceed, going by the values before it."""
    values = np.arange(1, len(logs))
    margin = np.maximum(JUMP_JITTERS * jitter[:-1], MIN_JUMP * short_history_factor(values))
    # With too few values to know the noise, a verdict goes by the threshold or by a doubling.
    plain = np.minimum(margin, DOUBLING) if threshold is None else threshold
    margin = np.where(values < MIN_RUNS, plain, np.maximum(margin, threshold or 0))
    return np.append(np.inf, highest(_latest(logs, MEMORY))[:-1] + margin)


def _creep(logs: Floats, jitter: Floats, least: Floats, steps: list[Rise]) -> list[Rise]:
    """Finds a level above that of 30 or 100 values ago, by more than the steps between explain."""
    if len(logs) < CREEP_SPANS[0] + CREEP_SIDE:
        return []
    level = median(_latest(logs, CREEP_SIDE))
    rest = logs.copy()
    for step in steps:
        if step.confirmed is not None:
            rest[step.first_bad : step.returned] -= step.after - step.before
    windows = _latest(rest, CREEP_SIDE)
    low, high = quantile(windows, 0.25), quantile(windows, 0.75)
    spans = np.zeros(len(logs), dtype=int)
    for span in CREEP_SPANS[::-1]:
        # Not the newest values, which may yet turn out to be a step.
        now = np.arange(span + CREEP_SIDE - 1, len(logs) - SIDE + 1)
        risen = np.minimum(low[now] - high[now - span], level[now] - level[now - span])
        spans[now[risen > np.maximum(least[now], MIN_CREEP)]] = span

    found: list[Rise] = []
    start = 0
    while (at := _first(spans > 0, start)) is not None:
        origin = at - int(spans[at])
        before = float(level[origin])
        back = _back(level, before, float(level[at]), least[at]) & (spans == 0)
        returned = _first(back[: 1 - SIDE], at + 1)
        after = float(level[-1 if returned is None else at])
        noise = JITTER_TO_DEVIATION * float(jitter[at])
        found.append(Rise(origin, at, at + SIDE - 1, returned, before, after, noise, creep=True))
        start = len(logs) if returned is None else returned
    return found


def _back(logs: Floats, before: float, after: float, least: float) -> Flags:
    """Tells which values are back: nearer the old level than the new, and no step above it."""
    return logs <= before + min((after - before) / 2, least)


def _first_return(back: Flags, start: int) -> int | None:
    """Finds where a rise ended. One good value among bad ones counts only if it is the newest."""
    return _first(back & np.append(back[1:], True), start)


def _first(flags: Flags, start: int) -> int | None:
    found = np.flatnonzero(flags[start:])
    return start + int(found[0]) if len(found) else None


def _latest(values: Floats, size: int) -> Floats:
    """Gives size × values: each with those before it."""
    return trailing(values[:, None], size)[..., 0]
