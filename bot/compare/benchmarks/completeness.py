"""Whether the head ran all that its baseline did. These jobs stay green when they crash."""

from collections import defaultdict
from collections.abc import Sequence

from bot.compare.benchmarks.rows import Pair
from bot.config.schema import Suite
from bot.model.notices import Gap

# A platform and a group.
Place = tuple[str, str]
_NAME_WIDTH = 100


def may_hide(gaps: Sequence[Gap], place: Place) -> bool:
    return any(gap.test_file is None and gap.hides(*place) for gap in gaps)


def shortfalls(
    pairs: Sequence[Pair], rules: Suite, known: Sequence[Gap], partial: bool
) -> tuple[list[Gap], set[Place]]:
    """The new gaps, and every place where an absent row is unknown rather than removed."""
    base: defaultdict[Place, set[tuple[str, str]]] = defaultdict(set)
    head: defaultdict[Place, set[tuple[str, str]]] = defaultdict(set)
    sources: dict[Place, set[str]] = defaultdict(set)
    for series, before, after in pairs:
        if before:
            base[series[:2]].add((series.name, series.case))
        if after:
            head[series[:2]].add((series.name, series.case))
            sources[series[:2]].add(after.source)
    totals: defaultdict[str, int] = defaultdict(int)
    for (platform, _), rows in head.items():
        totals[platform] += len(rows)

    gaps: list[Gap] = []
    unknown = set()
    for place, before_rows in base.items():
        platform, group = place
        seen = head.get(place, set())
        optional = platform in rules.platforms and rules.platforms[platform].optional
        left_out = (partial and not seen) or (optional and not totals[platform])
        if left_out or may_hide([*known, *gaps], place):
            unknown.add(place)
        elif expected := rules.expect.get(group) or rules.expect.get(""):
            # Whoever checks `expect` reports this gap. A count with no group is the platform's.
            if (len(seen) if group and rules.expect.get(group) else totals[platform]) < expected:
                unknown.add(place)
        elif len(seen) < len(before_rows):
            unknown.add(place)
            if platform and not totals[platform]:
                message = f"{platform} has no benchmark results, though its baseline has"
                gaps.append(Gap(None, message, platform))
            else:
                gaps.append(_short_group(place, before_rows, seen, sources[place]))
    return gaps, unknown


def _short_group(
    place: Place, base: set[tuple[str, str]], head: set[tuple[str, str]], sources: set[str]
) -> Gap:
    platform, group = place
    where = " on ".join(filter(None, (group or "The run", platform)))
    if not head:
        return Gap(None, f"{where} has no benchmarks; its baseline has {len(base):,}", *place)
    missing = base - head
    first = " ".join(filter(None, min(missing)))
    if len(first) > _NAME_WIDTH:
        first = first[: _NAME_WIDTH - 1] + "…"
    others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
    message = (
        f"{where} has fewer benchmarks than its baseline, {len(head):,} against {len(base):,}, "
        f"so it may have been cut short. Missing: {first}{others}"
    )
    return Gap(min(sources) or None if len(sources) == 1 else None, message, *place)
