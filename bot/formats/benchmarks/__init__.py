"""Benchmark results and package versions, recognised by content."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from bot.formats.benchmarks.criterion_json import Folders
from bot.formats.benchmarks.file_measurements import FileMeasurements, Reading
from bot.formats.benchmarks.recognise import read_file
from bot.formats.benchmarks.twins import count_once
from bot.formats.files import File
from bot.model.limits import Limits, failure_of
from bot.model.notices import Gap

if TYPE_CHECKING:
    from bot.config.schema import CsvTable

__all__ = ["Reading", "read_benchmarks"]


def read_benchmarks(
    files: Iterable[File], table: "CsvTable | None" = None, limits: Limits | None = None
) -> Reading:
    """Reads the files of one artifact or folder, holding the bytes of one at a time."""
    criterion = Folders()
    reading = Reading()
    read, taken = [], 0
    for file in files:
        results = FileMeasurements(file.name, limits, taken)
        try:
            read_file(file.data, table, criterion, results)
        except Exception as error:
            reading.gaps.append(Gap(file.name, failure_of(error), group=results.group))
        else:
            read.append(results)
            taken += len(results.rows)
    for across_files in (criterion.finish, count_once):
        try:
            across_files(read)
        except Exception as error:
            reading.gaps.append(Gap(None, failure_of(error)))
    for results in read:
        try:
            results.move_to(reading)
        except Exception as error:
            reading.gaps.append(Gap(results.file, failure_of(error), group=results.group))
    return reading
