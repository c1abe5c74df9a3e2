"""JMH: `-rf json`."""

from typing import Any

from bot.formats.fields import (
    Json,
    MalformedError,
    listed,
    mapping,
    numbers,
    parameters,
    quoted,
    text,
)
from bot.formats.file_results import FileResults
from bot.formats.format import json_records
from bot.model.benchmarks import Measurement
from bot.model.units import direction

_MODES = {"thrpt": "throughput", "avgt": "time", "sample": "sampled time", "ss": "single-shot time"}
_KEYS = r'"(?:jmhVersion|primaryMetric)"\s*:|"mode"\s*:\s*"(?:thrpt|avgt)"'


def is_record(record: Json) -> bool:
    return "primaryMetric" in record or "jmhVersion" in record


def read(records: list[Any], results: FileResults) -> None:
    def read_one(record: Json) -> None:
        name, mode = record.name("benchmark"), record.name("mode").lower()
        if mode not in _MODES:
            raise MalformedError(f"mode is {quoted(mode)}, not one of {', '.join(_MODES)}")
        case = parameters(record.get("params"))
        if (threads := record.text("threads")) not in ("", "1"):
            case = f"{case} threads={threads}".strip()
        primary = _row(name, case, _MODES[mode], record.part("primaryMetric"))
        primary.better = "higher" if mode == "thrpt" else "lower"
        results.add(primary)
        for key, metric in record.part("secondaryMetrics").items():
            row = _row(name, case, f"{text(key).lstrip('·')} ({mode})", mapping(metric))
            # A profiler's rate, such as MB/sec allocated, is not better higher.
            row.better = "lower" if direction(row.unit) == "lower" else None
            row.context = True
            if row.value is not None:
                results.add(row)

    results.each(records, read_one)


def _row(name: str, case: str, metric: str, figures: Json) -> Measurement:
    row = Measurement(name, metric, figures.number("score"), case=case)
    row.unit = figures.name("scoreUnit")
    forks = figures.listed("rawData")
    samples = numbers([one for fork in forks for one in listed(fork, "a fork")], "rawData")
    if row.value is not None:
        row.samples = samples or ()
    return row


FORMAT = json_records("JMH", 1, _KEYS, is_record, read)
