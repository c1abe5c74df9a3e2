"""Column statistics over runs × series matrices that have holes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Counts = NDArray[np.intp]


def log_costs(costs: Floats) -> Floats:
    """Gives logarithms, so that a difference is a ratio. What is not positive is missing."""
    costs = np.asarray(costs, dtype=np.float64)
    return np.log(np.where(np.isfinite(costs) & (costs > 0), costs, np.nan))


def relative(log_change: Floats) -> Floats:
    """Turns a difference of logarithms into a share: 0.25 is 25% more. Absurd ones are infinite."""
    with np.errstate(over="ignore"):
        return np.expm1(log_change)


def present(block: Floats) -> Counts:
    return np.asarray(np.count_nonzero(~np.isnan(block), axis=0))


def quantile(block: Floats, q: float) -> Floats:
    """Gives what np.nanquantile does for each column, many times faster and with no warnings."""
    if not len(block):
        return np.full(block.shape[1:], np.nan)
    ordered = np.sort(block, axis=0)
    position = np.maximum(present(block) - 1, 0)[None] * q
    low = np.take_along_axis(ordered, np.floor(position).astype(np.intp), axis=0)
    high = np.take_along_axis(ordered, np.ceil(position).astype(np.intp), axis=0)
    return np.asarray((low + (high - low) * (position % 1))[0])


def median(block: Floats) -> Floats:
    return quantile(block, 0.5)


def trailing(block: Floats, size: int) -> Floats:
    """Gives size × runs × series: each run with the runs before it, and NaN before the first."""
    padded = np.concatenate([np.full((size - 1, block.shape[1]), np.nan), block])
    return np.moveaxis(sliding_window_view(padded, size, axis=0), -1, 0)


def highest(block: Floats) -> Floats:
    """Gives each column's highest value, skipping NaN."""
    return np.asarray(np.fmax.reduce(block, axis=0, initial=np.nan))


def packing(block: Floats) -> Counts:
    """Gives the row order that closes each column's holes, so that its values end last."""
    return np.argsort(~np.isnan(block), axis=0, kind="stable")


def pack(block: Floats, order: Counts) -> Floats:
    return np.take_along_axis(block, order, axis=0)


def unpack(packed: Floats, order: Counts) -> Floats:
    block = np.empty_like(packed)
    np.put_along_axis(block, order, packed, axis=0)
    return block
