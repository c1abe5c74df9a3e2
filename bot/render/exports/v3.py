"""Measurements as records of PyTorch's benchmark schema v3."""

from collections.abc import Iterable
from typing import Any

from bot.formats.benchmarks.pytorch_v3 import PRODUCER
from bot.model.benchmarks import Measurement


def v3_records(measurements: Iterable[Measurement]) -> list[dict[str, Any]]:
    return [_record(measurement) for measurement in measurements]


def _record(row: Measurement) -> dict[str, Any]:
    """What the schema has no field for goes in `extra_info`, which its database keeps as text."""
    values = list(row.samples or ([] if row.value is None else [row.value]))
    is_ok = row.status == "ok"
    return {
        "benchmark": {
            "name": row.group or PRODUCER,
            "extra_info": _filled(
                producer=PRODUCER,
                group=row.group,
                platform=row.platform,
                device=row.hardware,
                shape=row.case,
                command=row.command,
                problem=row.problem,
                version=row.version,
            ),
        },
        "model": {"name": row.name, **_filled(backend=row.variant)},
        "metric": {
            "name": row.metric,
            "unit": row.unit,
            # A dashboard would plot the time of a wrong answer like any other.
            "benchmark_values": values if is_ok else [],
            "extra_info": _filled(
                status=row.status,
                better=row.better or "",
                detail=row.detail,
                rejected_value="" if is_ok or row.value is None else repr(row.value),
                exact="true" if row.exact else "",
                context="true" if row.context else "",
            ),
        },
    }


def _filled(**fields: str) -> dict[str, str]:
    return {key: value for key, value in fields.items() if value}
