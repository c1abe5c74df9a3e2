"""pytest-benchmark: `--benchmark-json` and `--benchmark-save`."""

import shlex

from bot.formats.fields import (
    Json,
    MalformedError,
    has_record_with,
    mapping,
    name_in,
    number_in,
    numbers,
    text,
)
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import Measurement

_KEYS = r'"(?:machine_info|hd15iqr)"\s*:|"benchmarks"\s*:\s*\[\s*\{'


def is_document(document: Json) -> bool:
    records = document.get("benchmarks")
    is_headed = "machine_info" in document and ("commit_info" in document or records == [])
    return is_headed or (has_record_with(records, "stats") and has_record_with(records, "fullname"))


def read(document: Json, results: FileResults) -> None:
    cpu = mapping(mapping(document.get("machine_info")).get("cpu"))
    hardware = text(cpu.get("brand_raw") or cpu.get("brand"))

    def read_one(record: Json) -> None:
        node_id = name_in(record, "fullname", "name")
        name, bracket, parameters = node_id.partition("[")
        has_case = bool(name and bracket) and len(parameters) > 1 and parameters.endswith("]")
        stats = mapping(record.get("stats"))
        value = number_in(stats, "median")
        try:
            samples = numbers(stats.get("data"), "data") if value is not None else None
        except MalformedError as error:
            results.note(f"the median stands without its samples: {error}")
            samples = None
        results.add(
            Measurement(
                name if has_case else node_id,
                "time",
                value,
                "s",
                "lower",
                samples=samples or (),
                case=parameters[:-1] if has_case else "",
                hardware=hardware,
                command=shlex.join(["pytest", node_id]),
            )
        )

    results.each_in(document, "benchmarks", read_one)


FORMAT = json_object("pytest-benchmark", 1, _KEYS, is_document, read)
