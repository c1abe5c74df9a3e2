"""What pairs of runs say of each benchmark, and when there are enough of them.

A verdict is one test on all the pairs. Stopping early would add to its errors, so the run stops
only at set looks, and only if every benchmark passes a stricter test there.
"""

import math
from collections.abc import Sequence

import numpy as np

from bot.compare.benchmarks.signed_ranks import Costs, Flags, critical_sum
from bot.model.benchmarks import Outcome

# The chance of blaming any benchmark of an unchanged suite. All early looks together may add as
# much again, which makes 1%.
FALSE_ALARM = 0.005
# The chance of clearing a benchmark whose slowdown is just the threshold, and so of each end of an
# interval being wrong. The early looks may double this too.
FALSE_CLEAR = 0.025
# A suspect passes a test that is so many times more lenient.
_SUSPECT = 10
# Each look comes 30% later than the last, and spends 30% of the error rate that is left.
_FIRST_LOOK, _STEP = 10, 0.3


def look_at(pairs: int) -> float | None:
    """Gives the share of the error rates that a look after so many pairs spends, if one is due."""
    due, share = _FIRST_LOOK, _STEP
    while due < pairs:
        due, share = math.ceil(due * (1 + _STEP)), share * (1 - _STEP)
    return share if due == pairs else None


def alarm_chance(suite: Sequence[Costs], sittings: int = 1) -> float:
    """Gives each benchmark's part of the false alarms.

    Each sitting is another look at the pairs. By the square, their parts have a finite sum.
    """
    return FALSE_ALARM / sittings**2 / max(1, sum(int(costs.may_move().sum()) for costs in suite))


def outcomes(costs: Costs, directed: Flags, alarm: float, share: float = 1) -> list[Outcome]:
    """Gives each benchmark's outcome. Those that are not `directed` may be worse either way."""
    pairs = costs.base.shape[1]
    proven, likely, clear = (
        critical_sum(pairs, chance * share) for chance in (alarm, alarm * _SUSPECT, FALSE_CLEAR)
    )
    worse, better = costs.rank_sums(np.zeros_like(costs.limit))
    over_limit, under_limit = costs.rank_sums(costs.limit)
    over_gain, under_gain = costs.rank_sums(-costs.limit)
    is_worse, is_better = over_limit > under_limit, under_gain > over_gain
    regressed, improved = is_worse & (worse >= proven), is_better & (better >= proven)
    rules: dict[Outcome, Flags] = {
        "changed": ~directed & (regressed | improved),
        "regressed": regressed,
        "improved": improved,
        "unchanged": (under_limit >= clear) & np.where(directed, ~is_better, over_gain >= clear),
        "suspect": directed & is_worse & (worse >= likely),
        "unsettled": np.ones_like(directed),
    }
    names = list(rules)
    return [names[first] for first in np.argmax(list(rules.values()), axis=0)]
