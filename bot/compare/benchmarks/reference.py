"""The `reference` variant: a yardstick that ran on the same machine at the same time."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.compare.benchmarks.outcomes import side_by_side
from bot.compare.benchmarks.rows import Rows
from bot.model.benchmarks import Change

# The reference "slowed just as much" if it accounts for this share of a slowdown, in log terms.
# Both are noisy, so asking for all of it would miss half of the true cases.
_JUST_AS_MUCH = 0.75


def with_reference(changes: Sequence[Change], head: Rows, reference: str) -> list[Change]:
    """Lowers to `suspect` the yardsticks' own slowdowns, and those that the reference shares."""
    # Where nothing else was measured beside it, the reference is the thing under test.
    yardsticks = {s._replace(variant=reference) for s in head if s.variant != reference}
    tools = _other_tools(head, reference)
    ratios = {c.series: c.cost_ratio for c in changes if c.variant == reference}
    result = []
    for change in changes:
        slower = change.outcome in ("regressed", "suspect")
        if change.series in yardsticks or change.variant in tools:
            change = replace(change, yardstick=True)
            if slower:
                change = replace(change, outcome="suspect", reason="is_reference")
        elif slower and change.variant != reference:
            own, theirs = change.cost_ratio, ratios.get(change.series._replace(variant=reference))
            if own and theirs and theirs > 1 and math.log(theirs) >= _JUST_AS_MUCH * math.log(own):
                change = replace(change, outcome="suspect", reason="reference_slowed")
        result.append(change)
    return result


def against_yardsticks(head: Rows, reference: str) -> dict[str, tuple[Change, ...]]:
    """For each yardstick, the variants under test beside it, where both worked."""
    tools = _other_tools(head, reference)
    by_problem = {(row.variant, row.platform, row.problem): row for row in head.values()}
    found: defaultdict[str, list[Change]] = defaultdict(list)
    for series, row in head.items():
        if series.variant == reference or series.variant in tools:
            continue
        for yardstick in (reference, *tools):
            theirs = head.get(series._replace(variant=yardstick))
            if row.problem and not theirs:
                theirs = by_problem.get((yardstick, row.platform, row.problem))
            if theirs and (change := side_by_side(series, theirs, row)).change is not None:
                found[yardstick].append(change)
    return {variant: tuple(changes) for variant, changes in found.items()}


def _other_tools(head: Rows, reference: str) -> list[str]:
    """Variants that solve the reference's problems under names of their own, as hipBLASLt does.

    They are yardsticks too, provided that something else is left to be under test.
    """
    measured = [row for row in head.values() if row.variant == reference and row.problem]
    problems, names = {row.problem for row in measured}, {row.name for row in measured}
    solving = [row for row in head.values() if row.problem in problems]
    beside = {row.variant for row in solving if row.name in names}
    return sorted({row.variant for row in solving} - beside) if len(beside) > 1 else []
