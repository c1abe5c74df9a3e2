"""The bar: how far above its level a series must land to count as slower."""

from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import Counts, Floats, median, present
from bot.compare.benchmarks.noise.profile import Profile, learn

MIN_RUNS = 5  # fewer values say nothing about noise
NOISES_ON_NEW_LEVEL = 2.0  # one value fixes a new level only to within about this
SHORT_HISTORY = 5  # margins are doubled at this many values, and 6% wider at four times as many
MIN_SUITE = 3  # the median of two would let one slow series accuse the other


@dataclass(frozen=True)
class Rule:
    """A bar is some way up to the ceiling, plus a margin. benchmarks/verdict_tuning.py fits it."""

    ceiling_share: float  # 0 is the level or the baseline run, 1 the ceiling
    noises: float  # the margin in noise units...
    surprises: float  # ...and so many more for each unit of the suite's usual surprise


ONCE = Rule(ceiling_share=1.0, noises=0.5, surprises=4.0)
TWICE = Rule(ceiling_share=1.0, noises=0.5, surprises=2.0)  # a spike may last for two runs
THRICE = Rule(ceiling_share=0.25, noises=1.5, surprises=0.5)
WHOLE_SUITE = Rule(ceiling_share=1.0, noises=3.0, surprises=0.0)  # in place of ONCE and TWICE


def bar(profile: Profile, rule: Rule) -> Floats:
    """Before drift, which depends on the run being judged."""
    base = np.maximum(profile.own_last, 0)
    # A high baseline run may be the first of a new level, with noise still to come on top.
    landed = base + np.minimum(base / 2, NOISES_ON_NEW_LEVEL * profile.own_noise)
    reach = np.maximum(landed, base + rule.ceiling_share * (profile.ceiling - base))
    margin = profile.own_noise * (rule.noises + rule.surprises * profile.surprise)
    return np.asarray(reach + margin * short_history_factor(profile.values))


def short_history_factor(values: Counts) -> Floats:
    return np.asarray(1 + (SHORT_HISTORY / values) ** 2)


@dataclass(frozen=True)
class Bars:
    """Judges one direction: built from log costs it finds slowdowns, from their negatives gains."""

    series: Profile
    suite: Profile | None  # the median series, as one more series

    def heights(self, changes: Floats, thrice: Rule) -> Floats:
        """3 × attempts × series: the bars for one, two and three attempts, above the level."""
        drift, filled = self.series.drift(changes), _carried_over(changes)
        typical, since_baseline = _typical(filled), _typical(filled - self.series.last)

        def whole_suite(rule: Rule) -> Floats:
            """If the suite slowed in every attempt, half as much is enough for any series."""
            slowed = self.suite and np.all(
                (typical - self.suite.level > bar(self.suite, rule))
                # In a small suite, one shift that has already landed moves the median too.
                & (since_baseline > self.suite.own_noise)
            )
            return typical / 2 if slowed else np.full_like(typical, np.inf)

        bars = [
            np.minimum(bar(self.series, own) + drift, whole_suite(whole))
            for own, whole in ((ONCE, WHOLE_SUITE), (TWICE, WHOLE_SUITE), (thrice, thrice))
        ]
        return np.minimum.accumulate(bars)


def learn_bars(logs: Floats) -> Bars:
    series = learn(logs)
    typical = _typical(logs - series.level)
    return Bars(series, learn(typical) if present(typical)[0] >= MIN_RUNS else None)


def _typical(changes: Floats) -> Floats:
    """Runs × 1: the median change, where the run measured enough series."""
    return np.where(present(changes.T) >= MIN_SUITE, median(changes.T), np.nan)[:, None]


def _carried_over(attempts: Floats) -> Floats:
    """The whole suite as it stood after each attempt, since one job's median is not the suite's."""
    filled = attempts.copy()
    for row in range(1, len(filled)):
        filled[row] = np.where(np.isnan(filled[row]), filled[row - 1], filled[row])
    return filled
