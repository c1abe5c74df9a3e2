"""Judge a commit's attempts against a history."""

from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import (
    Flags,
    Floats,
    log_costs,
    pack,
    packing,
    present,
    relative,
)
from bot.compare.benchmarks.noise.attempts import decide, mostly_over
from bot.compare.benchmarks.noise.bars import MIN_RUNS, learn_bars

WINDOW = 100  # older runs are not read
DEFAULT_MIN_EFFECT = 0.03
DEFAULT_EXACT_MIN_EFFECT = 0.01
STILL = 0.001  # a count that moves less than this between runs has not moved
STILL_SHARE = 0.75  # a steady count stands still between most runs
ROUNDING = 1e-9  # so that equal values pass no bar, even with a threshold of zero


@dataclass(frozen=True)
class Judgement:
    """One entry per series. Where `judged` is false, flags are false and numbers are NaN."""

    judged: Flags
    regressed: Flags
    suspect: Flags
    improved: Flags
    level: Floats  # the expected cost
    noise: Floats  # 0.02 is ±2%
    detectable: Floats  # the smallest slowdown from `level` that would be called regressed
    whole_suite: bool


def judge(
    costs: Floats, heads: Floats, *, min_effect: float | None = None, exact: Flags | None = None
) -> Judgement:
    """Judge one commit on one platform of one suite.

    `costs` is runs × series, oldest first, ending with the baseline run; `heads` is attempts ×
    series, each attempt a separate measurement. Bigger is worse, and NaN is missing. `min_effect`
    is the smallest change worth reporting. `exact` marks counts, which need no noise model as
    long as their history is steady.
    """
    logs, attempts = log_costs(costs[-WINDOW:]), log_costs(heads)
    judged = (present(logs) >= MIN_RUNS) & (present(attempts) > 0)
    steady = np.zeros_like(judged) if exact is None else judged & exact
    steady[steady] = _is_steady(logs[:, steady])
    noisy = judged & ~steady

    regressed, suspect, improved = np.zeros((3, len(judged)), dtype=bool)
    level, noise, needed = np.full((3, len(judged)), np.nan)
    whole_suite = False

    if steady.any():
        least = least_height(min_effect, DEFAULT_EXACT_MIN_EFFECT)
        level[steady], noise[steady], needed[steady] = _latest(logs[:, steady]), 0, least
        changes = attempts[:, steady] - level[steady]
        regressed[steady] = mostly_over(changes, least)
        improved[steady] = mostly_over(-changes, least)

    if noisy.any():
        least = least_height(min_effect)
        slower, faster = learn_bars(logs[:, noisy]), learn_bars(-logs[:, noisy])
        level[noisy], noise[noisy] = slower.series.level, slower.series.noise
        found = decide(slower, attempts[:, noisy], least)
        regressed[noisy], suspect[noisy] = found.regressed, found.suspect
        needed[noisy], whole_suite = found.needed, found.whole_suite
        improved[noisy] = decide(faster, -attempts[:, noisy], least).regressed

    return Judgement(
        judged=judged,
        regressed=regressed,
        suspect=suspect,
        improved=improved,
        level=np.exp(level),
        noise=relative(noise),
        detectable=relative(needed),
        whole_suite=whole_suite,
    )


def least_height(min_effect: float | None, default: float = DEFAULT_MIN_EFFECT) -> float:
    return float(np.log1p(default if min_effect is None else min_effect)) + ROUNDING


def _latest(logs: Floats) -> Floats:
    return np.asarray(pack(logs, packing(logs))[-1])


def _is_steady(logs: Floats) -> Flags:
    """A count may step now and then, and one step may be reverted; more bouncing is noise."""
    steps = np.diff(pack(logs, packing(logs)), axis=0)
    moved = np.abs(steps) > STILL
    bounced = moved[:-1] & (np.abs(steps[:-1] + steps[1:]) < np.abs(steps[:-1]) / 2)
    mostly_still = moved.sum(axis=0) <= (1 - STILL_SHARE) * present(steps)
    return np.asarray(mostly_still & (bounced.sum(axis=0) <= 1))
