"""The bar: how far above its level a series must land to count as slower."""

from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import Counts, Floats, median, present
from bot.compare.benchmarks.noise.profile import Profile, learn
from bot.model.caching import cached_property

MIN_RUNS = 5  # fewer values say nothing about noise
NOISES_ON_NEW_LEVEL = 2.0  # one value fixes a new level only to within about this
SHORT_HISTORY = 5  # margins are doubled at this many values, and 6% wider at four times as many
MIN_SUITE = 3  # the median of two would let one slow series accuse the other

# A margin is so many noise units, and so many more for each unit of the suite's usual surprise.
NOISES, SURPRISES = 0.5, 4.0
WHOLE_SUITE_NOISES = 3.0


@dataclass(frozen=True)
class Confirmation:
    """What two and three attempts must pass. benchmarks/verdict_tuning.py fits it."""

    surprises_twice: float = 2.0
    noises_thrice: float = 2.0
    surprises_thrice: float = 0.5
    memory: int = 10  # runs for which a second level is expected to come again


def _over_spikes(profile: Profile, noises: float, surprises: float) -> Floats:
    """Gives the bar for one attempt or two, since a spike may last for two runs."""
    reach = np.maximum(_landed(profile), profile.ceiling)
    return np.asarray(reach + _margin(profile, noises, surprises))


def _over_second_level(profile: Profile, rule: Confirmation) -> Floats:
    """Gives the bar for three attempts. A lone spike does not come three times running.

    A height that the series has risen to twice lately is a second level, and that does.
    """
    recent = profile.own_recent[-rule.memory :]
    rises = np.minimum(recent, recent - np.fmin.accumulate(recent))
    second_level = np.sort(np.nan_to_num(rises), axis=0)[-2]
    margin = _margin(profile, rule.noises_thrice, rule.surprises_thrice)
    return np.asarray(np.maximum(_landed(profile) + margin, second_level + profile.own_noise))


def _landed(profile: Profile) -> Floats:
    """Allows for a high baseline run being the first of a new level, with noise on top."""
    base = np.maximum(profile.own_recent[-1], 0)
    return np.asarray(base + np.minimum(base / 2, NOISES_ON_NEW_LEVEL * profile.own_noise))


def _margin(profile: Profile, noises: float, surprises: float) -> Floats:
    units = (noises + surprises * profile.surprise) * short_history_factor(profile.values)
    return units * profile.own_noise


def short_history_factor(values: Counts) -> Floats:
    return np.asarray(1 + (SHORT_HISTORY / values) ** 2)


@dataclass(frozen=True)
class Bars:
    """Judges one direction: built from log costs it finds slowdowns, from their negatives gains."""

    series: Profile
    suite: Profile | None  # the median series, as one more series
    confirmation: Confirmation = Confirmation()

    def heights(self, changes: Floats) -> Floats:
        """Gives the bars above the level for one, two and three attempts, by attempt and series."""
        bars = self._own[:, None] + self.series.drift(changes)
        if self.suite:
            filled = _carried_over(changes)
            typical = _typical(filled)
            slowed = np.all(typical - self.suite.level > self._whole, axis=0)
            # In a small suite, one shift that has already landed moves the median too.
            slowed &= np.all(_typical(filled - self.series.last) > self.suite.own_noise)
            # If the suite slowed in every attempt, half as much is enough for any series.
            bars[slowed] = np.minimum(bars[slowed], typical / 2)
        return np.minimum.accumulate(bars)

    @cached_property
    def _own(self) -> Floats:
        once = _over_spikes(self.series, NOISES, SURPRISES)
        twice = _over_spikes(self.series, NOISES, self.confirmation.surprises_twice)
        return np.stack([once, twice, _over_second_level(self.series, self.confirmation)])

    @cached_property
    def _whole(self) -> Floats:
        assert self.suite
        once = _over_spikes(self.suite, WHOLE_SUITE_NOISES, 0)
        return np.concatenate([once, once, _over_second_level(self.suite, self.confirmation)])


def learn_bars(logs: Floats) -> Bars:
    series = learn(logs)
    typical = _typical(logs - series.level)
    return Bars(series, learn(typical) if present(typical)[0] >= MIN_RUNS else None)


def _typical(changes: Floats) -> Floats:
    """Gives each run's median change, where it measured enough series."""
    return np.where(present(changes.T) >= MIN_SUITE, median(changes.T), np.nan)[:, None]


def _carried_over(attempts: Floats) -> Floats:
    """Gives the whole suite after each attempt, since one job's median is not the suite's."""
    filled = attempts.copy()
    for row in range(1, len(filled)):
        filled[row] = np.where(np.isnan(filled[row]), filled[row - 1], filled[row])
    return filled
