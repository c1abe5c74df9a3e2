"""The tests of one file, whichever tool wrote it."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from bot.formats.fields import storable
from bot.model.masking import mask, shortened, splits_secret
from bot.model.text import colour_codes

Column = list[str | None]
# What it means when a name stands twice. `unclear` is a retry only within one suite, and only
# where nothing passed before a failure.
Repeats = Literal["retries", "other tests", "unclear"]

# Both ends are kept: a traceback's cause is at one or the other.
MAX_TEXT = 16_000
# In a failure's text, what the test printed follows this.
CAPTURED = "\n--- captured output ---\n"
_NEXT_FAILURE = re.compile(r"\n?--- failure (\d+) of (\d{1,9}) ---\n")
_MOST_FAILURES = 20
# A class may be written once and stand in any number of tests.
_LONGEST_NAME = 2000
# pytest spells the escape character as "#x1B".
_COLOUR = re.compile(colour_codes("#x1B"))


class Outcome(NamedTuple):
    status: str
    flaky: bool = False
    kind: str | None = None
    message: str | None = None
    text: str | None = None

    @property
    def fails(self) -> bool:
        return self.status in ("failed", "error")


_PASSED = Outcome("passed")
_ADDED = frozenset({"classname", "name", "time", "file", "line"})


@dataclass
class Cases:
    """What a report says of its tests, as text. Columns become a table faster than records do.

    The table takes `classname`, `name`, `time` in seconds, `file`, `line` and `hostname`.
    """

    count: int = 0
    columns: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.count

    def column(self, attribute: str) -> Column:
        """Gives the attribute's column. One that no test has is added, empty."""
        if attribute not in self.columns:
            self.columns[attribute] = [None] * self.count
        return self.columns[attribute]

    def at(self, position: int) -> dict[str, str]:
        known = ((attribute, column[position]) for attribute, column in self.columns.items())
        return {attribute: value for attribute, value in known if value is not None}

    def append(self, case: dict[str, str]) -> None:
        for attribute in case.keys() - self.columns:
            self.column(attribute)
        for attribute, column in self.columns.items():
            column.append(case.get(attribute))
        self.count += 1

    def only(self, positions: list[int]) -> "Cases":
        kept = {name: [column[at] for at in positions] for name, column in self.columns.items()}
        return Cases(len(positions), kept)


@dataclass
class FileTests:
    cases: Cases = field(default_factory=Cases)
    # By position in `cases`. A test that is not here passed.
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    # The time that the whole run claims.
    seconds: float | None = None
    framework: str | None = None
    repeats: Repeats = "other tests"
    # The positions in `cases` at which another suite begins.
    suite_starts: list[int] = field(default_factory=list)
    # How many of the tests that came through `add` are failing.
    failures: int = 0

    def add(
        self,
        classname: str,
        name: str,
        found: Outcome,
        seconds: float | None = None,
        file: str = "",
        line: str = "",
    ) -> None:
        cases = self.cases
        if file or "file" in cases.columns:
            cases.column("file").append(storable(file[:_LONGEST_NAME]) if file else None)
            cases.column("line").append(storable(line) if file else None)
        cases.column("classname").append(storable(classname[:_LONGEST_NAME]))
        cases.column("name").append(storable(name))
        cases.column("time").append(None if seconds is None else repr(seconds))
        if len(cases.columns) > 3:
            # Columns that only JUnit has.
            for attribute in cases.columns.keys() - _ADDED:
                cases.columns[attribute].append(None)
        cases.count += 1
        if found is not _PASSED:
            self._set(cases.count - 1, found)

    def extend(self, other: "FileTests") -> None:
        for position in range(len(other.cases)):
            self.cases.append(other.cases.at(position))
            self._set(len(self.cases) - 1, other.outcomes.get(position, _PASSED))
        self.framework = None

    def retry(self, position: int, found: Outcome) -> None:
        """Records a later try, which decides, except that a skip hides no failure."""
        before = self.outcomes.get(position, _PASSED)
        if found.status == "passed" and (before.fails or before.flaky):
            self._set(position, before._replace(status="passed", flaky=True))
        elif found.fails or not before.fails:
            self._set(position, found)

    def _set(self, position: int, found: Outcome) -> None:
        self.failures += found.fails - self.outcomes.pop(position, _PASSED).fails
        if found != _PASSED:
            self.outcomes[position] = found


def outcome(
    status: str,
    message: str | None = None,
    text: str | None = None,
    *,
    kind: str | None = None,
    flaky: bool = False,
) -> Outcome:
    """Gives an outcome whose texts are fit to store. A plain pass keeps none."""
    if status == "passed" and not flaky:
        return _PASSED
    return Outcome(status, flaky, _kept(kind), _kept(message), _kept(text))


def _kept(text: str | None) -> str | None:
    return (storable(clipped(text)).strip() or None) if text else None


def joined_failures(failures: Sequence[tuple[str, str]]) -> tuple[str, str]:
    """Gives one message and one text for a test's several failures. Both say how many there are."""
    kept, count = list(dict.fromkeys(failures))[:_MOST_FAILURES], len(failures)
    room = MAX_TEXT // len(kept)

    def joined(parts: Iterable[str]) -> str:
        numbered = enumerate(parts, 1)
        return "\n".join(f"--- failure {n} of {count} ---\n{clipped(p, room)}" for n, p in numbered)

    return joined(message for message, _ in kept), joined(text for _, text in kept)


def split_failures(message: str, text: str) -> tuple[int, list[tuple[str, str]]]:
    """Gives how many failures a test holds, and the message and text of each distinct one."""
    if not _NEXT_FAILURE.match(message):
        return 1, [(message, text)]
    messages, texts = _NEXT_FAILURE.split(message), _NEXT_FAILURE.split(text)
    return int(messages[2]), list(zip_longest(messages[3::3], texts[3::3], fillvalue=""))


def amount(value: Any, divisor: float = 1) -> float | None:
    """Gives a time or a count, or else None, since a bad time must not cost a result."""
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value) / divisor
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def clipped(text: str, most: int = MAX_TEXT) -> str:
    if "\x1b" in text or "#x1B" in text:
        text = _COLOUR.sub("", text)
    if len(text) <= most:
        return text
    half = most // 2
    end = mask(text[-most:]) if splits_secret(text, len(text) - half) else text
    left_out = f"[{len(text) - most:,} characters left out]"
    return f"{shortened(text, half)}\n{left_out}\n{end[-half:]}"
