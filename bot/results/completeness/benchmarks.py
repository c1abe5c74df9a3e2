"""Whether the head ran all that its baseline did. These jobs stay green when they crash."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Pair
from bot.model.manifest import Place
from bot.model.notices import Gap, Scope, is_hidden

_NAME_WIDTH = 100
# One or two benchmarks may be skipped on purpose. When more lose their times at once and leave
# none, the profiler has failed.
_FEWEST_FOR_A_LOST_TIMER = 3


def shortfalls(
    pairs: Sequence[Pair], suite: SuiteConfig, known: Sequence[Gap], partial: bool
) -> tuple[list[Gap], set[Place]]:
    """The new gaps, and every place where an absent row is unknown rather than removed."""
    places: defaultdict[Place, list[Pair]] = defaultdict(list)
    for pair in pairs:
        places[pair.series[:2]].append(pair)
    arrived = {pair.series[:2] for pair in pairs if pair.head}
    platforms = {platform for platform, _ in arrived}

    gaps: list[Gap] = []
    unknown = set()
    for place, rows in places.items():
        platform, group = place
        chosen = partial and (place not in arrived or _left_out_whole(rows))
        left_out = chosen or (suite.is_optional(platform) and platform not in platforms)
        # Whoever checks `expect` has passed its gaps in.
        is_counted = bool(suite.expect.get(group) or suite.expect.get(""))
        if left_out or is_hidden(Scope(*place), [*known, *gaps]):
            unknown.add(place)
        elif platform and platform not in platforms and not is_counted:
            message = f"no benchmark results on {platform}, though the baseline has them"
            gaps.append(Gap(None, message, platform, about="no benchmarks", kind="absent"))
            unknown.add(place)
        elif lack := (not is_counted and _fewer_rows(rows)) or _lost_variant(rows, partial):
            gaps.append(_gap(place, rows, lack))
            unknown.add(place)
        elif lack := _lost_timer(rows):
            gaps.append(_gap(place, rows, lack))
    return gaps, unknown


def _left_out_whole(rows: Sequence[Pair]) -> bool:
    """Only whole benchmarks are absent, and from JSON, which unlike a table cannot stop early."""
    ran = {pair.series.name for pair in rows if pair.head}
    absent = {pair.series.name for pair in rows if not pair.head}
    is_json = all(pair.head.source.endswith(".json") for pair in rows if pair.head)
    return is_json and bool(absent) and not absent & ran


def _fewer_rows(rows: Sequence[Pair]) -> str:
    base = {pair.series[2:4] for pair in rows if pair.base}
    head = {pair.series[2:4] for pair in rows if pair.head}
    if len(head) >= len(base):
        return ""
    if not head:
        return f"has no benchmarks, though its baseline has {len(base):,}"
    missing = base - head
    first = " ".join(filter(None, min(missing)))
    if len(first) > _NAME_WIDTH:
        first = first[: _NAME_WIDTH - 1] + "…"
    others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
    return (
        f"has fewer benchmarks than its baseline, {len(head):,} against {len(base):,}: it was cut "
        f"short, or the config should expect {len(head)}. Missing: {first}{others}"
    )


def _lost_variant(rows: Sequence[Pair], partial: bool) -> str:
    """A backend that wrote nothing leaves the number of rows as it was."""
    base = {pair.series.variant for pair in rows if pair.base} - {""}
    head = {pair.series.variant for pair in rows if pair.head} - {""}
    if partial or len(head) >= len(base) or not any(pair.head for pair in rows):
        return ""
    lost = ", ".join(sorted(base - head))[:_NAME_WIDTH]
    return f"has no results for {lost}, though its baseline has them"


def _lost_timer(rows: Sequence[Pair]) -> str:
    lost = {
        series[2:4]
        for series, base, head in rows
        if base and head and (base.status, head.status) == ("ok", "untimed")
    }
    if len(lost) < _FEWEST_FOR_A_LOST_TIMER or any(p.head and p.head.status == "ok" for p in rows):
        return ""
    return f"has no timings, though its baseline timed {len(lost):,} of these benchmarks"


def _gap(place: Place, rows: Sequence[Pair], lack: str) -> Gap:
    platform, group = place
    sources = {pair.head.source for pair in rows if pair.head}
    was_read_from = {pair.base.source for pair in rows if pair.base}
    file = sources.pop() if len(sources) == len(was_read_from) == 1 else None
    where = " on ".join(filter(None, (group or "the run", platform)))
    timed = sum(1 for pair in rows if pair.head and pair.head.status != "untimed")
    gap = Gap(file or None, f"{where} {lack}", platform, group, about=f"benchmarks {timed}")
    return gap if any(pair.head for pair in rows) else replace(gap, kind="absent")
