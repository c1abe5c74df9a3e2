"""JMH: `-rf json`."""

from typing import Any

from bot.formats.fields import (
    Json,
    MalformedError,
    listed,
    mapping,
    name_in,
    number_in,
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


def is_record(record: Any) -> bool:
    return isinstance(record, dict) and ("primaryMetric" in record or "jmhVersion" in record)


def read(records: list[Any], results: FileResults) -> None:
    def read_one(record: Json) -> None:
        name, mode = name_in(record, "benchmark"), name_in(record, "mode").lower()
        if mode not in _MODES:
            raise MalformedError(f"mode is {quoted(mode)}, not one of {', '.join(_MODES)}")
        case = parameters(record.get("params"))
        if (threads := text(record.get("threads"))) not in ("", "1"):
            case = f"{case} threads={threads}".strip()
        primary = _row(name, case, _MODES[mode], mapping(record.get("primaryMetric")))
        primary.better = "higher" if mode == "thrpt" else "lower"
        results.add(primary)
        for key, metric in mapping(record.get("secondaryMetrics")).items():
            row = _row(name, case, f"{text(key).lstrip('·')} ({mode})", mapping(metric))
            # A profiler's rate, such as MB/sec allocated, is not better higher.
            row.better = "lower" if direction(row.unit) == "lower" else None
            row.context = True
            if row.value is not None:
                results.add(row)

    results.each(records, read_one)


def _row(name: str, case: str, metric: str, figures: Json) -> Measurement:
    row = Measurement(name, metric, number_in(figures, "score"), case=case)
    row.unit = name_in(figures, "scoreUnit")
    forks = listed(figures.get("rawData"), "rawData")
    samples = numbers([one for fork in forks for one in listed(fork, "a fork")], "rawData")
    if row.value is not None:
        row.samples = samples or ()
    return row


FORMAT = json_records("JMH", 1, _KEYS, is_record, read)
