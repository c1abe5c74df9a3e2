"""The cost to expect next, and how far runs usually land from it. All in log cost."""

import numpy as np

from bot.compare.benchmarks.noise.arrays import (
    Floats,
    log_costs,
    median,
    present,
    quantile,
    relative,
    trailing,
)
from bot.compare.benchmarks.noise.steps import without_plain_steps

LEVEL_RUNS = 5  # a median of five ignores two spikes and follows a shift after three runs
HALF_LIFE = 25  # runs after which an error counts half as much towards the noise
CLIP_QUANTILE = 0.9  # larger errors are clipped: they are spikes and shifts, not usual noise
MEAN_TO_DEVIATION = 1.2  # from the clipped mean error to the standard deviation of a bell curve
SHORT = 30  # with fewer values, clipping does not cover the three errors that one step causes


def levels(packed: Floats) -> Floats:
    """Row t is the level after run t."""
    return median(trailing(packed, LEVEL_RUNS))


def forecast_errors(packed: Floats, level: Floats) -> Floats:
    """How far each run landed from the level before it. A step is not an error."""
    errors = packed - trailing(level, 2)[0]
    short = (present(packed) >= LEVEL_RUNS) & (present(packed) < SHORT)
    if short.any():
        flat = without_plain_steps(packed[-SHORT:, short])
        errors[-SHORT:, short] = flat - trailing(levels(flat), 2)[0]
    return np.asarray(errors)


def clip_outliers(errors: Floats) -> Floats:
    most = quantile(np.abs(errors), CLIP_QUANTILE)
    return np.clip(errors, -most, most)


def recent_mean(block: Floats) -> Floats:
    weights = 0.5 ** (np.arange(len(block))[::-1] / HALF_LIFE)
    total = weights @ ~np.isnan(block)
    return np.asarray(weights @ np.nan_to_num(block) / np.where(total > 0, total, 1))


def usual_noise(errors: Floats) -> Floats:
    return MEAN_TO_DEVIATION * recent_mean(np.abs(clip_outliers(errors)))


def noise_band(costs: Floats) -> tuple[Floats, float]:
    """For one series' chart: the level at each run that has a cost, and the relative noise."""
    logs = log_costs(costs)
    known = ~np.isnan(logs)
    band = np.full_like(logs, np.nan)
    if not known.any():
        return band, np.nan
    packed = logs[known, None]
    level = levels(packed)
    band[known] = np.exp(level[:, 0])
    return band, float(relative(usual_noise(forecast_errors(packed, level)))[0])
