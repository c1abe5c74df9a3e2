"""How benchmarks are worded: the name and change of one, and the means and tally of many."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean

from bot.model.benchmarks import BenchmarkComparison, Change, Outcome, about_speed
from bot.model.masking import mask_name, shortened
from bot.model.units import direction, shown
from bot.render.document import (
    COMMENT_ROWS,
    Code,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    counted,
    joined,
    table_of,
)
from bot.render.sections.test_cells import MOST_ROWS

Column = Callable[[Change], Text]
_BARS = "▁▂▃▄▅▆▇█"
# A convolution's command is this long, and any of its flags may be what sets it apart.
_NAME_WIDTH = 200
# Longer names go in the last column, or they would push the figures out of sight.
_LONG_NAME = 70
_NUMERIC = ("Base", "Head", "Change", "Usual noise", "Detectable", "Rows", "Pairs")
_PROBLEMS = {"failed": "did not run", "wrong": "wrong answer", "untimed": "not timed"}
_REASONS = {
    "reference_slowed": "the reference slowed as much, so suspect the machine",
    "is_reference": "the reference, not the code under test",
    "within_spread": "within the spread of its own samples",
    "confirmed": "confirmed by another attempt",
    "not_repeated": "not so in another attempt",
    "beyond_machine": "far more than the other benchmarks moved",
    "disturbed": "the run was disturbed",
}
_MOST_VARIANTS_IN_A_LINE = 3
_NO_CREDIT = ("improved", "unchanged", "unsettled", "changed")
# A benchmark with several metrics counts once, under the first of these that it has.
_PRECEDENCE: tuple[Outcome, ...] = (
    *("broken", "regressed", "suspect", "unsettled", "fixed", "still_failing"),
    *("improved", "changed", "unchanged", "added", "removed"),
)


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
    columns: Mapping[str, Column],
    changes: Sequence[Change],
    numeric: Sequence[str] = (),
    most: int = MOST_ROWS,
) -> Table:
    if "Benchmark" in columns and any(len(c.name) + len(c.case) > _LONG_NAME for c in changes):
        columns = dict(sorted(columns.items(), key=lambda column: column[0] == "Benchmark"))
    longer = partial(table, columns, changes, numeric)
    first = table_of(columns, changes[:most])
    return replace(first, numeric=(*_NUMERIC, *numeric), total=len(changes), longer=longer)


def once_each(changes: Iterable[Change]) -> list[Change]:
    """Gives the first change of each benchmark, however many metrics it has."""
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


def each_name_first(changes: Sequence[Change]) -> Sequence[Change]:
    """Keeps one benchmark's many cases and metrics from pushing the others out of a comment."""
    if len(changes) <= COMMENT_ROWS:
        return changes
    seen = Counter[object]()

    def repeats(change: Change) -> tuple[int, int]:
        seen.update([change.benchmark, change.name])
        return seen[change.benchmark], seen[change.name]

    return sorted(changes, key=repeats)


def worst_first(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: change.cost_ratio or 1.0, reverse=True)


def problem(change: Change) -> Text:
    # Its detail counts the requests that failed, and the others did run.
    words = "" if change.failures and change.detail else _PROBLEMS.get(change.status or "", "")
    return joined([words, Code("" if change.detail == words else change.detail)], ": ")


def remark(change: Change) -> Text:
    """Says why the verdict is what it is, and what else changed."""
    hardware = "other hardware" if change.other_hardware else ""
    reason = _REASONS.get(change.reason or "", "")
    failed = f"{change.failures} requests or checks failed" if change.failures else ""
    return joined([hardware, reason, failed, Code(change.detail, _NAME_WIDTH)], "; ")


def value(amount: float | None, unit: str) -> str:
    """Gives an amount with its unit. A file's unit is safe, as writers escape plain words too."""
    return "" if amount is None else shown(amount, shortened(unit, 40))


def percent(fraction: float) -> str:
    return f"{fraction:,.0%}" if abs(fraction) >= 0.0995 else f"{fraction:.1%}".replace(".0%", "%")


def signed(fraction: float) -> str:
    size = percent(abs(fraction))
    return size if size == "0%" else ("+" if fraction > 0 else "−") + size


def movement(change: Change) -> str:
    """Gives '29% slower', '3.1× faster', '12% higher', or '+4%' where no direction is known."""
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
    """Words a ratio. Beyond double, '3.1×' reads better than '210%' or '68%'."""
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


def with_ratio(changes: Iterable[Change]) -> list[Change]:
    return [c for c in changes if c.change is not None and c.change > -1 and (c.base or 0) > 0]


def _mean_of(changes: Sequence[Change]) -> Change:
    """Gives the mean as a change from 1. The rows all have a ratio, and share a direction."""
    ratio = geometric_mean(1 + (change.change or 0) for change in changes)
    return replace(changes[0], base=1.0, head=ratio, change=ratio - 1)


