"""Helion's v3 records: one value per input shape, with accuracy in a record of its own."""

import re
from collections import Counter
from dataclasses import replace

from bot.formats.fields import Json, MalformedError, label, number
from bot.formats.file_results import FileResults, grouped
from bot.model.benchmarks import Measurement

SUITE = "Helion Benchmark"
_METRIC = re.compile(r"(.+?)_(speedup|accuracy|latency(?=_ms$)|compile_time(?=_s$))(?:_m?s)?")
_UNITS = {"speedup": "x", "latency": "ms", "compile_time": "s", "accuracy": ""}
# Records name their backend only since other backends came, so this one is left unsaid.
_DEFAULT_BACKEND = "triton"


def is_per_shape(record: Json, row: Measurement) -> bool:
    return isinstance(record.get("shape"), list) or row.group == SUITE


def per_shape(record: Json, row: Measurement) -> list[Measurement]:
    """Gives a row for each of the record's values. `row` holds what they share."""
    values = record.part("metric").listed("benchmark_values")
    shapes = [label(shape) for shape in record.listed("shape")]
    if not shapes:
        shapes = [f"input {position}" for position in range(1, len(values) + 1)]
    if not values or len(shapes) != len(values):
        counts = f"{len(values)} values for {len(shapes)} shapes"
        raise MalformedError(f"{row.name} {row.metric} has {counts}")
    if match := _METRIC.fullmatch(row.metric):
        backend = "" if row.variant in ("", _DEFAULT_BACKEND) else f"backend={row.variant}"
        row = replace(
            row,
            case=f"{row.case} {backend}".strip(),
            variant=match[1],
            metric=match[2],
            unit=_UNITS[match[2]],
            better="higher" if match[2] in ("speedup", "accuracy") else "lower",
            context=match[2] == "compile_time",
        )
    seen: Counter[str] = Counter()
    rows = []
    for shape, value in zip(shapes, values, strict=True):
        seen[shape] += 1
        unique = shape if seen[shape] == 1 else f"{shape} #{seen[shape]}"
        rows.append(
            Measurement(
                row.name,
                row.metric,
                number(value, "one of benchmark_values"),
                row.unit,
                row.better,
                case=f"{unique} {row.case}".strip(),
                variant=row.variant,
                group=row.group,
                hardware=row.hardware,
                command=row.command,
                context=row.context,
            )
        )
    return rows


def add_gated(rows: list[Measurement], results: FileResults) -> None:
    """Adds the rows, with accuracy as their status. Zero means that a kernel did not run."""
    for run in grouped(rows, lambda row: (row.group, row.name, row.case, row.variant)).values():
        checks = [row for row in run if row.metric == "accuracy"]
        measured = [row for row in run if row.metric != "accuracy"]
        is_accurate = all((check.value or 0) >= 1 for check in checks)
        has_run = not measured or any(row.value for row in measured if not row.context)
        for row in measured or checks:
            if row.metric not in _UNITS:
                pass
            elif not is_accurate and has_run and (row.value or not measured):
                row.status, row.detail = "wrong", "failed its accuracy check"
            elif not row.value and row.context and has_run:
                row.status = "untimed"
            elif not row.value or not is_accurate:
                row.status, row.detail = "failed", "did not run"
            results.add(row)
