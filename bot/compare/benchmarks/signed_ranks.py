"""The test behind paired verdicts: signed ranks, in which undisturbed runs count most.

Chance decides which side of a pair runs first. So if the sides are alike, each pair is as likely to
favour one as the other, whatever the machine does, and the test's error rate is exact.

Arrays have a row for each benchmark and a column for each pair. They hold logarithms of costs, so
higher is worse and a difference is a ratio.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Counts = NDArray[np.int64]

# Beyond this the normal curve is close, and errs on the safe side.
_MOST_COUNTED_EXACTLY = 200
_HALVINGS = 20


@dataclass(frozen=True)
class Costs:
    base: Floats
    head: Floats
    # For each benchmark, the smallest slowdown that matters.
    limit: Floats

    def may_move(self) -> Flags:
        """Tells which benchmarks could reach their limit, had their pairs run in other orders.

        The rest cannot give a false alarm, so they need no share of the error rate (Tarone's
        rule). Half of the ranks' sum takes more than a quarter of the pairs.
        """
        far = np.abs(self.head - self.base) >= self.limit[:, None]
        return np.asarray(far.mean(axis=1) > 0.25)

    def rank_sums(self, shift: Floats) -> tuple[Counts, Counts]:
        """Gives the ranks' sums over the pairs where the head is worse by over `shift`, and under.

        Each run is scored by the square root of its place among all runs. A disturbance only adds
        time, so a gap between two fast runs tells much, and a spike tells little.
        """
        pairs = self.base.shape[1]
        scores = np.sqrt(_places(np.hstack([self.base, self.head - shift[:, None]])) + 0.5)
        gaps = scores[:, pairs:] - scores[:, :pairs]
        in_order = np.take_along_axis(gaps, np.abs(gaps).argsort(axis=1, kind="stable"), axis=1)
        ranks = np.arange(1, pairs + 1)
        return (ranks * (in_order > 0)).sum(axis=1), (ranks * (in_order < 0)).sum(axis=1)

    def estimate(self) -> Floats:
        """Gives the shift at which the pairs favour neither side."""
        return self._last_shift(lambda over, under: over >= under)

    def interval(self, chance: float) -> tuple[Floats, Floats] | None:
        """Gives the bounds that each miss by this chance, or None if the pairs are too few."""
        pairs = self.base.shape[1]
        if pairs < fewest_pairs(chance):
            return None
        bar = critical_sum(pairs, chance)
        low = self._last_shift(lambda over, _: over >= bar)
        return low, self._last_shift(lambda _, under: under < bar)

    def _last_shift(self, holds: Callable[[Counts, Counts], Flags]) -> Floats:
        gaps = self.head - self.base
        low, high = gaps.min(axis=1), gaps.max(axis=1)
        # The verdict is taken at the limit, so starting there keeps the two in agreement.
        shift = self.limit.clip(low, high)
        for _ in range(_HALVINGS):
            held = holds(*self.rank_sums(shift))
            low, high = np.where(held, shift, low), np.where(held, high, shift)
            shift = (low + high) / 2
        return shift


def fewest_pairs(chance: float) -> int:
    """Gives how many pairs must all agree before that is rarer than `chance`."""
    return math.ceil(-math.log2(chance))


@lru_cache(maxsize=1024)
def critical_sum(pairs: int, chance: float) -> int:
    """Gives the lowest sum of ranks that two like sides reach by at most this chance."""
    total = pairs * (pairs + 1) // 2
    if pairs > _MOST_COUNTED_EXACTLY:
        spread = math.sqrt(total * (2 * pairs + 1) / 12)
        return math.ceil(total / 2 - NormalDist().inv_cdf(chance) * spread + 0.5)
    chances = np.zeros(total + 1)
    chances[0] = 0.5**pairs
    for rank in range(1, pairs + 1):
        chances[rank:] = chances[rank:] + chances[:-rank]
    # The sums are symmetric, so the rare high ones are as many as the rare low ones.
    return total + 1 - int((chances.cumsum() <= chance).sum())


def _places(values: Floats) -> Counts:
    """Gives for each value how many in its row are lower, so that equal values share a place."""
    order = values.argsort(axis=1)
    rises = np.diff(np.take_along_axis(values, order, axis=1), axis=1, prepend=-np.inf) > 0
    places = np.empty_like(order)
    lower = np.maximum.accumulate(rises * np.arange(values.shape[1]), axis=1)
    np.put_along_axis(places, order, lower, axis=1)
    return places
