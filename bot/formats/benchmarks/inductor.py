"""TorchInductor's performance and accuracy tables."""

import re
from collections.abc import Sequence

from bot.formats.fields import MalformedError, quoted
from bot.formats.file_results import FileResults, grouped
from bot.formats.format import csv_table
from bot.formats.tables import Table, column_name
from bot.model.benchmarks import Measurement
from bot.model.units import Better

SUITE = "TorchInductor"
_UNITS: dict[str, tuple[str, Better]] = {
    "speedup": ("x", "higher"),
    "abs_latency": ("ms", "lower"),
    "compilation_latency": ("s", "lower"),
    "compression_ratio": ("x", "higher"),
    "eager_peak_mem": ("GB", "lower"),
    "dynamo_peak_mem": ("GB", "lower"),
}
_COUNTERS = ("calls_captured", "unique_graphs", "graph_breaks", "unique_graph_breaks")
# A failed row has batch size 0, so only the metrics that depend on the batch size name it.
_PER_BATCH = ("abs_latency", "eager_peak_mem", "dynamo_peak_mem")
_VERDICTS = ("accuracy", "speedup")
_PASSES = ("pass", "pass_due_to_skip", "eager_variation")
_WRONG = ("fail_accuracy", "eager_two_runs_differ")
_WORD = re.compile(r"[A-Za-z]\w*")


def is_header(columns: list[str]) -> bool:
    found = set(columns)
    is_run = {"dev", "name", "batch_size"} <= found and bool({"speedup", "accuracy"} & found)
    return is_run or {"name", "accuracy", "graph_breaks"} <= found


def read(table: Table) -> None:
    results = table.results
    results.format = "inductor"
    verdict = "speedup" if "speedup" in table.columns else "accuracy"
    metrics = {
        metric: index
        for metric in (*_UNITS, *_COUNTERS)
        if (index := table.index(metric)) is not None
    }
    read_rows: list[tuple[str, list[Measurement]]] = []

    def read_row(cells: list[str]) -> None:
        named = dict(zip(table.columns, cells, strict=False))
        batch, word = named.get("batch_size", "").removesuffix(".0"), named.get(verdict, "")
        if batch != "0" or not word:
            table.check_width(cells)
        if not named.get("name"):
            raise MalformedError("its name is empty")

        def row_of(metric: str) -> Measurement:
            device = column_name(named.get("dev", ""))
            return Measurement(named["name"], metric, None, group=results.stem, hardware=device)

        rows = []
        if verdict == "accuracy":
            if not _WORD.fullmatch(word) and batch != "0":
                raise MalformedError(f"accuracy is {quoted(word)}, not a status")
            rows.append(with_accuracy(row_of("accuracy"), word))
        for metric, index in metrics.items():
            if batch == "0" and (metric in _PER_BATCH or index >= len(cells)):
                continue
            row = row_of(metric)
            row.value = table.number(cells[index])
            if row.value is None and not (batch == "0" or _is_failure(word, verdict)):
                raise MalformedError(f"{metric} is {quoted(cells[index])}, not a number")
            describe(row, [row.value or 0])
            row.context |= verdict == "accuracy"
            rows.append(row)
        read_rows.append((batch, rows))

    table.each(list(metrics.values()), read_row)
    _name_cases(read_rows)
    for _, rows in read_rows:
        _gate(rows, rows[0])
        for row in rows:
            results.add(row)


def _is_failure(word: str, verdict: str) -> bool:
    return word.lower() not in _PASSES if verdict == "accuracy" else bool(_WORD.fullmatch(word))


def _name_cases(read_rows: list[tuple[str, list[Measurement]]]) -> None:
    batches: dict[str, set[str]] = {}
    for batch, rows in read_rows:
        batches.setdefault(rows[0].name, set()).update({batch} - {"0"})
    has_many_devices = len({rows[0].hardware for _, rows in read_rows}) > 1
    for batch, rows in read_rows:
        for row in rows:
            parts = [row.hardware] if has_many_devices else []
            if row.metric in _PER_BATCH or len(batches[row.name]) > 1:
                parts.append(f"batch_size={batch}")
            row.case = " ".join(parts)


def describe(row: Measurement, values: Sequence[float]) -> None:
    # Eager memory is the reference for compression_ratio, and the other columns are counters.
    row.context = row.metric not in _UNITS or row.metric == "eager_peak_mem"
    if row.metric in _UNITS:
        row.unit, row.better = _UNITS[row.metric]
        if 0 in values and row.metric in ("speedup", "abs_latency"):
            row.status, row.detail = "failed", "did not run"
        elif 0 in values:
            row.status = "untimed"


def with_accuracy(row: Measurement, word: str) -> Measurement:
    row.better, row.exact, row.context = "higher", True, False
    if word.lower() in _PASSES:
        row.value = 1.0
    else:
        row.status, row.detail = "wrong" if word in _WRONG else "failed", word
    return row


def _gate(rows: list[Measurement], verdict: Measurement) -> None:
    # A model that failed or was wrong has no valid figure.
    if verdict.status in ("failed", "wrong"):
        for row in rows:
            row.status, row.detail = verdict.status, verdict.detail


def add_gated(rows: list[Measurement], results: FileResults) -> None:
    """Adds v3's rows, where a model's verdict and each of its metrics are separate records."""
    for model in grouped(rows, lambda row: (row.group, row.name, row.case, row.variant)).values():
        failures = (row for row in model if row.status != "ok")
        if verdict := next((row for row in failures if row.metric in _VERDICTS), None):
            _gate(model, verdict)
        for row in model:
            results.add(row)


FORMAT = csv_table("TorchInductor", 1, is_header, read)
