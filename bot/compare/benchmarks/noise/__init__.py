"""Tell a slowdown from noise by each series' history, as docs/explanations/verdicts.md says."""

from bot.compare.benchmarks.noise.arrays import Flags, Floats
from bot.compare.benchmarks.noise.bars import MIN_RUNS
from bot.compare.benchmarks.noise.profile import noise_band
from bot.compare.benchmarks.noise.replay import Backtest, Rates, backtest
from bot.compare.benchmarks.noise.steps import shifts
from bot.compare.benchmarks.noise.verdict import Judgement, judge

__all__ = [
    "MIN_RUNS",
    "Backtest",
    "Flags",
    "Floats",
    "Judgement",
    "Rates",
    "backtest",
    "judge",
    "noise_band",
    "shifts",
]
