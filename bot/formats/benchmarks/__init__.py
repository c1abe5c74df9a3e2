"""Benchmark results and package versions, recognised by content."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from bot.formats.benchmarks.criterion_json import Folders
from bot.formats.benchmarks.recognise import read_file
from bot.formats.benchmarks.results import Reading, Results
from bot.formats.benchmarks.twins import count_once
from bot.formats.files import File

if TYPE_CHECKING:
    from bot.config.schema import CsvTable

__all__ = ["Reading", "read_benchmarks"]


def read_benchmarks(files: Iterable[File], table: "CsvTable | None" = None) -> Reading:
    """Reads the files of one artifact or folder, holding the bytes of one at a time."""
    criterion = Folders()
    read = []
    for file in files:
        results = Results(file.name)
        read_file(file.data, table, criterion, results)
        read.append(results)
    criterion.finish(read)
    count_once(read)
    reading = Reading()
    for results in read:
        results.move_to(reading)
    return reading
