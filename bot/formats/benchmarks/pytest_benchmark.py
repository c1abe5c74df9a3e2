"""pytest-benchmark: `--benchmark-json` and `--benchmark-save`."""

import shlex

from bot.formats.benchmarks.fields import Json, mapping, name_in, number_in, numbers, text
from bot.formats.benchmarks.results import Results
from bot.model.measurements import Measurement


def read(document: Json, results: Results) -> None:
    cpu = mapping(mapping(document.get("machine_info")).get("cpu"))
    hardware = text(cpu.get("brand_raw") or cpu.get("brand"))

    def read_one(record: Json) -> None:
        node_id = name_in(record, "fullname", "name")
        name, bracket, parameters = node_id.partition("[")
        has_case = bool(name and bracket) and len(parameters) > 1 and parameters.endswith("]")
        stats = mapping(record.get("stats"))
        value, samples = number_in(stats, "median"), numbers(stats.get("data"), "data")
        results.add(
            Measurement(
                name if has_case else node_id,
                "time",
                None if samples is None else value,
                "s",
                "lower",
                samples=samples or (),
                case=parameters[:-1] if has_case else "",
                hardware=hardware,
                command=shlex.join(["pytest", node_id]),
            )
        )

    results.each(document["benchmarks"], read_one)
