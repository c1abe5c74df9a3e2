"""Machine drift: what a series' peers say about the machine that a run landed on."""

import math
from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import Counts, Floats, present
from bot.compare.benchmarks.noise.level import clip_outliers

PEERS = 3  # the closest few say the most, and their median ignores one that really changed
MIN_ERRORS = 12  # over fewer runs, series move together by chance
MAX_CANDIDATES = 256  # peers come from an even sample, so that cost grows linearly with the suite


@dataclass(frozen=True)
class Peers:
    columns: Counts  # peers × series
    slopes: Floats  # peers × series: how far the series moves when that peer moves by 1

    def drift(self, changes: Floats) -> Floats:
        """The part of each change (runs × series) that the peers predict."""
        a, b, c = np.moveaxis(changes[:, self.columns] * self.slopes, 1, 0)
        # The median without a sort. Where a peer is missing, this is one of the others.
        middle: Floats = np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c))
        return np.nan_to_num(middle)


def find_peers(errors: Floats) -> Peers:
    """For each series, those whose errors have followed its own most closely."""
    seasoned = present(errors) >= MIN_ERRORS
    candidates = np.flatnonzero(seasoned)
    if len(candidates) <= PEERS:
        shape = (PEERS, len(seasoned))
        return Peers(np.zeros(shape, dtype=np.intp), np.zeros(shape))
    candidates = candidates[:: math.ceil(len(candidates) / MAX_CANDIDATES)]

    clipped = np.nan_to_num(clip_outliers(errors))  # or one wild run would choose the peers
    lengths = np.linalg.norm(clipped[:, candidates], axis=0) + 1e-12
    likeness = clipped.T @ (clipped[:, candidates] / lengths)
    likeness[candidates, np.arange(len(candidates))] = -np.inf  # never its own peer
    best = np.argpartition(likeness, -PEERS, axis=1)[:, -PEERS:]
    slopes = np.maximum(np.take_along_axis(likeness, best, axis=1), 0) / lengths[best]
    return Peers(candidates[best].T, slopes.T * seasoned)
