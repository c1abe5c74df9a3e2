"""The benchmark part of a report: against the baseline, and side by side within one commit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from bot.model.benchmarks import (
    BenchmarkComparison,
    Change,
    Outcome,
    PlatformComparison,
    VersionChange,
)
from bot.model.notices import Gap
from bot.render.document import (
    Block,
    Code,
    Details,
    Listing,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    counted,
    joined,
    title_of,
)
from bot.render.sections.benchmark_cells import (
    Column,
    Labels,
    better_word,
    counts_for_itself,
    each_name_first,
    largest_first,
    main_means,
    means_table,
    movement,
    once_each,
    percent,
    problem,
    remark,
    signed,
    sparkline,
    table,
    tally,
    value,
    with_ratio,
    worse_word,
    worst_first,
)
from bot.render.sections.benchmark_pairs import pair_columns, pairing_advice, unsettled_blocks
from bot.render.sections.reproduce import NO_CHECKOUT, Checkout

_JSON_KEYS = (
    *("platform", "group", "name", "case", "variant", "metric", "unit"),
    *("base", "head", "change", "outcome"),
    *("better", "command", "detail", "reason", "other_hardware", "noise", "detectable"),
    *("low", "high", "pairs"),
)
# A longer list of anything but findings is folded, or it would bury them.
_MOST_UNFOLDED = 5
# A clipped command is of no use to anyone.
_COMMAND_WIDTH = 2000
_NAMED_PACKAGES = 3


def change_json(change: Change) -> dict[str, Any]:
    return {key: getattr(change, key) for key in _JSON_KEYS}


def benchmark_blocks(
    comparison: BenchmarkComparison,
    versions: Sequence[VersionChange],
    checkout: Checkout = NO_CHECKOUT,
    *,
    full: bool,
) -> list[Block]:
    """Shows what broke, what slowed, and the rest folded. `full` adds what held still."""
    everything = [*comparison.changes, *comparison.unexcused]
    if not everything and not comparison.without_baseline:
        return _versions(versions)
    labels = Labels.among(everything)
    blocks = [
        tally(comparison),
        *_failures(comparison, labels),
        *_machines(comparison),
        *_slower(comparison, labels, full),
        *unsettled_blocks(comparison, labels),
        *pairing_advice(comparison),
        *_other_moves(comparison, labels, full),
        *_commands([*comparison.worse, *comparison.unexcused, *comparison.suspects], checkout),
        *_versions(versions),
        *_came_and_went(comparison, labels, full),
    ]
    if full:
        blocks += _held_still(comparison, labels)
        blocks += [_variant_details(rows, name) for name, rows in comparison.against.items()]
    return blocks


def why_blocks(
    comparison: BenchmarkComparison, versions: Sequence[VersionChange], wanted: str
) -> list[Block]:
    """Explains the broken, slower and suspect benchmarks whose names have `wanted` in them."""

    def named(changes: Sequence[Change]) -> tuple[Change, ...]:
        return tuple(c for c in changes if wanted.lower() in f"{c.name} {c.case}".lower())

    labels = Labels.among([*comparison.changes, *comparison.unexcused])
    own = replace(
        comparison, changes=named(comparison.changes), unexcused=named(comparison.unexcused)
    )
    blocks = [*_failures(own, labels), *_machines(own)]
    if slowed := [*largest_first(own.having("regressed")), *largest_first(own.suspects)]:
        columns = labels.columns() | _values(False)
        columns["Recent runs"] = lambda c: sparkline(c.recent)
        columns["Why"] = lambda c: joined([_grounds(c, comparison.threshold), remark(c)], "; ")
        blocks += [Paragraph(Strong("Slower or suspect benchmarks")), table(columns, slowed)]
    return [*blocks, *_versions(versions)] if blocks else []


def _grounds(change: Change, threshold: float | None) -> str:
    """Says what a slowdown was measured against."""
    verdict = "fails" if change.outcome == "regressed" else "suspect"
    if change.pairs:
        return f"{verdict} after {counted(change.pairs, 'pair')} of runs in turn with the base"
    if change.detectable is not None:
        return f"{verdict}: by its history, a slowdown of {percent(change.detectable)} is no noise"
    rule = "5% is suspect and 2× fails" if threshold is None else f"{percent(threshold)} fails"
    return f"{verdict}: with too little history to know its noise, {rule}"


def _failures(comparison: BenchmarkComparison, labels: Labels) -> Iterator[Block]:
    for reason, changes in comparison.failures.items():
        yield title_of(reason, "benchmark")
        errors: dict[str, Column] = {
            "On the base": lambda c: Code(c.base_detail),
            "Problem": problem,
        }
        yield table(labels.columns("metric") | errors, each_name_first(once_each(changes)))


def _machines(comparison: BenchmarkComparison) -> Iterator[Block]:
    """Names both machines, where a slowdown may be theirs."""
    slowed = {c.platform for c in comparison.slowed if c.other_hardware}
    moves = [move for move in comparison.machines if move[0] in slowed]
    for platform, before, after in moves[:_MOST_UNFOLDED]:
        where: list[Span] = [" for ", Code(platform, 40)] if platform else []
        both: list[Span] = [": the base ran on ", Code(before), ", and this on ", Code(after), "."]
        yield Paragraph([Strong("Another machine"), *where, *both])


def _slower(comparison: BenchmarkComparison, labels: Labels, full: bool) -> Iterator[Block]:
    regressed = comparison.having("regressed")
    if comparison.whole_suite:
        compared = once_each(c for c in comparison.changes if c.cost_ratio and not c.yardstick)
        typical = largest_first(regressed)[len(regressed) // 2]
        how = (
            f" {len(once_each(regressed)):,} of {counted(len(compared), 'benchmark')} "
            f"regressed together, and the median one is {movement(typical)}. Look for one "
            "cause that they share: a build flag, a dependency or the machine."
        )
        yield Paragraph([Strong("The whole suite slowed."), how])
        yield Details("The slowed benchmarks", [_moves(regressed, labels, full)])
    elif regressed:
        yield Paragraph(Strong(worse_word(regressed).capitalize()))
        yield _moves(regressed, labels, full)

    if suspects := comparison.suspects:
        count = len(once_each(suspects))
        title: Text = [Strong(counted(count, "suspect")), ", worth a re-run"]
        rows = _moves(suspects, labels, full)
        split_up = len(suspects) <= _MOST_UNFOLDED
        yield from (Paragraph(title), rows) if split_up else (Details(title, [rows]),)


def _other_moves(comparison: BenchmarkComparison, labels: Labels, full: bool) -> Iterator[Block]:
    if improved := _own(comparison, "improved"):
        word, rows = better_word(improved), _moves(improved, labels, full)
        # Without history, a gain is as likely to be noise as a suspect is.
        if len(improved) <= _MOST_UNFOLDED and all(
            c.noise is not None or c.pairs for c in improved
        ):
            yield from (Paragraph(Strong(word.capitalize())), rows)
        else:
            yield Details(f"{len(once_each(improved)):,} {word}", [rows])
    if changed := _own(comparison, "changed"):
        summary = f"{len(once_each(changed)):,} changed, with no telling whether for the better"
        hint: list[Block] = []
        if any(change.better is None for change in changed):
            hint = [Paragraph([Code("better"), " in the config gives a metric its direction."])]
        yield Details(summary, [_moves(changed, labels, full), *hint])
    if spreads := [c for c in comparison.having("changed") if c.reason == "spread"]:
        summary = f"{counted(len(spreads), 'spread')} changed, which is never judged"
        yield Details(summary, [_moves(spreads, labels, full)])


def _own(comparison: BenchmarkComparison, outcome: Outcome) -> list[Change]:
    return [change for change in comparison.having(outcome) if counts_for_itself(change)]


def _moves(changes: Sequence[Change], labels: Labels, full: bool) -> Table:
    runs = max(len(change.recent) for change in changes)
    columns = labels.columns() | _values(full)
    columns[f"Last {runs} runs"] = lambda c: sparkline(c.recent)
    columns["Note"] = remark
    ordered = largest_first(changes) if full else each_name_first(largest_first(changes))
    return table(columns, sorted(ordered, key=lambda change: change.yardstick))


def _values(full: bool) -> dict[str, Column]:
    return {
        "Base": lambda c: value(c.base, c.unit),
        "Head": lambda c: value(c.head, c.unit),
        "Change": _change,
        **pair_columns(),
        "Usual noise": lambda c: "" if c.noise is None else f"±{percent(c.noise)}",
        "Detectable": lambda c: percent(c.detectable) if full and c.detectable is not None else "",
    }


def _change(change: Change) -> Text:
    if change.outcome == "unchanged" and change.change is not None:
        return signed(change.change)
    return Strong(movement(change)) if change.outcome == "regressed" else movement(change)


def _commands(changes: Sequence[Change], checkout: Checkout) -> list[Block]:
    commands = dict.fromkeys(change.command for change in changes if change.command)
    rows = [[Code(command, _COMMAND_WIDTH)] for command in commands]
    first: list[Block] = [Listing(checkout.lines)] if checkout.sha else []
    summary = ["Commands that reproduce these", *checkout.words]
    return [Details(summary, [*first, Table(["Command"], rows)])] if rows else []


def _versions(versions: Sequence[VersionChange]) -> list[Block]:
    if not versions:
        return []
    names: list[Text] = [Code(version.package, 60) for version in versions[:_NAMED_PACKAGES]]
    if len(versions) > _NAMED_PACKAGES:
        names.append("…")
    rows = [
        [
            joined([Code(v.package, 60), Code(v.platform, 40)], " on "),
            *(Code(side, 60) if side else "absent" for side in (v.base, v.head)),
        ]
        for v in versions
    ]
    summary = [f"{counted(len(versions), 'package')} changed: ", *joined(names, ", ")]
    return [Details(summary, [Table(["Package", "Base", "Head"], rows)])]


def _came_and_went(comparison: BenchmarkComparison, labels: Labels, full: bool) -> Iterator[Block]:
    """Lists the rest. Without `full`, it is only what nobody would see otherwise."""
    sections: list[tuple[Outcome, str, dict[str, Column]]] = [
        ("fixed", "fixed", {"Head": lambda c: value(c.head, c.unit)}),
        ("removed", "removed", {"Base": lambda c: value(c.base, c.unit), "Note": problem}),
        ("added", "added", {"Head": lambda c: value(c.head, c.unit)}),
        ("still_failing", "still failing, as in the baseline", {"Problem": problem}),
    ]
    for outcome, words, columns in sections if full else sections[:2]:
        changes = comparison.having(outcome)
        if outcome == "still_failing":
            changes = once_each(change for change in changes if not change.reason)
            columns = labels.columns("metric") | columns
        else:
            columns = labels.columns() | columns
        if changes:
            yield Details(f"{len(once_each(changes)):,} {words}", [table(columns, changes)])


def _held_still(comparison: BenchmarkComparison, labels: Labels) -> list[Block]:
    blocks: list[Block] = []
    means = means_table(comparison.changes, labels, "Change")
    if means.rows and means.total != len(comparison.changes):
        blocks.append(Details("Geometric means, over the rows valid on both sides", [means]))
    limits = [c.detectable for c in comparison.changes if c.detectable is not None]
    if limits:
        blocks.append(
            Paragraph(
                f"The smallest slowdown that would have failed the check is "
                f"{percent(median(limits))} for the median benchmark, and "
                f"{percent(max(limits))} for the noisiest."
            )
        )
    if unchanged := [c for c in _own(comparison, "unchanged") if c.head is not None]:
        rows = table(labels.columns() | _values(True) | {"Note": remark}, worst_first(unchanged))
        blocks.append(Details("No change detected", [rows]))
    return blocks


def platform_blocks(comparison: PlatformComparison, gaps: Sequence[Gap] = ()) -> list[Block]:
    platforms: defaultdict[str, list[Change]] = defaultdict(list)
    for change in comparison.changes:
        platforms[change.platform].append(change)
    return [
        block
        for platform, changes in platforms.items()
        for block in _platform(platform, comparison, changes, gaps)
    ]


def _variant_details(changes: Sequence[Change], reference: str) -> Details:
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
    summed_up = [
        title,
        f"{len(once_each(timed)):,} compared",
        main_means(timed),
        "context, not a gate",
    ]
    blocks: list[Block] = [Paragraph(joined(summed_up))]
    if timed:
        blocks.append(_side_by_side(timed, labels))
    means = means_table(timed, labels, "Geometric mean")
    if 1 < (means.total or 0) < len(with_ratio(timed)):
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
