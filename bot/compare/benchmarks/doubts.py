"""Benchmarks that moved, where nothing says whether that is bad."""

import json
from collections import defaultdict
from collections.abc import Sequence

from bot.compare.benchmarks.threshold import plain_outcome
from bot.model.benchmarks import Change
from bot.model.masking import shortened
from bot.model.notices import Gap
from bot.model.results import on_platform
from bot.model.units import Better

_WAYS: tuple[Better, ...] = ("lower", "higher")
_NO_NAME = ("", "value", "size")
_MOST_NAMED = 10


def unknown_directions(changes: Sequence[Change], threshold: float | None) -> list[Gap]:
    """A gap for each move that would fail the check if it were the wrong way."""
    moved: defaultdict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if change.better is None and not change.yardstick and _is_large(change, threshold):
            moved[change.name if change.metric in _NO_NAME else change.metric].append(change)
    gaps = []
    for key, own in list(moved.items())[:_MOST_NAMED]:
        first = own[0]
        more = f", and {len(own) - 1:,} more like it moved" if len(own) > 1 else ""
        line = f"better: {{{json.dumps(_glob(key), ensure_ascii=False)}: higher}}"
        message = (
            f"{_named(first)} went from {first.base:.4g} to {first.head:.4g}{more}. Its file does "
            f"not say which way is better: put `{line}`, or `lower`, in this suite's config"
        )
        gaps.append(Gap(None, message, first.platform, first.group, about=f"direction of {key}"))
    return gaps


def changed_units(changes: Sequence[Change]) -> list[Gap]:
    """Where the unit names the metric, a slip in it reads as one metric gone and another new."""
    by_benchmark: defaultdict[tuple[str, ...], list[Change]] = defaultdict(list)
    for change in changes:
        by_benchmark[change.benchmark].append(change)
    gaps = []
    for own in by_benchmark.values():
        by_outcome = {change.outcome: change for change in own}
        old, new = by_outcome.get("removed"), by_outcome.get("added")
        if len(own) == 2 and old and new and old.unit != new.unit and new.status == "ok":
            message = (
                f"{_named(new)} was in {old.unit or 'no unit'!r} and is now in "
                f"{new.unit or 'no unit'!r}, which does not convert, so it was not compared"
            )
            gaps.append(Gap(None, message, new.platform, new.group, about=f"unit of {new.name}"))
    return gaps[:_MOST_NAMED]


def _is_large(change: Change, threshold: float | None) -> bool:
    base, head = change.base, change.head
    if change.outcome != "changed" or base is None or head is None:
        return False
    return any(plain_outcome(base, head, way, threshold, False) == "regressed" for way in _WAYS)


def _named(change: Change) -> str:
    words = " ".join(filter(None, (change.name, change.case, change.variant)))
    return shortened(words, 200) + on_platform(change.platform)


def _glob(name: str) -> str:
    """Braces would capture."""
    return name.replace("{", "?").replace("}", "?").replace("`", "?")
