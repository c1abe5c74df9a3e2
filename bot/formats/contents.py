"""Recognising the files of one artifact by their content."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from bot.formats import unread
from bot.formats.benchmarks.criterion_json import join_folders
from bot.formats.benchmarks.twins import count_once
from bot.formats.file_results import FileResults, Reading
from bot.formats.files import File
from bot.formats.json_text import BrokenJsonError
from bot.formats.registry import FORMATS
from bot.formats.source import Source
from bot.formats.tests.table import CasesTable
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


def read_contents(files: Iterable[File | Gap], options: ReadOptions) -> Contents:
    """Only one file's bytes are held at a time."""
    names: list[str] = []
    reports: dict[str, float | None] = {}
    read: list[FileResults] = []
    reading, cases, taken = Reading(), CasesTable(), 0
    for file in files:
        if isinstance(file, Gap):
            reading.gaps.append(file)
            continue
        names.append(file.name)
        results = FileResults(file.name, options.limits, taken)
        try:
            _read_file(Source(file, options.limits, options.table), results)
        except Exception as error:
            reading.gaps.append(Gap(file.name, failure_of(error), group=results.group))
            continue
        if results.tests:
            reports[file.name] = results.tests.seconds
            cases.add(file.name, results.tests)
            results.tests = None
        read.append(results)
        taken += len(results.rows)
    _finish(read, reading)
    return Contents(
        cases=cases.finished(),
        reports=reports,
        measurements=reading.measurements,
        versions=reading.versions,
        logs={results.file: results.log for results in read if results.log},
        files=names,
        gaps=reading.gaps + cases.gaps,
        notes=reading.notes,
    )


def _read_file(source: Source, results: FileResults) -> None:
    try:
        for entry in FORMATS:
            if entry.sign(source):
                entry.read(source, results)
                if not entry.shares_files:
                    break
    except BrokenJsonError as error:
        results.gap(str(error))
    except RecursionError:
        results.gap("the JSON is nested too deeply")
    if results.is_untouched():
        unread.explain(source, results)


def _finish(read: list[FileResults], reading: Reading) -> None:
    for across_files in (join_folders, count_once):
        try:
            across_files(read)
        except Exception as error:
            reading.gaps.append(Gap(None, failure_of(error)))
    for results in read:
        try:
            results.move_to(reading)
        except Exception as error:
            reading.gaps.append(Gap(results.file, failure_of(error), group=results.group))


def combined(parts: Sequence[Contents]) -> Contents:
    """The parts of one artifact, which were read side by side."""
    if not parts:
        return Contents()
    return Contents(
        cases=pl.concat([part.cases for part in parts]),
        reports={name: seconds for part in parts for name, seconds in part.reports.items()},
        measurements=[m for part in parts for m in part.measurements],
        versions={name: version for part in parts for name, version in part.versions.items()},
        logs={name: log for part in parts for name, log in part.logs.items()},
        files=[name for part in parts for name in part.files],
        # Each part that finds the artifact's budget spent says so.
        gaps=list(dict.fromkeys(gap for part in parts for gap in part.gaps)),
        notes=[note for part in parts for note in part.notes],
    )
