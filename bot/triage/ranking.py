"""Scoring the lines of a failed step, and choosing the few to show."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

from bot.triage.lines import Line
from bot.triage.rules import Rule, Signal, causes, signals

EXCERPT_LINES = 20
_LEADING_LINES = 5
STRONG = 6
_PLAIN = Signal("plain", ())
_TAGGED = Signal("tagged", (), weight=7)
_KNOWN_CAUSE = Signal("known cause", (), weight=7)
_USUAL_WEIGHT = -3
_RED_BONUS = 1.5
_END_BONUS = 4
_HALF_BONUS_LINES = 25
_LATER_STEP_PENALTY = 1.5
_SAME_SIGNAL_PENALTY = 1.5
_RUN_GAP = 30
_LEAST_SCORE = 2.0
_DECISIVE = 8
_PLAIN_LINES = 12
_FEWEST_LETTERS = 8
_TRAP_LINES = 300
_EXIT = re.compile(r"\+ exit [1-9]")
# A clock, a Compose service, a rank or a build step, any of which hides the start of a line.
_PREFIXES = re.compile(
    r"(?:(?:\[?(?:\d{4}[-/]\d\d[-/]\d\d[ T])?\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]?|[A-Za-z][\w.-]* +\|"
    r"|\[[\w.,: -]{1,30}\](?:<std\w+>)?:?|\d{1,4}:(?= )"
    r"|#\d+ \d+\.\d+|\([\w.]+ pid=\d+[^)]*\)) *){1,3}"
)
_NUMBER = re.compile(r"\b[0-9a-f]{7,}\b|[1-9][\d.]*|0[\d.]+")


@dataclass(slots=True)
class Clue:
    line: Line
    signal: Signal
    weight: float
    rules: Sequence[Rule]
    harmless: bool
    """It is in the passing log too, or has the shape of a warning, a pass or quoted source."""
    clear: bool
    """It reads as an error, whatever the passing log holds."""
    step: int
    score: float = 0
    passes: bool = False
    """It says that a test passed, was skipped or began."""


def shape(text: str) -> str:
    """Gives the line with all numbers alike but zero, since `0 failed` is not `2 failed`."""
    return _NUMBER.sub("1", text.strip())


def without_prefix(text: str) -> str:
    prefix = _PREFIXES.match(text)
    return (prefix and text[prefix.end() :].strip()) or text


def weigh(lines: Sequence[Line], usual: Set[str], step: int) -> list[Clue]:
    """Gives the lines' scores. `usual` has a passing run's shapes; `step` counts from 0."""
    clues = [clue for line in lines if (clue := _clue(line, usual, step))]
    distance = 0
    # What a script prints after its own `exit 1` comes from a trap that tidies up.
    exits = [line.offset for line in lines[-_TRAP_LINES:] if _EXIT.match(line.text)]
    runs: dict[str, tuple[int, int]] = {}
    for clue in reversed(clues):
        if exits and clue.line.offset > exits[-1] and not clue.rules:
            clue.score = clue.weight - _LATER_STEP_PENALTY
            continue
        # A run of like errors is as near the end as its last line, and its first line leads.
        previous, run_end = runs.get(clue.signal.name, (distance, distance))
        if clue.weight < STRONG or distance - previous > _RUN_GAP:
            run_end = distance
        if clue.weight >= STRONG:
            runs[clue.signal.name] = distance, run_end
        nearness = _HALF_BONUS_LINES / (_HALF_BONUS_LINES + run_end)
        clue.score = clue.weight + _END_BONUS * nearness - _LATER_STEP_PENALTY * bool(step)
        distance += 1 if clue.line.follows else _RUN_GAP // 3
    return clues


def excerpt(clues: Sequence[Clue], lead: Clue | None) -> list[Clue]:
    """Gives the best passages, best first; then what else tells, in the order of the log."""
    chosen: dict[str, int] = {}
    used: Counter[tuple[int, str]] = Counter()
    candidates = sorted(range(len(clues)), key=lambda i: -clues[i].score)[:400]
    candidates += [i for i, clue in enumerate(clues) if clue is lead]
    floor = min(_LEAST_SCORE, clues[candidates[0]].score) if candidates else 0
    # Lines that say nothing of an error are shown only for being last. A clear error needs few.
    is_clear = any(clue.weight >= _DECISIVE for clue in clues)
    plain_left = 0 if lead else _PLAIN_LINES // (3 if is_clear else 1)

    def worth(index: int) -> float:
        clue = clues[index]
        repeats = min(used[clue.step, clue.signal.name], 3) if clue.signal is not _PLAIN else 0
        return clue.score - _SAME_SIGNAL_PENALTY * repeats + 100 * (clue is lead)

    while candidates and len(chosen) < EXCERPT_LINES:
        best = max(candidates, key=worth)
        candidates.remove(best)
        if shape(clues[best].line.text) in chosen or (chosen and clues[best].score < floor):
            continue
        if clues[best].weight <= 1 and chosen and (plain_left := plain_left - 1) < 0:
            continue
        used[clues[best].step, clues[best].signal.name] += 1
        for index in _passage(clues, best):
            chosen.setdefault(shape(clues[index].line.text), index)
    order = list(chosen.values())[:EXCERPT_LINES]
    return [clues[i] for i in order[:_LEADING_LINES] + sorted(order[_LEADING_LINES:])]


def _passage(clues: Sequence[Clue], index: int) -> list[int]:
    """Gives a line with those after it that complete it."""
    lead = clues[index]
    passage = [index]
    for clue in clues[index + 1 : index + 1 + lead.signal.after]:
        completes = (
            clue.weight > 0
            or lead.line.text.endswith((":", "!", "-", "_"))
            or _indent(clue.line.text) > _indent(lead.line.text)
        )
        if not (completes and clue.line.follows and clue.weight >= 0):
            break
        passage.append(passage[-1] + 1)
    return passage


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _clue(line: Line, usual: Set[str], step: int) -> Clue | None:
    text = line.text.strip()
    found = signals().matching(text)
    if len(text) < _FEWEST_LETTERS or any(signal.hidden for signal in found):
        return None
    rules = causes().matching(text)
    if (bare := without_prefix(text)) != text:
        found += [signal for signal in signals().matching(bare) if signal.weight >= STRONG]
        rules += [rule for rule in causes().matching(bare) if rule not in rules]
    caps = [signal.cap for signal in found if signal.cap is not None]
    if line.tag == "error":
        found.append(_TAGGED)
    elif line.tag:
        caps.append(1)
    if rules:
        found.append(_KNOWN_CAUSE)
    signal = max([_PLAIN, *found], key=lambda signal: signal.weight)
    weight = min([signal.weight + _RED_BONUS * line.red, *caps])
    clear = weight >= STRONG
    harmless = min(caps, default=STRONG) <= 1
    if usual and shape(text) in usual:
        weight, harmless = _USUAL_WEIGHT, True
    passes = any(signal.name == "passing" for signal in found)
    return Clue(line, signal, weight, () if harmless else rules, harmless, clear, step, 0, passes)
