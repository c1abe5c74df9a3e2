"""Judge a commit's attempts against a history."""

from dataclasses import dataclass

import numpy as np

from bot.compare.noise.arrays import Flags, Floats, fill_gaps, log_costs, median, present, quantile
from bot.compare.noise.level import NOISE_FLOOR, levels

MIN_RUNS = 5
MIN_EFFECT = 0.03


@dataclass(frozen=True)
class Judgement:
    """One entry per series. Where `judged` is false, flags are false and numbers are NaN."""

    judged: Flags
    regressed: Flags
    suspect: Flags
    improved: Flags
    level: Floats
    noise: Floats
    detectable: Floats
    whole_suite: bool


def judge(
    costs: Floats, heads: Floats, *, min_effect: float | None = None, exact: Flags | None = None
) -> Judgement:
    """Judge `heads` (attempts × series, newest last) against `costs` (runs × series)."""
    logs, attempts = log_costs(costs)[-100:], log_costs(np.atleast_2d(heads))
    judged = (present(logs) >= MIN_RUNS) & (present(attempts) > 0)
    if not judged.any():
        nothing = np.full(len(judged), np.nan)
        return Judgement(judged, judged, judged, judged, nothing, nothing, nothing, False)
    level = levels(logs)
    noise = np.fmax(quantile(np.abs(logs[1:] - level[:-1]), 0.7), NOISE_FLOOR)
    if exact is not None:
        noise = np.where(exact & (noise <= NOISE_FLOOR), 1e-9, noise)
    least = np.log1p(MIN_EFFECT if min_effect is None else min_effect)
    last = fill_gaps(logs)[-1]
    slower = attempts - np.maximum(level[-1], last)
    faster = np.minimum(level[-1], last) - attempts
    limit, doubt = np.maximum(5 * noise, least), np.maximum(3 * noise, least)
    doubted = judged & (quantile(slower, 0) > doubt)
    regressed = doubted & ((present(attempts) > 1) | (quantile(slower, 0) > limit))
    return Judgement(
        judged=judged,
        regressed=regressed,
        suspect=doubted & ~regressed,
        improved=judged & (median(faster) > limit),
        level=np.where(judged, np.exp(level[-1]), np.nan),
        noise=np.where(judged, np.expm1(noise), np.nan),
        detectable=np.where(judged, np.expm1(limit), np.nan),
        whole_suite=bool(judged.sum() >= 5 and regressed.sum() > judged.sum() / 2),
    )
