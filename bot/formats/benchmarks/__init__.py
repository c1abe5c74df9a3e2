"""Benchmark results, recognised by content."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bot.formats.benchmarks import pytest_benchmark, pytorch_v3
from bot.formats.benchmarks.results import Reading, Results
from bot.formats.files import File, decode

if TYPE_CHECKING:
    from bot.config.schema import CsvTable

__all__ = ["Reading", "read_benchmarks"]


def read_benchmarks(files: Iterable[File], table: "CsvTable | None" = None) -> Reading:
    reading = Reading()
    for file in files:
        results = Results(file.name)
        try:
            document = json.loads(decode(file.data))
        except ValueError:
            document = None
        if isinstance(document, dict) and "machine_info" in document:
            pytest_benchmark.read(document, results)
        elif isinstance(document, list) and any(map(pytorch_v3.is_record, document)):
            pytorch_v3.read(document, results)
        else:
            results.note("not a format that paritybot reads")
        results.move_to(reading)
    return reading
