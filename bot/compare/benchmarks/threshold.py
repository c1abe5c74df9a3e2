"""The verdict on two values where there is no history to learn from."""

from collections.abc import Sequence
from statistics import quantiles

from bot.compare.benchmarks.rows import value_in
from bot.model.benchmarks import Measurement, Outcome, Pair, Reason
from bot.model.units import Better, convert

# With no threshold of the user's, this much is worth a second look but not a red check.
DEFAULT_THRESHOLD = 0.05
# Double the time, or half the rate.
_BEYOND_DOUBT = {"lower": 1.0, "higher": 0.5}
# By this many attempts on one commit, a suspect is confirmed or cleared.
MOST_ATTEMPTS = 3
# Fewer repeats say nothing about spread.
_FEWEST_SAMPLES = 3
# So that 1.05 against 1.00 counts as 5%, whichever way the division rounds.
_ROUNDING = 1e-9

Verdict = tuple[Outcome, Reason | None]


def by_threshold(pair: Pair, earlier: Sequence[float], threshold: float | None) -> Verdict:
    """`earlier` holds the values of earlier attempts at the head, in the head's unit."""
    _, base, head = pair
    assert base and head
    before, after = value_in(head.unit, base), head.value
    assert before is not None and after is not None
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
    """The last attempt was worse."""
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
    """The middle halves of the two sides' samples overlap.

    Not their ranges, which one outlier stretches, and not a significance test, which thousands of
    rounds in one process would pass for any difference.
    """
    if min(len(base.samples), len(head.samples)) < _FEWEST_SAMPLES:
        return False
    scale = 1.0 if base.unit == head.unit else convert(1.0, base.unit, head.unit) or 1.0
    base_low, _, base_high = quantiles(base.samples, method="inclusive")
    head_low, _, head_high = quantiles(head.samples, method="inclusive")
    return head_low <= base_high * scale and base_low * scale <= head_high