def main_means(changes: Sequence[Change]) -> Text:
    """Gives one line with the geometric mean of the commonest metric, for each variant.

    Averaging times with allocations, or a compiler with its reference, would mean nothing.
    """
    valid = [change for change in with_ratio(changes) if change.better]
    valid = [change for change in valid if change.is_speed] or valid
    kinds = Counter((change.metric, change.better) for change in valid)
    main = max(kinds, key=kinds.__getitem__, default=None)
    variants: defaultdict[str, list[Change]] = defaultdict(list)
    for change in valid:
        if (change.metric, change.better) == main:
            variants[change.variant].append(change)
    means = {variant: rows for variant, rows in variants.items() if len(rows) > 1}
    if not main or not 0 < len(means) <= _MOST_VARIANTS_IN_A_LINE:
        return ""
    parts = [
        joined([Code(variant, 60) if len(variants) > 1 else "", movement(_mean_of(rows))], " ")
        for variant, rows in means.items()
    ]
    metric: list[Span] = [" of ", Code(main[0], 60)] if len(kinds) > 1 else []
    return ["geometric mean", *metric, ": ", *joined(parts, ", ")]


def means_table(changes: Sequence[Change], labels: Labels, title: str) -> Table:
    """Gives a mean for each group, or for each kernel where kernels mostly have several shapes."""
    valid = with_ratio(changes)
    kernels = {change.series._replace(case="") for change in valid}
    per_kernel = len(valid) >= 2 * len(kernels)

    sets: defaultdict[tuple[str, ...], list[Change]] = defaultdict(list)
    for c in valid:
        name = c.name if per_kernel else ""
        sets[name, c.platform, c.group, c.variant, c.metric, c.better or ""].append(c)
    counts = {
        replace(_mean_of(rows), name=key[0], case=""): len(rows)
        for key, rows in sorted(sets.items())
    }
    columns: dict[str, Column] = labels.columns() | {
        "Rows": lambda mean: f"{counts[mean]:,}",
        title: movement,
    }
    return table(columns, list(counts), numeric=(title,))


def worse_word(changes: Sequence[Change]) -> str:
    return "slower" if about_speed(changes) else "regressed"


def better_word(changes: Sequence[Change]) -> str:
    return "faster" if about_speed(changes) else "improved"


def counts_for_itself(change: Change) -> bool:
    """Tells whether a change counts. It is no credit that a reference variant held or gained."""
    is_beside = change.yardstick or change.reason == "spread"
    return not is_beside or change.outcome not in _NO_CREDIT


def benchmark_counts(comparison: BenchmarkComparison) -> Counter[Outcome]:
    own = [change for change in comparison.changes if counts_for_itself(change)]
    ranked = sorted(own, key=lambda change: _PRECEDENCE.index(change.outcome))
    return Counter(change.outcome for change in once_each(ranked))


def tally(comparison: BenchmarkComparison) -> Paragraph:
    counts = benchmark_counts(comparison)
    words = {
        "regressed": worse_word(comparison.having("regressed")),
        "improved": better_word(comparison.having("improved")),
        "still_failing": "still failing",
    }
    parts = [f"{count:,} {words.get(outcome, outcome)}" for outcome, count in counts.items()]
    if comparison.unexcused:
        why = "" if any(change.reason for change in comparison.unexcused) else " with no baseline"
        parts.append(f"{len(once_each(comparison.unexcused)):,} failing{why}")
    if comparison.without_baseline:
        parts.append(f"{comparison.without_baseline:,} measured with no baseline")
    means = main_means([change for change in comparison.changes if not change.yardstick])
    line = joined([", ".join(parts), means, _pairs_basis(comparison), _basis(comparison)])
    return Paragraph([Strong("Benchmarks"), " ", *line])


def _pairs_basis(comparison: BenchmarkComparison) -> str:
    most = max((change.pairs or 0 for change in comparison.changes), default=0)
    return f"{counted(most, 'pair')} of runs" if most else ""


def _basis(comparison: BenchmarkComparison) -> str:
    unpaired = (change for change in comparison.changes if not change.pairs)
    compared = [c for c in unpaired if c.better and None not in (c.base, c.head)]
    learned = {change.benchmark for change in compared if change.noise is not None}
    if not learned:
        rule = "5% is suspect, 2× fails"
        if comparison.threshold is not None:
            rule = percent(comparison.threshold)
        why = "too little history" if comparison.history_runs else "no history"
        return f"{why}, so threshold only ({rule})" if compared else ""
    basis = f"noise learned from {counted(comparison.history_runs + 1, 'run')}"
    rest = len({change.benchmark for change in compared} - learned)
    return f"{basis}, threshold only for {rest:,} with too few" if rest else basis
