"""Telling what has stopped being run from what is only run less often."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike

# Workflows end at different times, and one now and then fails.
_SLACK = 2


class Timeline:
    """A branch's commits that had results. One that is run every night counts once a day."""

    def __init__(self, runs: Iterable[tuple[str, datetime]]) -> None:
        first: dict[object, datetime] = {}
        for sha, created_at in sorted(runs, key=lambda run: run[1]):
            first.setdefault((sha, created_at.date()), created_at)
        self._times = list(first.values())

    def __len__(self) -> int:
        return len(self._times)

    def places(self, times: Iterable[datetime]) -> list[int]:
        return [bisect_right(self._times, time) for time in times]

    def has_stopped(self, places: ArrayLike) -> bool:
        """It has now missed well over twice as many commits as it usually does between runs."""
        own = np.unique(places)
        if len(self) - own[-1] <= _SLACK:
            return False
        usual = np.quantile(np.diff(own) - 1, 0.9) if len(own) > 1 else 0
        return bool(len(self) - own[-1] > 2 * usual + _SLACK)
