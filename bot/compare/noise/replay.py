"""Replay a history to measure the detector on it."""

from dataclasses import dataclass, field

import numpy as np

from bot.compare.noise.arrays import Floats
from bot.compare.noise.verdict import judge

SLOWDOWNS = (5, 10, 25, 50)
MIN_BACKTEST_RUNS = 20


@dataclass(frozen=True)
class Backtest:
    """Shares from 0 to 1. With no trials the history is `too_short` and there are no rates."""

    trials: int = 0
    false_alarm_rate: float | None = None  # untouched runs with a series called regressed
    suspect_rate: float | None = None  # untouched runs with a suspect series
    recall: dict[int, float] = field(default_factory=dict)  # by slowdown in percent
    whole_suite_recall: float | None = None  # every series 25% slower

    @property
    def too_short(self) -> bool:
        return self.trials == 0


def backtest(costs: Floats, *, min_effect: float | None = None) -> Backtest:
    if len(costs) < MIN_BACKTEST_RUNS or not costs.shape[1]:
        return Backtest()
    runs = range(max(10, len(costs) - 30), len(costs))
    seen = [judge(costs[:run], costs[run : run + 1], min_effect=min_effect) for run in runs]
    margin = np.array(
        [(1 + j.detectable) * j.level / costs[r] for j, r in zip(seen, runs, strict=True)]
    )
    return Backtest(
        trials=len(seen),
        false_alarm_rate=float(np.mean([j.regressed.any() for j in seen])),
        suspect_rate=float(np.mean([j.suspect.any() for j in seen])),
        recall={size: float(np.mean(margin < 1 + size / 100)) for size in SLOWDOWNS},
        whole_suite_recall=float(np.mean((margin < 1.25).any(axis=1))),
    )
