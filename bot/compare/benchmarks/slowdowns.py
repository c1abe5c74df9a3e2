"""Where each benchmark of a branch got worse, and whether it came back."""

from collections.abc import Mapping

import numpy as np

from bot.compare.benchmarks.matrix import cost_matrix
from bot.compare.benchmarks.noise.arrays import Floats, log_costs, relative
from bot.compare.benchmarks.noise.rises import rises
from bot.compare.benchmarks.noise.verdict import least_height
from bot.model.benchmarks import Measurement, Slowdown
from bot.model.history import History
from bot.model.units import Better


def slowdowns(
    history: History, *, threshold: float | None = None, better: Mapping[str, Better] = {}
) -> list[Slowdown]:
    """Every step for the worse and all creep, by first bad run and then by series.

    `history` holds the branch's newest run too. `threshold` and `better` are the suite's.
    """
    rows, costs = cost_matrix(history, better)
    least = None if threshold is None else least_height(threshold)
    columns = zip(rows, log_costs(costs).T, strict=True)
    found = [each for row, logs in columns for each in _of_series(row, logs, least)]
    return sorted(found, key=lambda slowdown: slowdown.first_bad)


def _of_series(row: Measurement, logs: Floats, least: float | None) -> list[Slowdown]:
    assert row.better
    runs = np.flatnonzero(~np.isnan(logs)).tolist()
    sign = 1 if row.better == "lower" else -1
    return [
        Slowdown(
            series=row.series,
            kind="creep" if rise.creep else "step",
            last_good=runs[rise.last_good],
            first_bad=runs[rise.first_bad],
            confirmed_at=None if rise.confirmed is None else runs[rise.confirmed],
            returned_at=None if rise.returned is None else runs[rise.returned],
            last_measured=runs[-1],
            before=float(np.exp(sign * rise.before)),
            after=float(np.exp(sign * rise.after)),
            unit=row.unit,
            better=row.better,
            noise=float(relative(np.array(rise.noise))),
        )
        for rise in rises(logs[runs], least)
    ]
