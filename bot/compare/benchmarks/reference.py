"""The `reference` variant: a yardstick that ran on the same machine at the same time."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.compare.benchmarks.outcomes import side_by_side
from bot.compare.benchmarks.rows import Rows
from bot.model.changes import Change
from bot.model.measurements import Series

# The reference "slowed just as much" if it accounts for this share of a slowdown, in log terms.
# Both are noisy, so asking for all of it would miss half of the true cases.
_JUST_AS_MUCH = 0.75


def yardsticks(series: Iterable[Series], reference: str | None) -> set[Series]:
    """Where nothing else was measured beside it, the reference is the thing under test."""
    return {s._replace(variant=reference) for s in series if reference and s.variant != reference}


def with_reference(changes: Sequence[Change], measured_by: set[Series], name: str) -> list[Change]:
    """Lowers to `suspect` what the machine may have caused."""
    ratios = {c.series: c.cost_ratio for c in changes if c.variant == name}
    result = []
    for change in changes:
        slower = change.outcome in ("regressed", "suspect")
        if change.variant == name and change.series in measured_by:
            change = replace(change, yardstick=True)
            if slower:
                change = replace(change, outcome="suspect", reason="is_reference")
        elif slower and change.variant != name:
            own, theirs = change.cost_ratio, ratios.get(change.series._replace(variant=name))
            if own and theirs and theirs > 1 and math.log(theirs) >= _JUST_AS_MUCH * math.log(own):
                change = replace(change, outcome="suspect", reason="reference_slowed")
        result.append(change)
    return result


def against_reference(head: Rows, name: str) -> list[Change]:
    """Each other variant beside the reference, where both worked."""
    changes = (
        side_by_side(series, theirs, row)
        for series, row in head.items()
        if series.variant != name and (theirs := head.get(series._replace(variant=name)))
    )
    return [change for change in changes if change.change is not None]
