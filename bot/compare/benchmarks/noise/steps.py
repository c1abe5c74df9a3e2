"""Lasting changes of level in a history: the dashboard's shifts, and a branch's small steps."""

from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import (
    Counts,
    Floats,
    highest,
    log_costs,
    median,
    pack,
    packing,
    quantile,
    relative,
    trailing,
)

SIDE = 5  # values compared on each side of a step
MIN_AGREEING = 8  # of those ten, so that a shift shows once three runs have kept it
MAX_STRAYS = 1  # one spike nearby does not hide a shift
MIN_SHIFT = 0.03
MEMORY = 30  # values that say how much a series jitters, and how high it has been
JITTER_QUANTILE = 0.8  # of run-to-run changes: high enough to see a second mode...
JITTERS = 2.5  # ...and a shift is this many times as large
PLAIN_GAP = 2  # a plain step leaves a gap this many times the range of either side


@dataclass(frozen=True)
class Shift:
    series: int
    before: int  # the last run at the old level
    after: int  # the first run at the new level
    change: float  # 0.25 is 25% more cost


def shifts(costs: Floats) -> list[Shift]:
    """Gives every lasting step in runs × series, by series and then by run."""
    logs = log_costs(costs)
    if len(logs) < MIN_AGREEING:
        return []
    runs = packing(logs)
    step = lasting_steps(pack(logs, runs), MIN_SHIFT)
    return [
        Shift(int(s), int(runs[t, s]), int(runs[t + 1, s]), float(relative(step[t, s])))
        for s, t in np.argwhere(step.T)
    ]


def jitter_at(packed: Floats, rows: Counts, columns: Counts) -> Floats:
    """Gives at each place the run-to-run change that most of the latest stayed within."""
    moves = np.abs(np.diff(packed, axis=0, prepend=np.nan))
    return np.nan_to_num(quantile(trailing(moves, MEMORY)[:, rows, columns], JITTER_QUANTILE))


def lasting_steps(packed: Floats, least: float) -> Floats:
    """Gives the step after each value, or 0 where there is none over `least`."""
    old, new = _sides(packed)
    old_level, new_level = median(old), median(new)
    step, halfway = new_level - old_level, (old_level + new_level) / 2
    # Positive for a value on its own side of halfway.
    sides = np.concatenate([halfway - old, new - halfway]) * step
    is_step = (
        (np.abs(step) > least)
        & (sides[SIDE - 1] > 0)
        & (sides[-1] > 0)
        & (np.count_nonzero(sides > 0, axis=0) >= MIN_AGREEING)
        & (np.count_nonzero(sides <= 0, axis=0) <= MAX_STRAYS)
    )
    # A step is held to the jitter as it stood at its fifth value, so later runs never take it back.
    rows, columns = np.nonzero(is_step)
    usual = jitter_at(packed, np.minimum(rows + SIDE, len(packed) - 1), columns)
    is_step[rows, columns] = np.abs(step[rows, columns]) > JITTERS * usual
    is_step[2:] &= ~is_step[:-2]  # a stray just after a step makes it look like two
    return np.where(is_step, step, 0)


def without_plain_steps(packed: Floats) -> Floats:
    """Takes out the steps that need no estimate of noise to be seen, as in a short history."""
    old, new = _sides(packed)
    old_low, new_low = -highest(-old), -highest(-new)
    old_high, new_high = highest(old), highest(new)
    gap = np.maximum(new_low - old_high, old_low - new_high)
    plain = gap > np.maximum(
        PLAIN_GAP * np.maximum(old_high - old_low, new_high - new_low), MIN_SHIFT
    )
    plain &= ~np.isnan(old[-2] + new[-2])  # one value alone may be a spike
    flat = packed.copy()
    flat[1:] -= np.cumsum(np.where(plain, median(new) - median(old), 0), axis=0)
    return flat


def _sides(packed: Floats) -> tuple[Floats, Floats]:
    """Gives the values before and after each boundary. Both windows end beside it."""
    return trailing(packed, SIDE)[:, :-1], trailing(packed[::-1], SIDE)[:, ::-1][:, 1:]
