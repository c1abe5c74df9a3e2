"""The product's detector, in the shape that a scorer of verdicts asks for.

Each function takes (earlier runs × benchmarks, head run) and says which benchmarks regressed.
"""

import numpy as np

from bot.compare.benchmarks.noise import Flags, Floats, judge


def detector(history: Floats, head: Floats) -> Flags:
    return judge(history, head[None]).regressed


def rerun_detector(history: Floats, head: Floats) -> Flags:
    """Whether this attempt counts towards a confirmation.

    The scorer asks about each of two attempts and takes those flagged in both. That is close to
    `judge(history, [first, second]).regressed`, which asks that a whole suite slow in both.
    """
    return judge(history, np.stack([head, head])).regressed
