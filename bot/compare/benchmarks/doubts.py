"""What may explain two values but the code: another machine, a disturbed run, lost requests."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.model.benchmarks import Change, FailureCount, Measurement, Pair

# On another machine, a benchmark must be this many times as slow as the others explain.
_BEYOND_THE_MACHINE = 2
_FEWEST_OTHERS = 2
# A faster machine need not speed up every benchmark, so it must also be slower in itself.
_LEAST_SLOWDOWN = 1.2
# Harnesses round their counts, and aim at their time only roughly.
_FAR_FEWER_ROUNDS = 4
# Failures are clearly more if they double, or rise by a tenth of all, beyond what chance gives.
_MORE_TIMES, _MORE_SHARE, _BEYOND_CHANCE = 2, 0.1, 2.5
# Among a handful of requests chance explains anything, so this share is enough by itself.
_PLAINLY_MORE = 0.25
_ROUNDING = 1e-9


def with_lost_requests(pair: Pair) -> Pair:
    """Gives the pair with a side marked as failed if clearly more of its requests or checks did.

    The requests that are left have the server to themselves, so their times mean nothing.
    """
    series, base, head = pair
    if head is None or head.failures is None:
        return pair
    if base is None or base.failures is None or base.status != "ok":
        return Pair(series, base, _as_failed(head)) if head.failures.are_most else pair
    if _clearly_more(head.failures, base.failures):
        return Pair(series, base, _as_failed(head, f", against {base.failures} on the base"))
    if _clearly_more(base.failures, head.failures):
        return Pair(series, _as_failed(base), head)
    return pair


def _as_failed(row: Measurement, more: str = "") -> Measurement:
    if row.status != "ok":
        return row
    detail = f"{row.failures} requests or checks failed{more}"
    return replace(row, status="wrong", detail=detail)


def _clearly_more(ours: FailureCount, theirs: FailureCount) -> bool:
    total = ours.total if theirs.total else 0
    expected = theirs.failed * total / theirs.total if total else theirs.failed
    excess = ours.failed - expected
    if excess < 2:
        return ours.are_most and not theirs.failed
    share = excess / total if total else 0
    is_large = ours.failed >= _MORE_TIMES * expected or share >= _MORE_SHARE
    beyond_chance = excess >= _BEYOND_CHANCE * math.sqrt(ours.failed + expected)
    return share >= _PLAINLY_MORE or (is_large and beyond_chance)


def with_doubts(changes: Sequence[Change], pairs: Sequence[Pair]) -> list[Change]:
    """Gives each pair's verdict once its machine and its rounds are weighed."""
    moves: defaultdict[tuple[str, ...], list[float]] = defaultdict(list)
    for change, pair in zip(changes, pairs, strict=True):
        if change.other_hardware and (ratio := change.cost_ratio):
            moves[_move(pair)].append(ratio)
    for ratios in moves.values():
        ratios.sort()
    weighed = []
    for change, pair in zip(changes, pairs, strict=True):
        if change.other_hardware and change.outcome in ("regressed", "suspect"):
            change = _on_another_machine(change, moves[_move(pair)])
        # What a second attempt repeats was no chance disturbance.
        is_slower = change.outcome in ("regressed", "suspect") and change.reason != "confirmed"
        if is_slower and (rounds := _too_few_rounds(pair, change)):
            change = replace(change, outcome="suspect", reason="disturbed", detail=rounds)
        weighed.append(change)
    return weighed


def _move(pair: Pair) -> tuple[str, ...]:
    """Gives what is equal for the rows that one change of machine should move alike."""
    assert pair.base and pair.head
    return pair.series.platform, pair.series.metric, pair.base.hardware, pair.head.hardware


def _on_another_machine(change: Change, ratios: Sequence[float]) -> Change:
    own = change.cost_ratio or 0
    # A doubt that comes from its history, its samples or its attempts stands.
    is_firm = change.outcome == "regressed" or (change.noise is None and change.reason is None)
    if is_firm and own >= _LEAST_SLOWDOWN and len(ratios) > _FEWEST_OTHERS:
        explained = _median_without(ratios, own)
        if own / explained + _ROUNDING >= _BEYOND_THE_MACHINE:
            return replace(change, outcome="regressed", reason=change.reason or "beyond_machine")
    return replace(change, outcome="suspect", reason=None) if is_firm else change


def _median_without(ratios: Sequence[float], own: float) -> float:
    """Gives the median of the other ratios. They are sorted, and `own` is among them."""
    place, others = bisect_left(ratios, own), len(ratios) - 1
    low, high = (ratios[index + (index >= place)] for index in ((others - 1) // 2, others // 2))
    return math.sqrt(low) * math.sqrt(high)


def _too_few_rounds(pair: Pair, change: Change) -> str:
    """Gives the evidence that the harness was disturbed while it chose its number of rounds.

    It fills a fixed time, so a benchmark that is twice as slow gets half as many.
    """
    _, base, head = pair
    if not (base and head and base.rounds and head.rounds and change.cost_ratio):
        return ""
    expected = base.rounds / change.cost_ratio
    if base.time_allowed and head.time_allowed:
        expected *= head.time_allowed / base.time_allowed
    if head.rounds * _FAR_FEWER_ROUNDS > expected:
        return ""
    return f"{head.rounds:,} rounds, where there was time for {expected:,.0f}"
