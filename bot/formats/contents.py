"""Recognising the files of one artifact by their content."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from bot.formats.benchmarks.duplicates import count_once
from bot.formats.fields import BrokenJsonError, MalformedError
from bot.formats.file_results import FileResults, Reading
from bot.formats.registry import FORMATS
from bot.formats.source import File, Source
from bot.formats.tests import console
from bot.formats.tests.duplicates import with_one_name
from bot.formats.tests.table import CasesTable
from bot.formats.unsupported import (
    UnsupportedFile,
    as_unsupported,
    explain_unread,
    with_unsupported,
)
from bot.model.limits import Limits, failure_of
from bot.model.notices import Gap
from bot.model.results import Contents

if TYPE_CHECKING:
    from bot.config.schema import CsvTable


@dataclass(frozen=True)
class ReadOptions:
    """All that can change what is read from an artifact."""

    files: tuple[str, ...] = ()
    table: "CsvTable | None" = None
    limits: Limits = field(default_factory=Limits)
    # Only what a history keeps is wanted, so commands and restated values may be left out.
    for_history: bool = False


@dataclass(frozen=True)
class Part:
    """Some of an artifact's files, with what can only be settled once all are read."""

    contents: Contents
    # The name of each test report's format.
    formats: dict[str, str]
    unsupported: list[UnsupportedFile]


def read_contents(files: Iterable[File | Gap], options: ReadOptions) -> Contents:
    return combined([read_part(files, options)])


def read_part(files: Iterable[File | Gap], options: ReadOptions) -> Part:
    reader = _PartReader(options)
    for file in files:
        reader.take(file)
        # Its bytes are not held while the next file is read, or the table is made.
        del file
    return reader.finished()


class _PartReader:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._names: list[str] = []
        self._reports: dict[str, float | None] = {}
        self._formats: dict[str, str] = {}
        self._read: list[FileResults] = []
        self._unsupported: list[UnsupportedFile] = []
        self._reading, self._cases, self._measurements = Reading(), CasesTable(), 0

    def take(self, file: File | Gap) -> None:
        if isinstance(file, Gap):
            self._reading.gaps.append(file)
            return
        self._names.append(file.name)
        options = self._options
        results = FileResults(file.name, options.limits, self._measurements, options.for_history)
        try:
            source = Source(file, options.limits, options.table)
            format_name = read_file(source, results)
            if results.gave_nothing() and (one := as_unsupported(source)):
                self._unsupported.append(one)
                return
        except Exception as error:
            self._reading.gaps.append(Gap(file.name, failure_of(error), group=results.group))
            return
        if tests := results.tests:
            self._reports[file.name], self._formats[file.name] = tests.seconds, format_name
            self._cases.add(file.name, tests, len(file.data))
            results.tests = None
        if results.parts or not results.is_untouched():
            self._read.append(results)
            self._measurements += len(results.rows)

    def finished(self) -> Part:
        reading = self._reading
        _finish(self._read, reading)
        contents = Contents(
            cases=self._cases.finished(),
            reports=self._reports,
            measurements=reading.measurements,
            versions=reading.versions,
            logs={results.file: results.log for results in self._read if results.log},
            files=self._names,
            gaps=reading.gaps + self._cases.gaps,
            notes=reading.notes,
        )
        return Part(contents, self._formats, self._unsupported)


def read_file(source: Source, results: FileResults) -> str:
    """Gives the name of the first format that took it."""
    taken = ""
    try:
        for entry in FORMATS:
            if entry.sign(source):
                taken = taken or entry.name
                entry.read(source, results)
                if not entry.shares_files:
                    break
    except (BrokenJsonError, MalformedError) as error:
        results.gap(str(error))
    except RecursionError:
        results.gap("the JSON is nested too deeply")
    if results.is_untouched():
        explain_unread(source, results)
    elif results.is_claimed_in_vain():
        results.gap(f"it looks like {taken}, but holds no readable results")
    elif results.tests and not (results.tests.cases or results.rows or results.gaps):
        results.note("the report holds no tests")
    return taken


def _finish(read: list[FileResults], reading: Reading) -> None:
    for across_files in (*(entry.join for entry in FORMATS if entry.join), count_once):
        try:
            across_files(read)
        except Exception as error:
            reading.gaps.append(Gap(None, failure_of(error)))
    for results in read:
        try:
            results.move_to(reading)
        except Exception as error:
            reading.gaps.append(Gap(results.file, failure_of(error), group=results.group))


def combined(parts: Sequence[Part]) -> Contents:
    """Gives the contents of an artifact whose parts were read side by side."""
    if not parts:
        return Contents()
    all_read = [part.contents for part in parts]
    # JUnit's names win, since those are the ones that earlier runs were stored under.
    by_format: dict[str, list[str]] = {"JUnit": []} | {entry.name: [] for entry in FORMATS}
    for name, format_name in (pair for part in parts for pair in part.formats.items()):
        by_format[format_name].append(name)
    printed = by_format.pop(console.FORMAT.name, [])
    cases, duplicates = with_one_name(
        pl.concat([one.cases for one in all_read]), list(filter(None, by_format.values()))
    )
    contents = Contents(
        cases=cases,
        reports={name: seconds for one in all_read for name, seconds in one.reports.items()},
        measurements=[m for one in all_read for m in one.measurements],
        versions={name: version for one in all_read for name, version in one.versions.items()},
        logs={name: log for one in all_read for name, log in one.logs.items()},
        files=[name for one in all_read for name in one.files],
        # Each part that finds the artifact's budget spent says so.
        gaps=list(dict.fromkeys(gap for one in all_read for gap in one.gaps)),
        notes=[*(note for one in all_read for note in one.notes), *duplicates],
        printed=printed,
    )
    unsupported = [one for part in parts for one in part.unsupported]
    return with_unsupported(contents, unsupported) if unsupported else contents
