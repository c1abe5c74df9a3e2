"""A commit's benchmarks against its baseline: complete, then correct, then fast."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.compare.benchmarks.doubts import with_doubts, with_lost_requests
from bot.compare.benchmarks.outcomes import (
    Speeds,
    by_threshold,
    change_of,
    judge_failure,
    plain_outcome,
    status_outcome,
)
from bot.compare.benchmarks.platforms import against_references, with_reference
from bot.compare.benchmarks.rows import Rows, by_series, fails, paired, value_in, with_own_bases
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import BenchmarkComparison, Change, Measurement, Pair
from bot.model.findings import UNSURE
from bot.model.history import NO_HISTORY, PastValues
from bot.model.machines import other_hardware
from bot.model.masking import shortened
from bot.model.notices import Gap, Note, Scope, is_hidden
from bot.model.results import on_platform
from bot.model.units import Better
from bot.results.missing import shortfalls

_WAYS: tuple[Better, ...] = ("lower", "higher")
_NO_NAME = ("", "value", "size")
_MOST_NAMED = 10


def compare_benchmarks(
    head: Sequence[Measurement],
    base: Sequence[Measurement],
    suite: SuiteConfig,
    *,
    baselined: Collection[str] | None = None,
    head_gaps: Sequence[Gap] = (),
    base_gaps: Sequence[Gap] = (),
    history: PastValues = NO_HISTORY,
    earlier_attempts: Sequence[Sequence[Measurement]] = (),
    partial: bool = False,
) -> BenchmarkComparison:
    """Compares benchmarks with their baseline.

    `baselined` names the platforms that have one, and None is all. `earlier_attempts` are the head
    commit's other runs, oldest first. A `partial` run leaves groups or platforms out on purpose.
    """
    head_rows = by_series(head, suite.better)
    base = [row for row in base if not row.paired or row.paired.on_head]
    base_rows = by_series(row for row in base if baselined is None or row.platform in baselined)
    in_turn = {series for series, row in head_rows.items() if row.paired}
    base_rows, head_rows = with_own_bases(base_rows, head_rows)
    pairs = paired(base_rows, head_rows)
    gaps, cut_short = shortfalls(pairs, suite, head_gaps, partial)

    changes, timed, unexcused, no_baseline = [], [], [], []
    for pair in map(with_lost_requests, pairs):
        place = pair.series[:2]
        has_baseline = (pair.base is not None or pair.series in in_turn) or (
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

    if own := [p for p in timed if p.series in in_turn and p.head and not p.head.is_spread]:
        # It needs NumPy, which is slow to import.
        from bot.compare.benchmarks.paired import judge_pairs

        judged, too_few = judge_pairs(own, list(map(by_series, earlier_attempts)), suite.threshold)
        changes, gaps = [*changes, *judged], [*gaps, *too_few]
        done = {pair.series for pair in own}
        timed = [pair for pair in timed if pair.series not in done]
    speeds = _speeds(timed, earlier_attempts, history, suite.threshold)
    changes += with_doubts(speeds.changes, timed)
    if suite.reference:
        changes = with_reference(changes, head_rows, suite.reference)
    changes, unproven = _without_unproven(changes, history)
    gaps = [*gaps, *unproven]
    machines = _changed_machines(pairs)

    return BenchmarkComparison(
        changes=tuple(_explained(changes, base, head)),
        gaps=(*gaps, *_unknown_directions(changes, suite.threshold), *_changed_units(changes)),
        notes=(*_hardware_notes(machines), *_reference_notes(suite.reference, [*head, *base])),
        unexcused=tuple(unexcused),
        without_baseline=len({pair.series[:5] for pair in no_baseline}),
        threshold=suite.threshold,
        history_runs=speeds.history_runs,
        whole_suite=speeds.whole_suite and _still_whole(speeds.changes, changes),
        against=against_references(head_rows, suite.reference) if suite.reference else {},
        machines=machines,
    )


def _speeds(
    timed: Sequence[Pair],
    earlier_attempts: Sequence[Sequence[Measurement]],
    history: PastValues,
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


def _without_unproven(
    changes: Sequence[Change], history: PastValues
) -> tuple[list[Change], list[Gap]]:
    """Lowers a slowdown to `suspect` where too much history is lost to tell it from noise."""
    platforms = {platform for run in history.lost for platform in run.measured}
    mostly = len(history.lost) >= len(history.runs)

    def is_unproven(change: Change) -> bool:
        unlearned = (mostly or change.noise is None) and not change.pairs
        return change.outcome == "regressed" and change.platform in platforms and unlearned

    message = "the history that would tell these slowdowns from noise is lost"
    gaps = [
        Gap(None, message + on_platform(platform), platform, about="lost history")
        for platform in sorted({change.platform for change in changes if is_unproven(change)})
    ]
    kept = [replace(c, outcome="suspect", reason=None) if is_unproven(c) else c for c in changes]
    return kept, gaps


def _still_whole(judged: Sequence[Change], final: Sequence[Change]) -> bool:
    """Tells whether the suite still slowed once hardware and the reference variant are weighed."""
    before, after = (sum(c.outcome == "regressed" for c in cs) for cs in (judged, final))
    return after > 1 and after * 3 >= before


def _earlier_values(pair: Pair, attempts: Sequence[Rows]) -> list[float | None]:
    """Gives each attempt's value, or None where it says nothing new about this benchmark.

    Re-running some jobs carries the others' results over, and a copy confirms nothing.
    """
    assert pair.head
    values: list[float | None] = []
    for attempt in attempts:
        row = attempt.get(pair.series)
        value = value_in(pair.head.unit, row)
        copied = not pair.head.exact and value in (pair.head.value, *values)
        elsewhere = row is not None and other_hardware(row.hardware, pair.head.hardware)
        values.append(None if copied or elsewhere else value)
    return values


def _changed_machines(pairs: Sequence[Pair]) -> tuple[tuple[str, str, str], ...]:
    moves = dict.fromkeys(
        (series.platform, base.hardware, head.hardware)
        for series, base, head in pairs
        if base and head and other_hardware(base.hardware, head.hardware)
    )
    return tuple(moves)


def _hardware_notes(machines: Sequence[tuple[str, str, str]]) -> list[Note]:
    return [
        Note(
            None,
            f"different hardware{f' for {platform}' if platform else ''}: the baseline ran on "
            f"{before} and this run on {after}, so a slowdown that the benchmarks share is at "
            "most a suspect",
        )
        for platform, before, after in machines
    ]


def _reference_notes(reference: str | None, rows: Sequence[Measurement]) -> list[Note]:
    """Gives a note if `reference` names no variant, no platform and no word of one."""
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
        replace(change, detail=", ".join(filter(None, [change.detail, *counts[change.benchmark]])))
        if change.change is not None and change.benchmark in counts
        else change
        for change in changes
    ]


def _unknown_directions(changes: Sequence[Change], threshold: float | None) -> list[Gap]:
    """Gives a gap for each move that would fail the check if it were the wrong way."""
    moved: defaultdict[str, list[Change]] = defaultdict(list)
    for change in changes:
        if change.lacks_a_direction and _is_large(change, threshold):
            moved[change.name if change.metric in _NO_NAME else change.metric].append(change)
    gaps = []
    for key, own in list(moved.items())[:_MOST_NAMED]:
        first = own[0]
        more = f", and {len(own) - 1:,} more like it moved" if len(own) > 1 else ""
        # Braces would capture.
        glob = re.sub("[{}`]", "?", key)
        line = f"better: {{{json.dumps(glob, ensure_ascii=False)}: higher}}"
        message = (
            f"{_named(first)} went from {first.base:.4g} to {first.head:.4g}{more}. Its file does "
            f"not say which way is better: put `{line}`, or `lower`, in this suite's config"
        )
        gaps.append(Gap(None, message, first.platform, first.group, about=f"direction of {key}"))
    return gaps


def _changed_units(changes: Sequence[Change]) -> list[Gap]:
    """Gives a gap for each changed unit, which would read as one metric gone and another new."""
    by_benchmark: defaultdict[tuple[str, ...], list[Change]] = defaultdict(list)
    for change in changes:
        by_benchmark[change.benchmark].append(change)
    gaps = []
    for own in by_benchmark.values():
        by_outcome = {change.outcome: change for change in own}
        old, new = by_outcome.get("removed"), by_outcome.get("added")
        if len(own) == 2 and old and new and old.unit != new.unit and new.status == "ok":
            message = (
                f"{_named(new)} was in {old.unit or 'no unit'!r} and is now in "
                f"{new.unit or 'no unit'!r}, which does not convert, so it was not compared"
            )
            gaps.append(Gap(None, message, new.platform, new.group, about=f"unit of {new.name}"))
    return gaps[:_MOST_NAMED]


def _is_large(change: Change, threshold: float | None) -> bool:
    base, head = change.base, change.head
    if change.outcome != "changed" or base is None or head is None:
        return False
    return any(plain_outcome(base, head, way, threshold, False) == "regressed" for way in _WAYS)


def _named(change: Change) -> str:
    words = " ".join(filter(None, (change.name, change.case, change.variant)))
    return shortened(words, 200) + on_platform(change.platform)
