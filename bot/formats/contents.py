"""Recognising the files of one artifact by their content."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from bot.formats.benchmarks import read_benchmarks
from bot.formats.files import File
from bot.formats.pytorch.log import is_pytorch_log, read_pytorch_log
from bot.formats.tests.junit.reader import looks_like_xml, read_junit
from bot.formats.tests.junit.table import CasesTable
from bot.model.limits import Limits, check_count, failure_of
from bot.model.log_failures import PytorchLog
from bot.model.notices import Gap, Note
from bot.model.results import Contents
from bot.model.text import wide_encoding

if TYPE_CHECKING:
    from bot.config.schema import CsvTable

# Raise this when a reader changes what it gives, so that stored artifacts are read again.
READERS_VERSION = 1


@dataclass(frozen=True)
class ReadOptions:
    """All that can change what is read from an artifact."""

    files: tuple[str, ...] = ()
    table: "CsvTable | None" = None
    limits: Limits = field(default_factory=Limits)


def read_contents(files: Iterable[File | Gap], options: ReadOptions) -> Contents:
    """Only one file's bytes are held at a time."""
    names: list[str] = []
    gaps: list[Gap] = []
    notes: list[Note] = []
    reports: dict[str, float | None] = {}
    logs: dict[str, PytorchLog] = {}
    cases = CasesTable()

    def take(file: File) -> bool:
        """False for a file that is left to the benchmark readers."""
        if looks_like_xml(file):
            _check_xml_items(file.data, options.limits)
            report = read_junit(file, options.limits.xml_depth)
            gaps.extend(report.gaps)
            notes.extend(report.notes)
            if report.is_junit:
                reports[file.name] = report.seconds
                cases.add(report)
        elif is_pytorch_log(file.data):
            logs[file.name] = read_pytorch_log(file.data, lambda m: gaps.append(Gap(file.name, m)))
        else:
            return False
        return True

    def other_files() -> Iterator[File]:
        for file in files:
            if isinstance(file, Gap):
                gaps.append(file)
                continue
            names.append(file.name)
            try:
                taken = take(file)
            except Exception as error:
                gaps.append(Gap(file.name, failure_of(error)))
                continue
            if not taken:
                yield file

    benchmarks = read_benchmarks(other_files(), options.table, options.limits)
    return Contents(
        cases=cases.finished(),
        reports=reports,
        measurements=benchmarks.measurements,
        versions=benchmarks.versions,
        logs=logs,
        files=names,
        gaps=gaps + cases.gaps + benchmarks.gaps,
        notes=notes + benchmarks.notes,
    )


def _check_xml_items(data: bytes, limits: Limits) -> None:
    """Coverage files can be larger still, and are passed over at their root element."""
    if len(data) > limits.file_items and (b"<testsuite" in data or wide_encoding(data)):
        attributes = data.count(b"=") - 2 * data.count(b"==")
        check_count(data.count(b"<") + attributes, "tags and attributes", limits)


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
