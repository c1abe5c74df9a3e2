"""Benchmarks side by side within one commit: platforms, or variants against their reference."""

from collections import defaultdict
from collections.abc import Sequence

from bot.model.changes import Change, PlatformComparison
from bot.render.benchmark_cells import (
    Labels,
    movement,
    once_each,
    problem,
    table,
    value,
    worst_first,
)
from bot.render.benchmark_means import main_means, means_table, with_ratio
from bot.render.document import (
    Block,
    Code,
    Details,
    Paragraph,
    Strong,
    Table,
    Text,
    counted,
    joined,
)


def platform_blocks(comparison: PlatformComparison) -> list[Block]:
    platforms: defaultdict[str, list[Change]] = defaultdict(list)
    for change in comparison.changes:
        platforms[change.platform].append(change)
    return [
        block
        for platform, changes in platforms.items()
        for block in _platform(Code(platform, 60), Code(comparison.reference, 60), changes)
    ]


def variant_blocks(changes: Sequence[Change], reference: str) -> list[Block]:
    if not changes:
        return []
    labels = Labels.among(changes)
    summary: Text = ["Against ", Code(reference, 60), " in this run"]
    return [
        Details(
            joined([summary, main_means(changes)]),
            [means_table(changes, labels, "Geometric mean"), _side_by_side(changes, labels)],
        )
    ]


def _platform(name: Code, reference: Code, changes: Sequence[Change]) -> list[Block]:
    ours = [change for change in changes if change.outcome != "removed"]
    labels = Labels.among(ours)
    only_ours = once_each(change for change in changes if change.outcome == "added")
    only_theirs = once_each(change for change in changes if change.outcome == "removed")
    matched = [change for change in ours if change.outcome != "added"]
    timed = [change for change in matched if None not in (change.base, change.head)]
    untimed = once_each(change for change in matched if None in (change.base, change.head))

    title: Text = [Strong("Benchmarks"), " ", name, " against ", reference]
    tally = [title, f"{len(once_each(timed)):,} compared", main_means(timed), "context, not a gate"]
    blocks: list[Block] = [Paragraph(joined(tally))]
    if timed:
        blocks.append(_side_by_side(timed, labels))
    means = means_table(timed, labels, "Geometric mean")
    if 1 < len(means.rows) < len(with_ratio(timed)):
        blocks.append(Details("Geometric means", [means]))
    if untimed:
        columns = labels.columns("metric") | {
            "Problem": lambda c: problem(c) or "no comparable result on the reference"
        }
        summary = f"{counted(len(untimed), 'matched benchmark')} without a result on both sides"
        blocks.append(Details(summary, [table(columns, untimed)]))
    for side, unmatched in ((name, only_ours), (reference, only_theirs)):
        if unmatched:
            rows = table(Labels.among(unmatched).columns("metric"), unmatched)
            blocks.append(Details([f"{len(unmatched):,} only on ", side], [rows]))
    return blocks


def _side_by_side(changes: Sequence[Change], labels: Labels) -> Table:
    columns = labels.columns() | {
        "Reference": lambda c: value(c.base, c.unit),
        "Value": lambda c: value(c.head, c.unit),
        "Difference": movement,
    }
    return table(columns, worst_first(changes), numeric=("Reference", "Value", "Difference"))
