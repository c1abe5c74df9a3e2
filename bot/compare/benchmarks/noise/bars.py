"""The bar: how far above its level a series must land to count as slower."""

from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import Counts, Floats, median, present
from bot.compare.benchmarks.noise.profile import Profile, learn

MIN_RUNS = 5  # fewer values say nothing about noise
NOISES_ON_NEW_LEVEL = 2.0  # one value fixes a new level only to within about this
SHORT_HISTORY = 5  # margins are doubled at this many values, and 6% wider at four times as many
MIN_SUITE = 5  # fewer series say nothing about the suite as a whole


@dataclass(frozen=True)
class Rule:
    """A bar is some way up to the ceiling, plus a margin. benchmarks/verdict_tuning.py fits it."""

    ceiling_share: float  # 0 is the level or the baseline run, 1 the ceiling
    noises: float  # the margin in noise units...
    surprises: float  # ...and so many more for each unit of the suite's usual surprise


REGRESSED = Rule(ceiling_share=1.0, noises=0.5, surprises=4.0)
SUSPECT = Rule(ceiling_share=0.5, noises=0.9, surprises=1.4)
WHOLE_SUITE = Rule(ceiling_share=1.0, noises=3.0, surprises=0.0)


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

    def heights(self, attempts: Floats, rule: Rule, least: float) -> Floats:
        """The bar of each series in each attempt, above its level."""
        changes = attempts - self.series.level
        own = bar(self.series, rule) + self.series.drift(changes)
        worth_reporting = np.maximum(self.series.last, 0) + least
        return np.maximum(np.minimum(own, self._whole_suite(changes)), worth_reporting)

    def _whole_suite(self, changes: Floats) -> Floats:
        """Where the suite as a whole slowed, half of that slowdown is enough for any series."""
        if self.suite is None:
            return np.full((len(changes), 1), np.inf)
        typical = _typical(changes)
        slowed = typical - self.suite.level > bar(self.suite, WHOLE_SUITE)
        return np.where(slowed, typical / 2, np.inf)


def learn_bars(logs: Floats) -> Bars:
    series = learn(logs)
    typical = _typical(logs - series.level)
    return Bars(series, learn(typical) if present(typical)[0] >= MIN_RUNS else None)


def _typical(changes: Floats) -> Floats:
    """Runs × 1: the median change, where the run measured enough series."""
    return np.where(present(changes.T) >= MIN_SUITE, median(changes.T), np.nan)[:, None]
