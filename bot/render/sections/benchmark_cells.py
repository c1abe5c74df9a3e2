"""How one benchmark is worded: its name, its change, its recent runs."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from bot.model.benchmarks import Change
from bot.model.masking import mask_name, shortened
from bot.model.units import direction, shown
from bot.render.document import Code, Table, Text, joined, table_of

Column = Callable[[Change], Text]
_BARS = "▁▂▃▄▅▆▇█"
# A convolution's command is this long, and any of its flags may be what sets it apart.
_NAME_WIDTH = 200
# Longer names go in the last column, or they would push the figures out of sight.
_LONG_NAME = 70
_NUMERIC = ("Base", "Head", "Change", "Usual noise", "Detectable", "Rows")
_PROBLEMS = {"failed": "did not run", "wrong": "wrong answer", "untimed": "not timed"}
_REASONS = {
    "reference_slowed": "the reference slowed as much, so suspect the machine",
    "is_reference": "the reference, not the code under test",
    "within_spread": "within the spread of its own samples",
    "confirmed": "confirmed by another attempt",
    "not_repeated": "not so in another attempt",
}


@dataclass(frozen=True)
class Labels:
    """Names a benchmark by only the parts that tell it from the others in the report."""

    parts: tuple[str, ...]

    @classmethod
    def among(cls, changes: Sequence[Change]) -> "Labels":
        parts = ("platform", "group", "variant", "metric")
        shown = [p for p in parts if len({getattr(c, p) for c in changes} - {""}) > 1]
        # A time or a rate says what it is, but "2.4×" or a bare number does not.
        if "metric" not in shown and not all(direction(change.unit) for change in changes):
            shown.append("metric")
        return cls(tuple(shown))

    def benchmark(self, change: Change) -> Text:
        return joined([Code(mask_name(n), _NAME_WIDTH) for n in (change.name, change.case)], " ")

    def columns(self, *left_out: str) -> dict[str, Column]:
        def part(name: str) -> Column:
            return lambda change: Code(mask_name(getattr(change, name)), 60)

        parts = {name.title(): part(name) for name in self.parts if name not in left_out}
        return {"Benchmark": self.benchmark, **parts}


def table(
    columns: Mapping[str, Column], changes: Sequence[Change], numeric: Sequence[str] = ()
) -> Table:
    if "Benchmark" in columns and any(len(c.name) + len(c.case) > _LONG_NAME for c in changes):
        columns = dict(sorted(columns.items(), key=lambda column: column[0] == "Benchmark"))
    return replace(table_of(columns, changes), numeric=(*_NUMERIC, *numeric))


def once_each(changes: Iterable[Change]) -> list[Change]:
    """The first change of each benchmark, however many metrics it has."""
    first: dict[tuple[str, ...], Change] = {}
    for change in changes:
        first.setdefault(change.benchmark, change)
    return list(first.values())


def largest_first(changes: Iterable[Change]) -> list[Change]:
    def size(change: Change) -> float:
        if change.change is None or change.change <= -1:
            return math.inf
        return abs(math.log1p(change.change))

    return sorted(changes, key=size, reverse=True)


def worst_first(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: change.cost_ratio or 1.0, reverse=True)


def problem(change: Change) -> Text:
    words = _PROBLEMS.get(change.status or "", "")
    return joined([words, Code("" if change.detail == words else change.detail)], ": ")


def remark(change: Change) -> Text:
    """Why the verdict is what it is, and what else changed."""
    hardware = "other hardware" if change.other_hardware else ""
    reason = _REASONS.get(change.reason or "", "")
    return joined([hardware, reason, Code(change.detail, _NAME_WIDTH)], "; ")


def value(amount: float | None, unit: str) -> str:
    """The writers escape plain words too, so a unit from a file is safe here."""
    return "" if amount is None else shown(amount, shortened(unit, 40))


def percent(fraction: float) -> str:
    return f"{fraction:,.0%}" if abs(fraction) >= 0.0995 else f"{fraction:.1%}".replace(".0%", "%")


def signed(fraction: float) -> str:
    size = percent(abs(fraction))
    return size if size == "0%" else ("+" if fraction > 0 else "−") + size


def movement(change: Change) -> str:
    """'29% slower', '3.1× faster', '12% more', or '+4%' where no direction is known."""
    if change.base is None or change.head is None:
        return ""
    if change.change is None:
        return "" if change.head == change.base else "from zero"
    if change.better is None or change.base < 0 or percent(abs(change.change)) == "0%":
        return signed(change.change)
    rose = change.change > 0
    if change.is_speed:
        word = "slower" if rose == (change.better == "lower") else "faster"
    else:
        word = "higher" if rose else "lower"
    return f"{_size(change.change + 1)} {word}"


def _size(ratio: float) -> str:
    """Beyond double, '3.1×' reads better than '210%' or '68%'."""
    if ratio >= 1.995 or 0 < ratio <= 0.5:
        times = max(ratio, 1 / ratio)
        return f"{times:.1f}×" if times < 9.95 else f"{times:,.0f}×"
    return percent(abs(ratio - 1))


def sparkline(values: Sequence[float]) -> str:
    if len(values) < 3:
        return ""
    low, span = min(values), max(values) - min(values)
    steps = (
        round((v - low) / span * (len(_BARS) - 1)) if 0 < span < math.inf else 0 for v in values
    )
    return "".join(_BARS[step] for step in steps)
