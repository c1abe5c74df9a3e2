"""The cost to expect next: a short memory, which restarts after a shift."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bot.compare.noise.arrays import Floats, fill_gaps, log_costs, median, quantile

WINDOWS = (3, 7, 15)
AGREEMENT = 3.0
NOISE_FLOOR = 0.004


def levels(logs: Floats) -> Floats:
    """Row t is the level after run t: the longest median that the shorter ones agree with."""
    filled = fill_gaps(logs)
    noise = np.fmax(1.05 * median(np.abs(np.diff(filled, axis=0))), NOISE_FLOOR)
    level, agreed, shorter = filled, np.ones(logs.shape, dtype=bool), 0
    for size in WINDOWS:
        padded = np.pad(filled, ((size - 1, 0), (0, 0)), mode="edge")
        middle = np.sort(sliding_window_view(padded, size, axis=0), axis=-1)[..., size // 2]
        if shorter:
            agreed &= np.abs(middle - level) < AGREEMENT * noise / np.sqrt(shorter)
        level, shorter = np.where(agreed, middle, level), size
    return level


def noise_band(costs: Floats) -> tuple[Floats, Floats]:
    """The level and the usual relative noise at each run, in the shape of `costs`."""
    logs = log_costs(costs)
    if not logs.size:
        return logs, logs
    matrix = logs.reshape(len(logs), -1)
    level = levels(matrix)
    noise = quantile(np.abs(matrix[1:] - level[:-1]), 0.7) + np.zeros_like(level)
    return np.exp(level).reshape(logs.shape), np.expm1(noise).reshape(logs.shape)
