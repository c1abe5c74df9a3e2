"""hyperfine: `--export-json`."""

from bot.formats.fields import (
    Json,
    has_record_with,
    listed,
    name_in,
    number_in,
    numbers,
    parameters,
    quoted,
)
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import Measurement

_KEYS = r'"exit_codes"\s*:|"results"\s*:\s*\[\s*\{\s*"command"'


def is_document(document: Json) -> bool:
    records = document.get("results")
    is_timed = has_record_with(records, "mean") or has_record_with(records, "times")
    return is_timed and (has_record_with(records, "command") or has_record_with(records, "user"))


def read(document: Json, results: FileResults) -> None:
    def read_one(record: Json) -> None:
        row = Measurement(name_in(record, "command"), "time", None, "s", "lower")
        row.case = parameters(record.get("parameters"))
        samples = numbers(record.get("times"), "times")
        if samples:
            row.samples = samples
        elif samples is not None:
            row.value = number_in(record, "median" if "median" in record else "mean")
        # With --ignore-failure, a command that fails is timed like any other.
        for code in listed(record.get("exit_codes"), "exit_codes"):
            if code not in (0, "0"):
                row.status = "failed"
                row.detail = "killed by a signal" if code is None else f"exit status {quoted(code)}"
        results.add(row)

    results.each_in(document, "results", read_one)


FORMAT = json_object("hyperfine", 1, _KEYS, is_document, read)
