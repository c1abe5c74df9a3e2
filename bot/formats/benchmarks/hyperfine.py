"""hyperfine: `--export-json`."""

from bot.formats.fields import Json, parameters, quoted
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import Measurement

_KEYS = r'"exit_codes"\s*:|"results"\s*:\s*\[\s*\{\s*"command"'


def is_document(document: Json) -> bool:
    def has(*fields: str) -> bool:
        return any(document.has_parts_with("results", field) for field in fields)

    return has("mean", "times") and has("command", "user")


def read(document: Json, results: FileResults) -> None:
    def read_one(record: Json) -> None:
        row = Measurement(record.name("command"), "time", None, "s", "lower")
        row.case = parameters(record.get("parameters"))
        samples = record.numbers("times")
        if samples:
            row.samples, row.rounds = samples, len(samples)
        elif samples is not None:
            row.value = record.number("median" if "median" in record else "mean")
        # With --ignore-failure, a command that fails is timed like any other.
        for code in record.listed("exit_codes"):
            if code not in (0, "0"):
                row.status = "failed"
                row.detail = "killed by a signal" if code is None else f"exit status {quoted(code)}"
        results.add(row)

    results.each_in(document, "results", read_one)


FORMAT = json_object("hyperfine", 2, _KEYS, is_document, read)
