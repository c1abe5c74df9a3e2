"""The cost to expect next, and how far runs usually land from it. All in log cost."""

import numpy as np

from bot.compare.benchmarks.noise.arrays import (
    Floats,
    log_costs,
    median,
    pack,
    packing,
    present,
    quantile,
    relative,
    trailing,
    unpack,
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


def noise_band(costs: Floats) -> tuple[Floats, Floats]:
    """For a chart: the level at each run and the series' relative noise, shaped like `costs`.

    Takes one series or runs × series. Both are NaN where the cost is missing.
    """
    logs = log_costs(costs)
    if not logs.size:
        return logs, logs
    matrix = logs.reshape(len(logs), -1)
    order = packing(matrix)
    packed = pack(matrix, order)
    level = levels(packed)
    noise = usual_noise(forecast_errors(packed, level))
    missing = np.isnan(matrix)
    return (
        np.where(missing, np.nan, np.exp(unpack(level, order))).reshape(logs.shape),
        np.where(missing, np.nan, relative(noise)).reshape(logs.shape),
    )
