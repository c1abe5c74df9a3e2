"""pyperf and pyperformance: `-o FILE`."""

from collections import ChainMap

from bot.formats.fields import Json, listed, mapping, numbers
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import Measurement
from bot.model.machines import machine
from bot.model.units import dimension, direction, is_time

_KEYS = (
    r'"(?:warmups|calibrate_loops|perf_version)"\s*:'
    r'|"benchmarks"\s*:\s*\[\s*\{\s*"(?:runs|metadata)"'
)
_UNITS = {"second": "s", "byte": "B", "integer": ""}


def is_document(document: Json) -> bool:
    records = document.get("benchmarks")
    return isinstance(records, list) and any(
        mapping(record).has_parts_with("runs", key)
        for record in records
        if isinstance(record, dict) and "runs" in record
        for key in ("values", "warmups", "samples")
    )


def read(document: Json, results: FileResults) -> None:
    shared = document.part("metadata")

    def read_one(record: Json) -> None:
        runs = record.parts("runs")
        # What all runs or all benchmarks have in common is written once, further up.
        levels = [one.part("metadata") for one in (*runs[:1], record)]
        about = Json(ChainMap(*levels, shared))
        written = about.text("unit") or "second"
        unit = _UNITS.get(written, written)
        row = Measurement(about.name("name"), dimension(unit), None, unit)
        row.better = "lower" if unit == "B" else direction(unit)
        row.hardware = machine(about.text("cpu_model_name"), cores=about.get("cpu_count"))
        values = [
            v for run in runs for v in listed(run.get("values", run.get("samples")), "values")
        ]
        row.samples = numbers(values, "values") or ()
        row.rounds = int(about.amount("loops")) if is_time(unit) else 0
        results.add(row)

    results.each_in(document, "benchmarks", read_one)


FORMAT = json_object("pyperf", 2, _KEYS, is_document, read)
