"""Benchmarks side by side within one commit: platforms, or variants against their reference."""

from collections import defaultdict
from collections.abc import Sequence

from bot.model.benchmarks import Change, PlatformComparison
from bot.model.notices import Gap
from bot.render.document import (
    Block,
    Code,
    Details,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    counted,
    joined,
)
from bot.render.sections.benchmark_cells import (
    Labels,
    movement,
    once_each,
    problem,
    table,
    value,
    worst_first,
)
from bot.render.sections.benchmark_means import main_means, means_table, with_ratio


def platform_blocks(comparison: PlatformComparison, gaps: Sequence[Gap] = ()) -> list[Block]:
    platforms: defaultdict[str, list[Change]] = defaultdict(list)
    for change in comparison.changes:
        platforms[change.platform].append(change)
    return [
        block
        for platform, changes in platforms.items()
        for block in _platform(platform, comparison, changes, gaps)
    ]


def variant_details(changes: Sequence[Change], reference: str) -> Details:
    labels = Labels.among(changes)
    variants = {change.variant for change in changes}
    who: list[Span] = (
        [Code(variants.pop(), 60), " against "] if len(variants) == 1 else ["Against "]
    )
    title = [*who, Code(reference, 60), " in this run"]
    means = means_table(changes, labels, "Geometric mean")
    return Details(
        joined([title, main_means(changes)]),
        [*([means] if len(means.rows) > 1 else []), _side_by_side(changes, labels)],
    )


def _platform(
    platform: str, comparison: PlatformComparison, changes: Sequence[Change], gaps: Sequence[Gap]
) -> list[Block]:
    name, reference = Code(platform, 60), Code(comparison.reference, 60)
    ours = [change for change in changes if change.outcome != "removed"]
    labels = Labels.among(ours)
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
    for side, other, outcome in ((name, reference, "added"), (reference, name, "removed")):
        if unmatched := list({c.series[:4]: c for c in changes if c.outcome == outcome}.values()):
            rows = table(Labels.among(unmatched).columns("variant", "metric"), unmatched)
            where: Text = [f"{len(unmatched):,} only on ", side]
            if comparison.may_be_hidden(unmatched[0], gaps):
                where = [f"{len(unmatched):,} unknown on ", other, ", where data is missing"]
            blocks.append(Details(where, [rows]))
    return blocks


def _side_by_side(changes: Sequence[Change], labels: Labels) -> Table:
    columns = labels.columns() | {
        "Reference": lambda c: value(c.base, c.unit),
        "Value": lambda c: value(c.head, c.unit),
        "Difference": movement,
    }
    return table(columns, worst_first(changes), numeric=("Reference", "Value", "Difference"))
