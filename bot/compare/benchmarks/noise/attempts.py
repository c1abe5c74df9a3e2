"""Weigh a commit's attempts together: generous with suspects, strict on the joint evidence."""

from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import Flags, Floats, highest, pack, present
from bot.compare.benchmarks.noise.bars import Bars
from bot.compare.benchmarks.threshold import MOST_ATTEMPTS

MIN_ONE_FINDING = 5  # fewer series are each a finding of their own


@dataclass(frozen=True)
class Decision:
    regressed: Flags
    suspect: Flags
    needed: Floats  # the height that `regressed` asked for
    whole_suite: bool


def decide(bars: Bars, attempts: Floats, least: float) -> Decision:
    """Every attempt must pass a bar, which is lower for two than for one, and lowest for three.

    A series is suspect for as long as the attempts still to come could confirm it.
    """
    # A re-run may measure one job alone. Row n is then each series' own nth measurement.
    in_order = pack(attempts, np.argsort(np.isnan(attempts), axis=0, kind="stable"))
    changes, count = in_order - bars.series.level, present(attempts)
    high, middle, low = bars.heights(changes)
    bar = np.where(count == 1, high, np.where(count == 2, middle, low))

    # The bars allow for the machine and this does not, so one attempt on a fast one may miss it.
    worth_reporting = np.maximum(bars.series.last, 0) + least
    worse = mostly_over(changes, worth_reporting)
    whole_suite = is_whole_suite(worse & _repeatedly_over(changes, bar))
    if whole_suite:
        bar = low
    regressed = worse & _repeatedly_over(changes, bar)
    possible = (changes > worth_reporting).any(axis=0) & _repeatedly_over(changes, low)
    return Decision(
        regressed=regressed,
        suspect=possible & ~regressed & (count < MOST_ATTEMPTS),
        needed=np.maximum(highest(np.where(np.isnan(changes), np.nan, bar)), worth_reporting),
        whole_suite=whole_suite,
    )


def is_whole_suite(slowed: Flags) -> bool:
    return bool(len(slowed) >= MIN_ONE_FINDING and slowed.mean() > 0.5)


def mostly_over(changes: Floats, bar: Floats | float) -> Flags:
    return np.asarray(2 * np.count_nonzero(changes > bar, axis=0) > present(changes))


def _repeatedly_over(changes: Floats, bar: Floats) -> Flags:
    """In all of up to three attempts. Of more, most will do, or enough re-runs would clear any."""
    over = np.count_nonzero(changes > bar, axis=0)
    enough = over >= np.minimum(present(changes), MOST_ATTEMPTS)
    return np.asarray(enough & mostly_over(changes, bar))
