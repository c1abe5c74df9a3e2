"""tritonbench: the CSV of `--output` and the JSON of `--output-json`."""

import math
import re
from collections import defaultdict

from bot.formats.fields import DECIMAL, NOT_FINITE, Json, MalformedError, number, quoted, text
from bot.formats.file_results import FileResults
from bot.formats.format import csv_table, json_object
from bot.formats.tables import Table
from bot.model.benchmarks import Measurement
from bot.model.masking import shortened
from bot.model.units import Better, direction

_KEYS = r'"tritonbench_[^"\[]{1,200}\['
_METRICS: dict[str, tuple[str, Better]] = {
    **dict.fromkeys(["latency", "walltime", "compile_time", "cuda_time"], ("ms", "lower")),
    **dict.fromkeys(["gpu_peak_mem", "cpu_peak_mem"], ("GB", "lower")),
    "speedup": ("x", "higher"),
    "tflops": ("TFLOP/s", "higher"),
    "gbps": ("GB/s", "higher"),
}
_RATES = ("tflops", "gbps")
_NOT_SHAPES = ("average", "hashes")
_COLUMN = re.compile(r"[^;\t]{1,300}-(\w+)")
_RANDOM_ENDING = re.compile(r"op_(.+)_\w{8}")
_KEY = re.compile(r"tritonbench_([^\[]+)\[x_(.*)-([^-\]]*)\]_([^\]]+)", re.DOTALL)

# Each metric's number, or the text in its place.
Cells = dict[str, float | str | None]


def is_header(columns: list[str]) -> bool:
    # The first column's name may hold commas, so a split at those must not pass.
    metrics = [found[1] for column in columns[1:] if (found := _COLUMN.fullmatch(column))]
    known = {*_METRICS, "accuracy"}
    has_shape = bool(columns) and columns[0].rpartition("-")[2] not in known
    return has_shape and 2 * len(metrics) >= len(columns) and not known.isdisjoint(metrics)


def read_table(table: Table) -> None:
    results = table.results
    results.tool, results.group = "tritonbench", None
    operator = found[1] if (found := _RANDOM_ENDING.fullmatch(results.stem)) else results.stem
    columns = {
        i: title.rpartition("-") for i, title in enumerate(table.titles) if i and "-" in title
    }

    def read_row(cells: list[str]) -> None:
        if cells[0] in _NOT_SHAPES:
            return
        table.check_width(cells)
        by_variant: defaultdict[str, Cells] = defaultdict(dict)
        for index, (variant, _, metric) in columns.items():
            value = table.number(cells[index].partition(" (±")[0])
            by_variant[variant][metric.lower()] = cells[index] or None if value is None else value
        for variant, figures in by_variant.items():
            _add(operator, cells[0], variant, figures, results)

    table.each(list(columns), read_row)


def is_document(document: Json) -> bool:
    return any(key.startswith("tritonbench_") and "[x_" in key for key in document)


def read(document: Json, results: FileResults) -> None:
    results.tool = "tritonbench"
    found: defaultdict[tuple[str, str, str], Cells] = defaultdict(dict)
    for key, value in document.items():
        parts = _KEY.fullmatch(text(key)[:1000])
        if not parts or parts[2] in _NOT_SHAPES or isinstance(value, dict | list):
            continue
        try:
            is_text = isinstance(value, str) and not (
                DECIMAL.fullmatch(value) or NOT_FINITE.fullmatch(value)
            )
            cell = text(value) if is_text else number(value, quoted(key))
            is_lost = cell is None and value is not None
            found[parts[1], parts[2], parts[3]][parts[4]] = math.nan if is_lost else cell
        except MalformedError as error:
            results.gap(str(error))
    for (operator, shape, variant), figures in found.items():
        _add(operator, shape, variant, figures, results)


def _add(operator: str, shape: str, variant: str, cells: Cells, results: FileResults) -> None:
    # A failure puts its message in the implementation's first cell, and leaves the rest empty.
    has_figures = any(isinstance(value, float) for value in cells.values())
    for metric, value in cells.items():
        unit, better = _METRICS.get(metric) or ("", direction("", metric))
        row = Measurement(operator, metric, None, unit, better, case=shape, variant=variant)
        row.context = metric in _RATES and isinstance(cells.get("latency"), float)
        if isinstance(value, float) and (metric != "accuracy" or len(cells) == 1):
            row.value = value
            if cells.get("accuracy") == 0:
                row.status, row.detail = "wrong", "it failed the accuracy check"
        # Some metrics are text, such as the best config.
        elif isinstance(value, str) and (metric in _METRICS or not has_figures):
            row.status, row.detail = "failed", shortened(value, 300)
        elif value is None and metric == "latency" and not _has_message(cells):
            row.status, row.detail = "untimed", "it has no latency"
        else:
            continue
        results.add(row)


def _has_message(cells: Cells) -> bool:
    return any(isinstance(cells.get(metric), str) for metric in (*_METRICS, "accuracy"))


FORMAT = json_object("tritonbench JSON", 1, _KEYS, is_document, read)
TABLE = csv_table("tritonbench CSV", 1, is_header, read_table)
