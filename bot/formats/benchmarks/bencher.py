"""Bencher Metric Format: benchmark, then measure, then value."""

from typing import Any

from bot.formats.fields import Json, mapping, quoted, text
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import Measurement
from bot.model.units import direction

_UNITS = {"latency": "ns", "throughput": "ops/s", "build-time": "s", "file-size": "bytes"}
_FIGURES = {"value", "lower_value", "upper_value"}
_KEYS = (
    r'"(?:lower_value|upper_value)"\s*:'
    r'|"(?:latency|throughput|build-time|file-size)"\s*:\s*\{[^{}]{0,999}"value"'
    r'|"\s*:\s*\{\s*"[^"\n]{1,200}"\s*:\s*\{\s*"value"\s*:\s*[-\d]'
)


def is_document(document: Json) -> bool:
    # The shape is common, so most of the entries must have it.
    fitting = sum(
        any(_is_measure(name, figures) for name, figures in mapping(measures).items())
        for measures in document.values()
    )
    return fitting > 0 and 2 * fitting >= len(document)


def _is_measure(name: str, figures: Any) -> bool:
    if not isinstance(figures, dict) or "value" not in figures:
        return False
    return name in _UNITS or (figures.keys() <= _FIGURES and type(figures["value"]) in (int, float))


def read(document: Json, results: FileResults) -> None:
    for name, measures in document.items():
        if not text(name) or not mapping(measures):
            results.gap(f"{quoted(name)} has no name or no measures")
            continue
        for key, figures in measures.items():
            with results.within(f"{quoted(key)} of {quoted(name)}"):
                metric, value = text(key), mapping(figures).number("value")
                slug = metric.lower().replace(" ", "-")
                unit = _UNITS.get(slug, "")
                row = Measurement(text(name), metric, value, unit, direction(unit, metric))
                row.exact = slug == "file-size"
                results.add(row)


FORMAT = json_object("Bencher Metric Format", 1, _KEYS, is_document, read)
