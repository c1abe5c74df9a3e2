"""How paired benchmarks are shown: their intervals, what they could hide, and a plot of each."""

from collections import Counter
from collections.abc import Sequence

from bot.formats.benchmarks.pairs import DEFAULT_THRESHOLD
from bot.model.benchmarks import BenchmarkComparison, Change
from bot.render.document import Block, Code, Details, Paragraph, Text
from bot.render.sections.benchmark_cells import (
    Column,
    Labels,
    once_each,
    percent,
    signed,
    table,
    value,
)

_BARS = "·▁▂▃▄▅▆▇█"
_BINS_A_SIDE = 6
# The plot spans this share of the pairs. The rest go in its last bins, or a spike would squeeze it.
_SPANNED = 0.8


def pair_columns() -> dict[str, Column]:
    """Gives the columns that only paired benchmarks fill."""
    return {
        "95% interval": _interval,
        "Pairs": lambda c: f"{c.pairs:,}" if c.pairs else "",
        "Pairs, better │ worse": lambda c: Code(plot(c.by_pair) if c.better else ""),
    }


def _interval(change: Change) -> Text:
    if change.low is None or change.high is None:
        return ""
    return f"{signed(change.low)} to {signed(change.high)}"


def plot(costs: Sequence[float]) -> str:
    """Gives a histogram of the pairs, with a line where the two sides are equal."""
    sizes = sorted(abs(cost) for cost in costs if cost)
    if not sizes:
        return ""
    width = sizes[int(len(sizes) * _SPANNED)] / (_BINS_A_SIDE - 0.5)
    bins = Counter((c > 0, min(int(abs(c) / width), _BINS_A_SIDE - 1)) for c in costs if c)
    tallest = max(bins.values())
    better, worse = (
        "".join(_BARS[-(-bins[side, n] * (len(_BARS) - 1) // tallest)] for n in range(_BINS_A_SIDE))
        for side in (False, True)
    )
    return f"{better[::-1]}│{worse}"


def unsettled_blocks(comparison: BenchmarkComparison, labels: Labels) -> list[Block]:
    if not (changes := comparison.unsettled):
        return []
    columns = labels.columns() | {
        "Base": lambda c: value(c.base, c.unit),
        "Change": lambda c: "" if c.change is None else signed(c.change),
        "Could hide": _hidden,
        **pair_columns(),
    }
    rows = sorted(changes, key=lambda c: -1 if c.could_hide is None else -min(c.could_hide, 1))
    summary = f"{len(once_each(changes)):,} unsettled: more pairs would narrow their intervals"
    return [Details(summary, [table(columns, rows, numeric=("Could hide",))])]


def _hidden(change: Change) -> str:
    if change.could_hide is None:
        return "any slowdown"
    return f"{percent(change.could_hide)} {'slower' if change.is_speed else 'worse'}"


def pairing_advice(comparison: BenchmarkComparison) -> list[Block]:
    """Points to `paritybot bench` where one run a side leaves doubt, or to its lax threshold."""
    if any(change.pairs for change in comparison.changes):
        return _own_threshold(comparison)
    timed = [change for change in comparison.changes if change.cost_ratio]
    lacks_history = timed and all(change.noise is None for change in timed)
    if not (comparison.suspects or comparison.without_baseline or lacks_history):
        return []
    advice: Text = [
        "For a verdict that needs no history, run both sides in turn on one machine with ",
        Code("paritybot bench"),
        ", as paritybot's ",
        Code("examples/paired.yml"),
        " does.",
    ]
    return [Paragraph(advice)]


def _own_threshold(comparison: BenchmarkComparison) -> list[Block]:
    """Says what only the run's own threshold let pass, since a pull request can raise that."""
    cleared = [c for c in comparison.changes if c.pairs and c.outcome == "unchanged"]
    worst = max(cleared, key=lambda change: change.could_hide or 0, default=None)
    if (
        comparison.threshold is not None
        or not worst
        or (worst.could_hide or 0) <= DEFAULT_THRESHOLD
    ):
        return []
    said = f"This run raised its own threshold, so up to {_hidden(worst)} counts as unchanged."
    return [Paragraph(said)]
