"""Benchmarks side by side within one commit: platforms, and variants beside the `reference`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.compare.benchmarks.outcomes import side_by_side
from bot.compare.benchmarks.rows import Rows, by_series
from bot.model.benchmarks import Change, Measurement, PlatformComparison, Series
from bot.model.units import convert

# The reference "slowed just as much" if it accounts for this share of a slowdown, in log terms.
# Both are noisy, so asking for all of it would miss half of the true cases.
_JUST_AS_MUCH = 0.75


def compare_platforms(measurements: Sequence[Measurement], reference: str) -> PlatformComparison:
    platforms: defaultdict[str, Rows] = defaultdict(dict)
    for series, row in by_series(measurements).items():
        platforms[series.platform][series] = row
    theirs = platforms.pop(reference, None)
    if not theirs:
        return PlatformComparison(reference)
    changes = (c for platform, ours in platforms.items() for c in _beside(platform, ours, theirs))
    return PlatformComparison(reference, tuple(changes))


def _beside(platform: str, ours: Rows, theirs: Rows) -> Iterator[Change]:
    # With one group on each side there is nothing to confuse, whatever the files were called.
    start = 2 if all(len({series.group for series in rows}) == 1 for rows in (ours, theirs)) else 1
    by_name = {series[start:]: series for series in theirs}
    by_problem: defaultdict[str, list[Series]] = defaultdict(list)
    for series, row in theirs.items():
        if row.problem:
            by_problem[row.problem].append(series)

    matched = set()
    for series, row in ours.items():
        match = by_name.get(series[start:]) or _same_problem(
            row, [theirs[candidate] for candidate in by_problem.get(row.problem, ())]
        )
        matched.add(match)
        yield side_by_side(series, theirs[match] if match else None, row)
    for series, row in theirs.items():
        if series not in matched:
            yield side_by_side(series._replace(platform=platform), row, None)


def _same_problem(row: Measurement, candidates: list[Measurement]) -> Series | None:
    """Gives the best match. Tools name metrics differently, so any with a like unit will do."""
    comparable = [
        other
        for other in candidates
        if other.unit == row.unit
        or "ok" not in {row.status} & {other.status}
        or convert(1.0, other.unit, row.unit) is not None
    ]

    def likeness(other: Measurement) -> tuple[bool, ...]:
        return other.variant == row.variant, other.metric == row.metric, other.status == "ok"

    return max(comparable, key=likeness).series if comparable else None


def with_reference(changes: Sequence[Change], head: Rows, reference: str) -> list[Change]:
    """Lowers to `suspect` a reference variant's slowdown, and one that the reference shares."""
    # Where nothing else was measured beside it, the reference is the thing under test.
    references = {s._replace(variant=reference) for s in head if s.variant != reference}
    tools = _other_tools(head, reference)
    ratios = {c.series: c.cost_ratio for c in changes if c.variant == reference}
    result = []
    for change in changes:
        slower = change.outcome in ("regressed", "suspect")
        if change.series in references or change.variant in tools:
            change = replace(change, yardstick=True)
            if slower:
                change = replace(change, outcome="suspect", reason="is_reference")
        elif slower and change.variant != reference:
            own, theirs = change.cost_ratio, ratios.get(change.series._replace(variant=reference))
            if own and theirs and theirs > 1 and math.log(theirs) >= _JUST_AS_MUCH * math.log(own):
                change = replace(change, outcome="suspect", reason="reference_slowed")
        result.append(change)
    return result


def against_references(head: Rows, reference: str) -> dict[str, tuple[Change, ...]]:
    """Gives for each reference variant those under test beside it, where both worked."""
    tools = _other_tools(head, reference)
    by_problem = {(row.variant, row.platform, row.problem): row for row in head.values()}
    found: defaultdict[str, list[Change]] = defaultdict(list)
    for series, row in head.items():
        if series.variant == reference or series.variant in tools:
            continue
        for variant in (reference, *tools):
            theirs = head.get(series._replace(variant=variant))
            if row.problem and not theirs:
                theirs = by_problem.get((variant, row.platform, row.problem))
            if theirs and (change := side_by_side(series, theirs, row)).change is not None:
                found[variant].append(change)
    return {variant: tuple(changes) for variant, changes in found.items()}


def _other_tools(head: Rows, reference: str) -> list[str]:
    """Gives the variants that solve the reference's problems under other names, like hipBLASLt.

    They are reference variants too, provided that something else is left to be under test.
    """
    measured = [row for row in head.values() if row.variant == reference and row.problem]
    problems, names = {row.problem for row in measured}, {row.name for row in measured}
    solving = [row for row in head.values() if row.problem in problems]
    beside = {row.variant for row in solving if row.name in names}
    return sorted({row.variant for row in solving} - beside) if len(beside) > 1 else []
