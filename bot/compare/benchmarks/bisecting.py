"""Which side of a step a commit is on."""

import math
from collections.abc import Sequence
from statistics import median

from bot.model.benchmarks import Side

_ERRORS = 3  # standard errors by which the other level must be ruled out
_MARGIN = 0.15  # of the step, on each side of halfway: a level in between is a third one
_BEYOND = 1.0  # in steps: further outside the two levels, something else has happened


def side_of(values: Sequence[float], *, good: float, bad: float, noise: float) -> Side:
    """`values` are one commit's measurements. The rest are as a `Slowdown` gives them.

    A wrong answer blames the wrong commit, so any doubt is `ambiguous`: measure again.
    """
    usable = [value for value in values if 0 < value < math.inf]
    if not usable or min(good, bad) <= 0 or good == bad:
        return "ambiguous"
    step = math.log(bad / good)
    # 0 is the good level and 1 the bad one, whichever way the metric points.
    places = [math.log(value / good) / step for value in usable]
    error = _ERRORS * math.log1p(noise) / abs(step) / math.sqrt(len(places))
    place = median(places)
    far = max(0.5 + _MARGIN, error)
    if not -_BEYOND - error <= place <= 1 + _BEYOND + error:
        return "ambiguous"
    if place > far and 2 * sum(each > 0.5 for each in places) > len(places):
        return "bad"
    if place < 1 - far and 2 * sum(each < 0.5 for each in places) > len(places):
        return "good"
    return "ambiguous"
