"""github-action-benchmark's custom JSON: a list of name, unit and value."""

from typing import Any

from bot.formats.fields import Json, MalformedError, name_in, number_in, text
from bot.formats.file_results import FileResults
from bot.formats.format import json_records
from bot.model.benchmarks import Measurement
from bot.model.units import dimension, direction

_KEYS = r'(?s)\A(?=.*"name"\s*:)(?=.*"unit"\s*:)(?=.*"value"\s*:)'


def is_record(record: Any) -> bool:
    return isinstance(record, dict) and "name" in record and "unit" in record and "value" in record


def read(records: list[Any], results: FileResults) -> None:
    def read_one(record: Json) -> None:
        name, value = name_in(record, "name"), number_in(record, "value")
        if not isinstance(record.get("unit"), str):
            raise MalformedError("it has no unit")
        unit = text(record["unit"])
        results.add(Measurement(name, dimension(unit), value, unit, direction(unit)))

    results.each(records, read_one)


FORMAT = json_records("custom JSON", 2, _KEYS, is_record, read)
