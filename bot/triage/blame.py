"""Whose failure it is. In doubt it is `unknown`, which excuses nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.triage.ranking import STRONG, Clue
from bot.triage.rules import Rule, compiled

UNKNOWN = Rule("unknown", "unrecognised", "Read the log from these lines: no known cause matches.")
# How many lines apart a fault and the error that it caused may be.
_NEARBY = 6
# How many lines of ordinary output after a fault show that the job got past it.
_CARRIED_ON = 25
_RECOVERED = (
    r"(?i)^\W*(successfully|downloaded|fetched|installed|login succeeded|status: downloaded)\b"
    r"|\b(retry|attempt( \d+)?|download) (succeeded|ok|complete)|\bsucceeded (on|after)\b"
)


class Blame(NamedTuple):
    rule: Rule
    clue: Clue | None = None
    """The line to show first, where ranking alone might not."""


def blame(clues: Sequence[Clue]) -> Blame:
    code = _hits(clues, "code")
    faults = _hits(clues, "infrastructure")
    doubts = _hits(clues, "unknown")
    breaking = {index for index, rule in faults if rule.breaks_anything}
    unexplained = [
        (index, rule)
        for index, rule in code
        if breaking.isdisjoint(range(index - 2, index + _NEARBY + 1))
    ]
    if unexplained:
        index, rule = max(unexplained, key=lambda hit: clues[hit[0]].score)
        # A test that fails while the network is down may be either side's.
        if any(index == other for other, _ in faults):
            return Blame(UNKNOWN)
        return Blame(next((r for i, r in doubts if i == index and not r.knock_on), rule))
    fatal = [hit for hit in faults if _ended_its_step(clues, hit[0], bool(code))]
    # A step that failed for its own reasons is not excused by what befell a later one.
    if fatal := [hit for hit in fatal if clues[hit[0]].step == 0]:
        index, rule = min(fatal, key=lambda hit: (not hit[1].breaks_anything, -hit[1].depth))
        return Blame(rule, clues[index])
    if code:
        return Blame(UNKNOWN)
    doubts = [hit for hit in doubts if clues[hit[0]].step == 0]
    for index, rule in sorted(doubts, key=lambda hit: hit[1].knock_on):
        if _ended_its_step(clues, index, False):
            return Blame(rule, clues[index])
    return Blame(UNKNOWN)


def _hits(clues: Sequence[Clue], cause: str) -> list[tuple[int, Rule]]:
    return [(i, rule) for i, clue in enumerate(clues) for rule in clue.rules if rule.cause == cause]


def _ended_its_step(clues: Sequence[Clue], index: int, broke_code: bool) -> bool:
    """A fault that was retried, or followed by work that failed otherwise, is not the cause."""
    if broke_code:
        return any(rule.breaks_anything for rule in clues[index].rules)
    ordinary = 0
    for position in range(index + 1, len(clues)):
        clue = clues[position]
        if clue.step != clues[index].step:
            break
        if not clue.line.follows or compiled(_RECOVERED).search(clue.line.text):
            return False
        if clue.weight >= STRONG and not clue.rules and ordinary >= 3:
            return False
        ordinary += clue.weight <= 0
        if ordinary > _CARRIED_ON or position - index > 4 * _CARRIED_ON:
            return False
    return True
