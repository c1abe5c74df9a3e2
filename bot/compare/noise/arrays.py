"""Column statistics over runs × series matrices that have holes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Counts = NDArray[np.intp]


def log_costs(costs: Floats) -> Floats:
    """Logarithms, so that a difference is a ratio. What is not a positive number is missing."""
    costs = np.asarray(costs, dtype=np.float64)
    return np.log(np.where(np.isfinite(costs) & (costs > 0), costs, np.nan))


def present(block: Floats) -> Counts:
    return np.asarray(np.count_nonzero(~np.isnan(block), axis=0))


def quantile(block: Floats, q: float) -> Floats:
    """Per column, skipping NaN: np.nanquantile without its warnings, and many times faster."""
    if not len(block):
        return np.full(block.shape[1:], np.nan)
    ordered = np.sort(block, axis=0)
    position = np.maximum(present(block) - 1, 0)[None] * q
    low = np.take_along_axis(ordered, np.floor(position).astype(np.intp), axis=0)
    high = np.take_along_axis(ordered, np.ceil(position).astype(np.intp), axis=0)
    return np.asarray((low + (high - low) * (position % 1))[0])


def median(block: Floats) -> Floats:
    return quantile(block, 0.5)


def fill_gaps(block: Floats) -> Floats:
    """Repeat the previous value in each hole; holes at the start take the first value."""
    known = ~np.isnan(block)
    rows = np.where(known, np.arange(len(block))[:, None], known.argmax(axis=0))
    return np.take_along_axis(block, np.maximum.accumulate(rows, axis=0), axis=0)
