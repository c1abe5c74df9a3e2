"""Geometric means, over only the rows that are valid on both sides."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import geometric_mean

from bot.model.benchmarks import Change
from bot.render.document import Code, Span, Table, Text, joined
from bot.render.sections.benchmark_cells import Column, Labels, movement, table

_MOST_VARIANTS_IN_A_LINE = 3


def with_ratio(changes: Iterable[Change]) -> list[Change]:
    return [c for c in changes if c.change is not None and c.change > -1 and (c.base or 0) > 0]


def _mean_of(changes: Sequence[Change]) -> Change:
    """The mean as a change from 1. The rows all have a ratio, and share a direction."""
    ratio = geometric_mean(1 + (change.change or 0) for change in changes)
    return replace(changes[0], base=1.0, head=ratio, change=ratio - 1)


def main_means(changes: Sequence[Change]) -> Text:
    """One line: the mean of the commonest metric, for each variant.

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
    """A row for each group, or for each kernel where kernels mostly have several shapes."""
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
