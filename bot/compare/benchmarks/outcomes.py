"""What became of one benchmark: whether it works, and then how its two values compare."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median, quantiles
from typing import NamedTuple

from bot.compare.benchmarks.rows import fails, relative_change, value_in
from bot.compare.blame import Failure, OnBase, blame
from bot.model.benchmarks import Change, Measurement, Outcome, Pair, Reason, Series
from bot.model.findings import FAILS, NOTE, REASONS, UNSURE, Effect
from bot.model.machines import other_hardware
from bot.model.units import Better, convert
from bot.triage.failures import error_lines
from bot.triage.faults import fault_in

# With no threshold of the user's, this much is worth a second look but not a red check.
DEFAULT_THRESHOLD = 0.05
# Double the time, or half the rate.
_BEYOND_DOUBT = {"lower": 1.0, "higher": 0.5}
# By this many attempts on one commit, a suspect is confirmed or cleared.
MOST_ATTEMPTS = 3
# Fewer repeats say nothing about spread.
_FEWEST_SAMPLES = 3
_MOST_DEVIATIONS = 3
# So that 1.05 against 1.00 counts as 5%, whichever way the division rounds.
_ROUNDING = 1e-9

Verdict = tuple[Outcome, Reason | None]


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
    """Gives a pair's change. Only a row that worked has a value, so a wrong answer is no gain."""
    series, base, head = pair
    rows = [row for row in (head, base) if row]
    unit = next((row for row in rows if row.status == "ok"), rows[0]).unit
    before, after = value_in(unit, base), value_in(unit, head)
    detail = head.detail if head and head.status != "ok" else ""
    if base and head and base.status == head.status == "ok" and before is None:
        detail = f"was in {base.unit or 'no unit'}, which does not convert to {unit or 'no unit'}"
    elif outcome == "changed" and _is_rewritten(pair):
        before, detail = None, "the benchmark's own code changed, so its values do not compare"
    if outcome in ("changed", "unchanged") and rows[-1].is_spread:
        reason = "spread"
    return Change(
        *series,
        unit,
        before,
        after,
        relative_change(before, after),
        outcome,
        better=None if reason == "spread" else rows[0].better or rows[-1].better,
        status=head.status if head else None,
        command=rows[0].command or rows[-1].command,
        detail=detail,
        reason=reason,
        other_hardware=other_hardware(rows[0].hardware, rows[-1].hardware),
        failures=head.failures if head and head.failures and head.failures.failed else None,
    )


def side_by_side(series: Series, reference: Measurement | None, row: Measurement | None) -> Change:
    """Compares two implementations of one problem. Being the slower of them is no finding."""
    pair = Pair(series, reference, row)
    if reference is None or row is None:
        return change_of(pair, "added" if row else "removed")
    before, after = value_in(row.unit, reference), value_in(row.unit, row)
    if before is None or after is None:
        if fails(reference) and fails(row):
            return change_of(pair, "still_failing")
        return change_of(pair, "unchanged" if reference.status == row.status != "ok" else "changed")
    return change_of(pair, plain_outcome(before, after, None, None, row.exact))


def by_threshold(pair: Pair, earlier: Sequence[float], threshold: float | None) -> Verdict:
    """Gives the verdict where there is no history. `earlier` is earlier attempts' values."""
    _, base, head = pair
    assert base and head
    before, after = value_in(head.unit, base), head.value
    assert before is not None and after is not None
    if base.is_spread:
        return plain_outcome(before, after, None, threshold, False), None
    better = head.better or base.better
    outcome = plain_outcome(before, after, better, threshold, head.exact)
    if outcome == "unchanged":
        return outcome, None
    if not head.exact and _within_spread(base, head):
        doubled = plain_outcome(before, after, better, None, False) == "regressed"
        if not doubled or len(earlier) + 1 < MOST_ATTEMPTS:
            return "suspect" if doubled else "unchanged", "within_spread"
    if outcome not in ("regressed", "suspect") or not earlier:
        return outcome, None
    return _by_attempts(
        [plain_outcome(before, value, better, threshold, head.exact) for value in (*earlier, after)]
    )


def _by_attempts(outcomes: Sequence[Outcome]) -> Verdict:
    """Gives the verdict on several attempts, of which the last was worse."""
    mostly_regressed = 2 * outcomes.count("regressed") > len(outcomes)
    if mostly_regressed or set(outcomes) <= {"regressed", "suspect"}:
        return "regressed", "confirmed"
    in_doubt = outcomes[-1] == "regressed" and len(outcomes) < MOST_ATTEMPTS
    return "suspect" if in_doubt else "unchanged", "not_repeated"


def plain_outcome(
    base: float, head: float, better: Better | None, threshold: float | None, exact: bool
) -> Outcome:
    if base == head:
        return "unchanged"
    worse = head > base if better == "lower" else head < base
    if base == 0:
        if exact and better:
            return "regressed" if worse else "improved"
        return "changed"
    size = abs((head - base) / base) + _ROUNDING
    if size < (DEFAULT_THRESHOLD if threshold is None else threshold):
        return "unchanged"
    # A time of zero is a broken timer more often than a triumph.
    if better is None or (head == 0 and not worse and not exact):
        return "changed"
    if not worse:
        return "improved"
    return "regressed" if threshold is not None or size >= _BEYOND_DOUBT[better] else "suspect"


def _within_spread(base: Measurement, head: Measurement) -> bool:
    """Tells whether the middle halves of the two sides' samples overlap.

    Not their ranges, which one outlier stretches, and not a significance test, which thousands of
    rounds in one process would pass for any difference.
    """
    if min(len(base.samples), len(head.samples)) < _FEWEST_SAMPLES:
        return False
    scale = 1.0 if base.unit == head.unit else convert(1.0, base.unit, head.unit) or 1.0
    base_low, base_high = _middle_half(base.samples)
    head_low, head_high = _middle_half(head.samples)
    return head_low <= base_high * scale and base_low * scale <= head_high


def _middle_half(samples: Sequence[float]) -> tuple[float, float]:
    """Gives the quartiles, within reach of the median: among a few samples, a spike drags one."""
    low, middle, high = quantiles(samples, method="inclusive")
    reach = _MOST_DEVIATIONS * median(abs(sample - middle) for sample in samples)
    return max(low, middle - reach), min(high, middle + reach)
