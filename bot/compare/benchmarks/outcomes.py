"""From a pair of rows to a Change. Correctness comes before speed."""

from dataclasses import replace
from typing import NamedTuple

from bot.compare.benchmarks import hardware
from bot.compare.benchmarks.rows import fails, relative_change, value_in
from bot.compare.benchmarks.threshold import plain_outcome
from bot.compare.blame import Failure, OnBase, blame
from bot.model.benchmarks import Change, Measurement, Outcome, Pair, Series
from bot.model.findings import FAILS, NOTE, REASONS, UNSURE, Effect
from bot.triage.errors import error_lines, fault_in


class Speeds(NamedTuple):
    """The verdicts on the pairs that have two values."""

    changes: list[Change]
    history_runs: int = 0
    whole_suite: bool = False


def judge_failure(pair: Pair, has_baseline: bool) -> tuple[Change, Effect]:
    """Gives the change of a benchmark that fails, and the effect of whose fault that is."""
    _, base, head = pair
    assert head
    on_base = OnBase("passed" if base else "added" if has_baseline else "unknown")
    if base and fails(base):
        on_base = OnBase("failed", [_failure(base)])
    reason = blame(_failure(head), on_base)
    effect = REASONS[reason].effect
    outcome: Outcome = "broken" if effect in (FAILS, UNSURE) else "still_failing"
    is_usual = reason in ("broken", "no_baseline", "same_on_base")
    change = change_of(pair, outcome, None if is_usual else reason)
    return replace(change, base_detail=base.detail if base and effect == NOTE else ""), effect


def _failure(row: Measurement) -> Failure:
    lines = error_lines(row.detail, None)
    return Failure("benchmark", {"": lines}, row.status, fault_in(lines))


def status_outcome(pair: Pair) -> Outcome | None:
    """Gives the outcome of a pair that does not fail now, unless it has two values to compare."""
    _, base, head = pair
    if head is None:
        return "removed"
    if base is None:
        return "added"
    had_value = value_in(base.unit, base) is not None
    if value_in(head.unit, head) is None:
        return "removed" if had_value or fails(base) else "unchanged"
    if not had_value:
        return "fixed" if fails(base) else "added"
    return "changed" if value_in(head.unit, base) is None or _is_rewritten(pair) else None


def _is_rewritten(pair: Pair) -> bool:
    versions = {row.version for row in (pair.base, pair.head) if row} - {""}
    return len(versions) > 1


def change_of(pair: Pair, outcome: Outcome, reason: str | None = None) -> Change:
    """Only a row that worked has a value here, so a wrong answer is never a speed-up."""
    series, base, head = pair
    rows = [row for row in (head, base) if row]
    unit = next((row for row in rows if row.status == "ok"), rows[0]).unit
    before, after = value_in(unit, base), value_in(unit, head)
    detail = head.detail if head and head.status != "ok" else ""
    if base and head and base.status == head.status == "ok" and before is None:
        detail = f"was in {base.unit or 'no unit'}, which does not convert to {unit or 'no unit'}"
    elif outcome == "changed" and _is_rewritten(pair):
        before, detail = None, "the benchmark's own code changed, so its values do not compare"
    return Change(
        *series,
        unit,
        before,
        after,
        relative_change(before, after),
        outcome,
        better=rows[0].better or rows[-1].better,
        status=head.status if head else None,
        command=rows[0].command or rows[-1].command,
        detail=detail,
        reason=reason,
        other_hardware=hardware.differs(rows[0].hardware, rows[-1].hardware),
    )


def side_by_side(series: Series, reference: Measurement | None, row: Measurement | None) -> Change:
    """Two implementations of one problem. Being the slower of them is no finding."""
    pair = Pair(series, reference, row)
    if reference is None or row is None:
        return change_of(pair, "added" if row else "removed")
    before, after = value_in(row.unit, reference), value_in(row.unit, row)
    if before is None or after is None:
        if fails(reference) and fails(row):
            return change_of(pair, "still_failing")
        return change_of(pair, "unchanged" if reference.status == row.status != "ok" else "changed")
    return change_of(pair, plain_outcome(before, after, None, None, row.exact))
