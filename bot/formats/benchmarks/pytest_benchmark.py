"""pytest-benchmark: `--benchmark-json` and `--benchmark-save`."""

import shlex

from bot.formats.fields import Json, MalformedError
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import Measurement
from bot.model.machines import machine

_KEYS = r'"(?:machine_info|hd15iqr)"\s*:|"benchmarks"\s*:\s*\[\s*\{'


def is_document(document: Json) -> bool:
    records = document.get("benchmarks")
    is_headed = "machine_info" in document and ("commit_info" in document or records == [])
    return is_headed or all(document.has_parts_with("benchmarks", k) for k in ("stats", "fullname"))


def read(document: Json, results: FileResults) -> None:
    cpu = document.part("machine_info").part("cpu")
    hardware = machine(cpu.text("brand_raw", "brand"), cores=cpu.get("count"))

    def read_one(record: Json) -> None:
        node_id = record.name("fullname", "name")
        name, case = name_and_case(node_id)
        stats = record.part("stats")
        row = Measurement(name, "time", stats.number("median"), "s", "lower", case=case)
        row.hardware = hardware
        if not results.for_history:
            row.command = shlex.join(["pytest", node_id])
        row.rounds = int(stats.amount("rounds") * (stats.amount("iterations") or 1))
        row.time_allowed = record.part("options").amount("max_time")
        try:
            row.samples = () if row.value is None else stats.numbers("data") or ()
        except MalformedError as error:
            results.note(f"the median stands without its samples: {error}")
        results.add(row)

    results.each_in(document, "benchmarks", read_one)


def name_and_case(node_id: str) -> tuple[str, str]:
    name, _, case = node_id.partition("[")
    return (name, case[:-1]) if name and len(case) > 1 and case.endswith("]") else (node_id, "")


FORMAT = json_object("pytest-benchmark", 2, _KEYS, is_document, read)
