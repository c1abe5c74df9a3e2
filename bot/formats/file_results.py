"""What the readers hand back."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import PurePosixPath
from typing import Any, TypeVar

from bot.formats.fields import Json, MalformedError, mapping, median, quoted, storable
from bot.formats.records import FileTests
from bot.model.benchmarks import Measurement, Series, failures_of_all
from bot.model.caching import cached_property
from bot.model.diagnosis import PytorchLog
from bot.model.failure_counts import count_failures
from bot.model.limits import LimitError, Limits
from bot.model.notices import Gap, Note
from bot.model.units import convert

UNKNOWN = "not a format that paritybot reads"
_GAPS_PER_FILE = 3
_MOST_PROBLEMS = 10_000
_MOST_NOTES = 100
# A name may be written once and stand in any number of rows.
_LONGEST_NAMES = 4000
_GRAVITY = {"untimed": 0, "ok": 1, "failed": 2, "wrong": 3}

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


@dataclass
class Reading:
    measurements: list[Measurement] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)


class FileResults:
    """Collects what one file holds."""

    def __init__(
        self, file: str, limits: Limits | None = None, taken: int = 0, for_history: bool = False
    ) -> None:
        # `taken` is the measurements of the artifact's earlier files.
        self.file = file
        self.limits = limits or Limits()
        self.for_history = for_history
        self._room = self.limits.measurements - taken
        # Set by the formats that matter to other files of the same artifact.
        self.format = ""
        # Set by the tools that can write one run to several files.
        self.tool = ""
        # The only group that its gaps can hide, where that is known.
        self.group: str | None = None
        # The benchmark that was running when a log ended.
        self.unfinished: str | None = None
        # What makes sense only together with other files.
        self.parts: dict[str, Any] = {}
        self.tests: FileTests | None = None
        self.log: PytorchLog | None = None
        self.rows: list[Measurement] = []
        self.gaps: list[str] = []
        self.notes: list[str] = []
        self.versions: dict[str, str] = {}

    @cached_property
    def path(self) -> PurePosixPath:
        return PurePosixPath(storable(self.file))

    @cached_property
    def stem(self) -> str:
        return self.path.stem

    def is_untouched(self) -> bool:
        return self.gave_nothing() and not self.notes

    def gave_nothing(self) -> bool:
        return not (
            self.tests or self.log or self.rows or self.versions or self.format or self.gaps
        )

    def is_claimed_in_vain(self) -> bool:
        """Tells whether a reader took it for its own, and then found nothing to give or to say."""
        given = (self.tests, self.log, self.rows, self.versions, self.parts, self.gaps, self.notes)
        return bool(self.format) and not any(given)

    def new_tests(self, framework: str | None) -> FileTests:
        """Gives the place for the reader's tests. Later documents add to the first one's."""
        self.tests = self.tests or FileTests(framework=framework)
        return self.tests

    def check_room(self, more: int) -> None:
        if len(self.rows) + more > self._room:
            most = self.limits.measurements
            raise LimitError(
                f"not read: more than the limit of {most:,} measurements", "measurements"
            )

    def add(self, row: Measurement) -> None:
        """Adds a row. An `ok` row without a finite value is a failure."""
        self.check_room(1)
        names = f"{row.platform}{row.group}{row.name}{row.case}{row.variant}{row.metric}{row.unit}"
        if len(names) > _LONGEST_NAMES:
            self.gap(f"{quoted(row.name)}: its names are over {_LONGEST_NAMES:,} characters long")
            return
        row.source = self.file
        if row.samples:
            row.value = median(row.samples)
            if len(row.samples) == 1:
                row.samples = ()
        if row.value is None or not math.isfinite(row.value):
            row.value = None
            if row.status == "ok":
                # One sample has no spread.
                row.status = "untimed" if row.is_spread else "failed"
                row.detail = row.detail or "no finite value"
        if row.status in ("failed", "untimed"):
            row.value, row.samples = None, ()
        self.rows.append(row)

    def gap(self, message: str) -> None:
        if len(self.gaps) >= _MOST_PROBLEMS:
            raise LimitError(f"not read: over {_MOST_PROBLEMS:,} problems, from {self.gaps[0]}")
        self.gaps.append(message)

    def note(self, message: str) -> None:
        if len(self.notes) < _MOST_NOTES and message not in self.notes:
            self.notes.append(message)

    @contextmanager
    def within(self, place: str) -> Iterator[None]:
        """Makes a gap of a malformed part of the file, so that it costs only itself."""
        try:
            yield
        except MalformedError as error:
            self.gap(f"{place}: {error}")

    def each(self, records: Iterable[Any], read: Callable[[Json], object]) -> None:
        """Reads JSON records one by one, so that a bad one costs only itself."""
        for position, record in enumerate(records, 1):
            try:
                if not isinstance(record, dict):
                    raise MalformedError(f"it is {quoted(record)}, not an object")
                read(mapping(record))
            except MalformedError as error:
                self.gap(f"record {position}: {error}")

    def each_in(self, document: Json, key: str, read: Callable[[Json], object]) -> None:
        records = document.get(key)
        if not isinstance(records, list):
            self.gap(f"{key} is {quoted(records)}, not a list")
        elif not records:
            self.gap("the file holds no benchmarks")
        else:
            self.each(records, read)

    def move_to(self, reading: Reading) -> None:
        count_failures(self.rows)
        reading.measurements += [
            rows[0] if len(rows) == 1 else self._merge(rows)
            for rows in grouped(self.rows, attrgetter(*Series._fields)).values()
        ]
        reading.versions.update(self.versions)
        distinct = list(dict.fromkeys(self.gaps))
        messages = distinct[:_GAPS_PER_FILE]
        if more := len(distinct) - len(messages):
            messages[-1] += f" (and {more} more problems)"
        reading.gaps += [Gap(self.file, storable(text), group=self.group) for text in messages]
        reading.notes += [Note(self.file, storable(message)) for message in self.notes]

    def _merge(self, repeats: list[Measurement]) -> Measurement:
        """Gives one row with the repeats as samples, unless one failed or was wrong."""
        first = max(repeats, key=lambda row: _GRAVITY[row.status])
        first.rows = len(repeats)
        if first.status != "ok":
            return first
        first.rounds = max(row.rounds for row in repeats)
        first.failures = failures_of_all(repeats)
        samples = []
        for row in repeats:
            for value in row.samples or (() if row.value is None else (row.value,)):
                if (converted := convert(value, row.unit, first.unit)) is None:
                    units = f"{quoted(first.unit)} and {quoted(row.unit)}"
                    self.gaps.append(f"{quoted(row.name)} is given in both {units}")
                    break
                samples.append(converted)
        first.value, first.samples = median(samples), tuple(samples) if len(samples) > 1 else ()
        return first
