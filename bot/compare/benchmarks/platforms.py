"""Each platform's benchmarks beside the reference platform's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bot.compare.benchmarks.outcomes import side_by_side
from bot.compare.benchmarks.rows import Rows, by_series
from bot.model.benchmarks import Change, Measurement, PlatformComparison, Series
from bot.model.units import convert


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
    """Tools name their metrics differently, so any with a unit of the same kind will do."""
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
