"""Geometric means, over only the rows that are valid on both sides."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import geometric_mean

from bot.model.changes import Change
from bot.render.benchmark_cells import Column, Labels, movement, table
from bot.render.document import Table


def mean_change(changes: Iterable[Change]) -> tuple[Change, int] | None:
    """The mean as a change from 1, and how many rows it covers. They share a direction."""
    valid = [c for c in changes if c.base and c.head and c.base > 0 and (c.change or 0) > -1]
    if not valid:
        return None
    ratio = geometric_mean(1 + (change.change or 0) for change in valid)
    return replace(valid[0], base=1.0, head=ratio, change=ratio - 1), len(valid)


def means_table(changes: Sequence[Change], labels: Labels, title: str) -> Table:
    """A row for each group, or for each kernel where kernels have several shapes."""
    cases: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    for change in changes:
        cases[change.series[:3]].add(change.case)
    per_kernel = all(len(found) > 1 for found in cases.values()) and len(cases) > 1

    sets: defaultdict[Change, list[Change]] = defaultdict(list)
    for c in changes:
        name = c.name if per_kernel else ""
        key = Change(
            c.platform,
            c.group,
            name,
            "",
            c.variant,
            c.metric,
            "",
            None,
            None,
            None,
            "unchanged",
            c.better,
        )
        sets[key].append(c)
    means = {}
    for key, members in sets.items():
        if mean := mean_change(members):
            means[replace(mean[0], name=key.name, case="")] = mean[1]
    columns: dict[str, Column] = {
        **labels.columns(),
        "Rows": lambda mean: f"{means[mean]:,}",
        title: movement,
    }
    return replace(table(columns, list(means)), numeric=("Rows", title))
