"""Lasting changes of level in a history, seen with hindsight."""

from dataclasses import dataclass

import numpy as np

from bot.compare.noise.arrays import Floats, log_costs, median

SIDE = 5
MIN_SHIFT = 0.03


@dataclass(frozen=True)
class Shift:
    series: int
    before: int  # the last run at the old level
    after: int  # the first run at the new level
    change: float  # 0.25 is 25% more cost


def shifts(costs: Floats) -> list[Shift]:
    found = []
    for series, column in enumerate(log_costs(costs).T):
        runs = np.flatnonzero(~np.isnan(column))
        values = column[runs]
        for at in range(SIDE, len(values) - SIDE + 1):
            old, new = values[at - SIDE : at], values[at : at + SIDE]
            if max(new.min() - old.max(), old.min() - new.max()) > MIN_SHIFT:
                change = float(np.expm1(median(new) - median(old)))
                found.append(Shift(series, int(runs[at - 1]), int(runs[at]), change))
    return found
