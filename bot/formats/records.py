"""The tests of one file, whichever tool wrote it."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat, zip_longest
from operator import contains
from typing import Any, Literal, NamedTuple

import polars as pl

from bot.formats.fields import storable
from bot.model.masking import mask, shortened, splits_secret
from bot.model.text import uncoloured

# Of its attributes, `classname`, `name`, `time` in seconds, `file`, `line` and `hostname` are kept.
Case = dict[str, str]
# What it means when a name stands twice. `unclear` is a retry only within one suite, and only
# where nothing passed before a failure.
Repeats = Literal["retries", "other tests", "unclear"]

# Cases are packed this often, while the processor's cache still holds them.
BATCH = 2000
# Both ends are kept: a traceback's cause is at one or the other.
MAX_TEXT = 16_000
# In a failure's text, what the test printed follows this.
CAPTURED = "\n--- captured output ---\n"
_NEXT_FAILURE = re.compile(r"\n?--- failure (\d+) of (\d{1,9}) ---\n")
_MOST_FAILURES = 20
# A class may be written once and stand in any number of tests.
_LONGEST_NAME = 2000


class Outcome(NamedTuple):
    status: str
    flaky: bool = False
    kind: str | None = None
    message: str | None = None
    text: str | None = None

    @property
    def fails(self) -> bool:
        return self.status in ("failed", "error")


PASSED = Outcome("passed")
_COLUMNS = ("classname", "name", "time", "file", "line", "hostname")
_NO_TEXT = pl.Series([None], dtype=pl.String)


class Cases:
    """What a report says of its tests, as text.

    They come as dicts, and are packed into columns in batches, which take a fraction of the memory.
    """

    __slots__ = ("_packed_count", "latest", "packed")

    def __init__(self) -> None:
        self.packed: pl.DataFrame | None = None
        self.latest: list[Case] = []
        self._packed_count = 0

    def __len__(self) -> int:
        return self._packed_count + len(self.latest)

    def pack(self, count: int | None = None) -> pl.DataFrame:
        """Packs so many of the latest, or all, and gives all that are packed."""
        more = columns_of(self.latest[:count])
        del self.latest[:count]
        return self._hold(more if self.packed is None else self.packed.vstack(more))

    def at(self, position: int) -> Case:
        if self.packed is None or position >= self._packed_count:
            return self.latest[position - self._packed_count]
        row = self.packed.row(position, named=True)
        return {attribute: value for attribute, value in row.items() if value is not None}

    def column(self, attribute: str) -> list[str | None]:
        earlier = [] if self.packed is None else self.packed[attribute].to_list()
        return earlier + [case.get(attribute) for case in self.latest]

    def all_have(self, attribute: str) -> bool:
        if self.packed is not None and self.packed[attribute].has_nulls():
            return False
        return all(map(contains, self.latest, repeat(attribute)))

    def set_column(self, attribute: str, values: Sequence[str]) -> None:
        self._hold(self.pack().with_columns(pl.Series(attribute, values, pl.String)))

    def keep(self, positions: list[int]) -> None:
        self._hold(self.pack()[positions])

    def extend(self, other: "Cases") -> None:
        if other.packed is not None:
            self._hold(self.pack().vstack(other.packed))
        self.latest += other.latest

    def _hold(self, packed: pl.DataFrame) -> pl.DataFrame:
        self.packed, self._packed_count = packed, packed.height
        return packed


def columns_of(cases: Sequence[Case]) -> pl.DataFrame:
    columns, unseen = {}, sum(map(len, cases))
    for attribute in _COLUMNS:
        if unseen and any(map(contains, cases, repeat(attribute))):
            column = pl.Series([case.get(attribute) for case in cases], dtype=pl.String)
            unseen -= len(column) - column.null_count()
        else:
            column = _NO_TEXT.new_from_index(0, len(cases))
        columns[attribute] = column
    return pl.DataFrame(columns)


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
        case = {"classname": storable(classname[:_LONGEST_NAME]), "name": storable(name)}
        if seconds is not None:
            case["time"] = repr(seconds)
        if file:
            case["file"], case["line"] = storable(file[:_LONGEST_NAME]), storable(line)
        if found is not PASSED:
            self._set(len(self.cases), found)
        self.cases.latest.append(case)
        if len(self.cases.latest) >= BATCH:
            self.cases.pack()

    def extend(self, other: "FileTests") -> None:
        for position, found in other.outcomes.items():
            self._set(len(self.cases) + position, found)
        self.cases.extend(other.cases)
        self.framework = None

    def retry(self, position: int, found: Outcome) -> None:
        """Records a later try, which decides, except that a skip hides no failure."""
        before = self.outcomes.get(position, PASSED)
        if found.status == "passed" and (before.fails or before.flaky):
            self._set(position, before._replace(status="passed", flaky=True))
        elif found.fails or not before.fails:
            self._set(position, found)

    def _set(self, position: int, found: Outcome) -> None:
        self.failures += found.fails - self.outcomes.pop(position, PASSED).fails
        if found != PASSED:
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
        return PASSED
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
    if len(text := uncoloured(text)) <= most:
        return text
    half = most // 2
    end = mask(text[-most:]) if splits_secret(text, len(text) - half) else text
    left_out = f"[{len(text) - most:,} characters left out]"
    return f"{shortened(text, half)}\n{left_out}\n{end[-half:]}"
