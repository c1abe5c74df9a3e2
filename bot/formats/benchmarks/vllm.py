"""vLLM: `vllm bench serve --save-result`, and `throughput` or `latency` with `--output-json`."""

import re
from typing import Any

from bot.formats.fields import Json, text
from bot.formats.file_results import FileResults
from bot.formats.format import json_records
from bot.model.benchmarks import Measurement
from bot.model.failure_counts import failures_in
from bot.model.units import direction
from bot.model.volatile import undated

_KEYS = r'"(?:tokenizer_id|request_throughput|mean_ttft_ms|total_num_tokens|avg_latency)"\s*:'
_LATENCY = re.compile(r"(?:mean|median|std|p[\d.]+)_\w+_ms")
# The first that a file has is judged, and the others restate it.
_RATES = {
    "output_throughput": "tok/s",
    "tokens_per_second": "tok/s",
    "request_throughput": "req/s",
    "requests_per_second": "req/s",
    "total_token_throughput": "tok/s",
}
# The settings that make it another benchmark, each with the value that goes without saying.
_LOAD = {
    "request_rate": "",
    "max_concurrency": "",
    "burstiness": "1",
    "ramp_up_strategy": "",
    "tensor_parallel_size": "1",
    "batch_size": "",
    **dict.fromkeys(("input_len", "output_len", "random_input_len", "random_output_len"), ""),
}


def is_record(record: Json) -> bool:
    shapes = (
        {"completed", "request_throughput"},
        {"elapsed_time", "num_requests", "tokens_per_second"},
        {"avg_latency", "latencies"},
    )
    return any(keys <= record.keys() for keys in shapes)


def load_of(settings: Json) -> str:
    """Gives the load that was put on the model, such as "request_rate=4"."""
    given = {key: settings.text(key).replace("Infinity", "inf") for key in _LOAD}
    return " ".join(f"{key}={v}" for key, v in given.items() if v not in ("", _LOAD[key]))


def read(records: list[Any], results: FileResults) -> None:
    results.format = "vllm"

    def read_one(record: Json) -> None:
        if not is_record(record):
            return
        name = record.text("model_id") or undated(results.stem)
        case = f"{record.text('label')} {load_of(record)}".strip()
        failures = failures_in(record)
        for row in _figures(record):
            row.name, row.case, row.failures = name, case, failures
            if record.get("completed") == 0:
                row.status, row.detail = "failed", "every request failed"
            elif row.value == 0 and row.better == "lower":
                # With one token to an answer, there is no time between tokens.
                row.status = "untimed"
            results.add(row)

    results.each(records, read_one)


def _figures(record: Json) -> list[Measurement]:
    def row(key: str, unit: str, context: bool = False) -> Measurement:
        metric, value = text(key), record.number(key)
        return Measurement("", metric, value, unit, direction(unit, metric), context=context)

    rates = [key for key in _RATES if key in record]
    rows = [row(key, _RATES[key], context=key != rates[0]) for key in rates]
    rows += [row(key, "ms") for key in record if _LATENCY.fullmatch(key)]
    if "avg_latency" in record:
        rows.append(row("avg_latency", "s"))
        rows[-1].metric, rows[-1].samples = "latency", record.numbers("latencies") or ()
    return rows


FORMAT = json_records("vLLM", 1, _KEYS, is_record, read)
