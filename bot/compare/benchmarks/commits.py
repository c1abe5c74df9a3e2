"""A commit's benchmarks against its baseline: complete, then correct, then fast."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.compare.benchmarks import hardware
from bot.compare.benchmarks.doubts import changed_units, unknown_directions
from bot.compare.benchmarks.outcomes import Speeds, change_of, judge_failure, status_outcome
from bot.compare.benchmarks.reference import against_yardsticks, with_reference
from bot.compare.benchmarks.rows import Rows, by_series, fails, paired, value_in
from bot.compare.benchmarks.threshold import by_threshold
from bot.compare.lost_history import without_unproven
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import BenchmarkComparison, Change, Measurement, Pair
from bot.model.findings import UNSURE
from bot.model.history import NO_HISTORY, History
from bot.model.masking import shortened
from bot.model.notices import Gap, Note, Scope, is_hidden
from bot.results.completeness.benchmarks import shortfalls


def compare_benchmarks(
    head: Sequence[Measurement],
    base: Sequence[Measurement],
    suite: SuiteConfig,
    *,
    baselined: Collection[str] | None = None,
    head_gaps: Sequence[Gap] = (),
    base_gaps: Sequence[Gap] = (),
    history: History = NO_HISTORY,
    earlier_attempts: Sequence[Sequence[Measurement]] = (),
    partial: bool = False,
) -> BenchmarkComparison:
    """`baselined` names the platforms that have a baseline; None is all of them.

    `earlier_attempts` are other runs of the head commit, oldest first. A `partial` run leaves
    whole groups or platforms out on purpose.
    """
    head_rows = by_series(head, suite.better)
    base_rows = by_series(row for row in base if baselined is None or row.platform in baselined)
    pairs = paired(base_rows, head_rows)
    gaps, cut_short = shortfalls(pairs, suite, head_gaps, partial)

    changes, timed, unexcused, no_baseline = [], [], [], []
    for pair in pairs:
        place = pair.series[:2]
        has_baseline = pair.base is not None or (
            (baselined is None or pair.series.platform in baselined)
            and not is_hidden(Scope(*place), base_gaps)
        )
        if fails(pair.head):
            change, effect = judge_failure(pair, has_baseline)
            if effect == UNSURE:
                unexcused.append(change)
            else:
                changes.append(change)
        elif not has_baseline:
            no_baseline.append(pair)
        elif pair.head is None and place in cut_short:
            continue
        elif outcome := status_outcome(pair):
            changes.append(change_of(pair, outcome))
        else:
            timed.append(pair)

    speeds = _speeds(timed, earlier_attempts, history, suite.threshold)
    changes += [
        replace(c, outcome="suspect", reason=None)
        if c.other_hardware and c.outcome == "regressed"
        else c
        for c in speeds.changes
    ]
    if suite.reference:
        changes = with_reference(changes, head_rows, suite.reference)
    changes, unproven = without_unproven(changes, history)
    gaps = [*gaps, *unproven]

    return BenchmarkComparison(
        changes=tuple(_explained(changes, base, head)),
        gaps=(*gaps, *unknown_directions(changes, suite.threshold), *changed_units(changes)),
        notes=(*_hardware_notes(pairs), *_reference_notes(suite.reference, [*head, *base])),
        unexcused=tuple(unexcused),
        without_baseline=len({pair.series[:5] for pair in no_baseline}),
        threshold=suite.threshold,
        history_runs=speeds.history_runs,
        whole_suite=speeds.whole_suite and _still_whole(speeds.changes, changes),
        against=against_yardsticks(head_rows, suite.reference) if suite.reference else {},
    )


def _speeds(
    timed: Sequence[Pair],
    earlier_attempts: Sequence[Sequence[Measurement]],
    history: History,
    threshold: float | None,
) -> Speeds:
    attempts = [by_series(attempt) for attempt in earlier_attempts]
    earlier = [_earlier_values(pair, attempts) for pair in timed]
    changes = [
        change_of(pair, *by_threshold(pair, [v for v in values if v is not None], threshold))
        for pair, values in zip(timed, earlier, strict=True)
    ]
    if not history.runs or not timed:
        return Speeds(changes)
    # NumPy takes longer to import than a comparison without history takes to run.
    from bot.compare.benchmarks.learned import with_history

    head = {pair.series: pair.head for pair in timed if pair.head}
    return with_history(changes, head, earlier, history, threshold)


def _still_whole(judged: Sequence[Change], final: Sequence[Change]) -> bool:
    """Not if the hardware or the reference variant explained most of the slowed rows away."""
    before, after = (sum(c.outcome == "regressed" for c in cs) for cs in (judged, final))
    return after > 1 and after * 3 >= before


def _earlier_values(pair: Pair, attempts: Sequence[Rows]) -> list[float | None]:
    """One for each attempt, or None where it says nothing new about this benchmark.

    Re-running some jobs carries the others' results over, and a copy confirms nothing.
    """
    assert pair.head
    values: list[float | None] = []
    for attempt in attempts:
        row = attempt.get(pair.series)
        value = value_in(pair.head.unit, row)
        copied = not pair.head.exact and value in (pair.head.value, *values)
        elsewhere = row is not None and hardware.differs(row.hardware, pair.head.hardware)
        values.append(None if copied or elsewhere else value)
    return values


def _hardware_notes(pairs: Sequence[Pair]) -> list[Note]:
    moves = dict.fromkeys(
        (pair.series.platform, pair.base.hardware, pair.head.hardware)
        for pair in pairs
        if pair.base and pair.head and hardware.differs(pair.base.hardware, pair.head.hardware)
    )
    return [
        Note(
            None,
            f"different hardware{f' for {platform}' if platform else ''}: the baseline ran on "
            f"{before} and this run on {after}, so a slowdown there is at most a suspect",
        )
        for platform, before, after in moves
    ]


def _reference_notes(reference: str | None, rows: Sequence[Measurement]) -> list[Note]:
    """`reference` may name a platform instead, or one word of it."""
    variants = {row.variant for row in rows} - {""}
    if not reference or len(variants) < 2 or reference in variants:
        return []
    if any(reference.lower() in platform.lower() for platform in {row.platform for row in rows}):
        return []
    known = shortened(", ".join(sorted(variants)), 200)
    return [Note(None, f"the reference, {reference}, is none of the benchmarks' variants: {known}")]


def _explained(
    changes: Sequence[Change], base: Sequence[Measurement], head: Sequence[Measurement]
) -> list[Change]:
    """Adds to a benchmark that moved the counts that moved with it, such as its dispatches."""
    before = {row.series: row.value for row in base if row.context and row.exact}
    counts: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for row in head:
        if row.context and row.exact and row.value is not None:
            was = before.get(row.series)
            if was is not None and was != row.value:
                counts[row.series[:5]].append(f"{row.metric} {was:g} → {row.value:g}")
    return [
        replace(change, detail=", ".join(counts[change.benchmark]))
        if change.change is not None and change.benchmark in counts
        else change
        for change in changes
    ]
