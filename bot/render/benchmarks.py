"""The benchmark part of a report."""

from collections.abc import Sequence
from typing import Any

from bot.model.changes import BenchmarkComparison, Change, PlatformComparison, VersionChange
from bot.render.benchmark_cells import Labels, movement, once_each, table, value
from bot.render.document import Block, counted

_JSON_KEYS = "platform group name case variant metric unit base head change outcome"


def change_json(change: Change) -> dict[str, Any]:
    return {key: getattr(change, key) for key in _JSON_KEYS.split()}


def benchmark_headline(comparison: BenchmarkComparison) -> list[str]:
    counts = {
        "broken benchmark": len(once_each(comparison.having("broken"))),
        "slower benchmark": len(once_each(comparison.having("regressed"))),
    }
    return [counted(count, noun) for noun, count in counts.items() if count]


def _changes(changes: Sequence[Change]) -> list[Block]:
    columns = Labels.among(changes).columns() | {
        "Base": lambda c: value(c.base, c.unit),
        "Head": lambda c: value(c.head, c.unit),
        "Change": movement,
        "Outcome": lambda c: c.outcome,
    }
    return [table(columns, changes)] if changes else []


def benchmark_blocks(
    comparison: BenchmarkComparison, versions: Sequence[VersionChange], *, full: bool
) -> list[Block]:
    return _changes([c for c in comparison.changes if c.outcome != "unchanged"])


def platform_blocks(comparison: PlatformComparison) -> list[Block]:
    return _changes(comparison.changes)
