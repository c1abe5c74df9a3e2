"""Measurements with their platform and group, and no two in one series."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from pathlib import PurePosixPath

from bot.assemble.placing import platform_and_group
from bot.config.schema import Suite
from bot.model.measurements import Measurement, Series
from bot.model.results import Bundle


def labelled_measurements(bundles: Sequence[Bundle], rules: Suite) -> list[Measurement]:
    by_series: dict[Series, list[tuple[Bundle, Measurement]]] = defaultdict(list)
    for bundle in bundles:
        places: dict[tuple[str, str], tuple[str, str] | None] = {}
        for measurement in bundle.contents.measurements:
            origin = measurement.source, measurement.group
            if origin not in places:
                found = platform_and_group(bundle, measurement.source, rules, measurement.group)
                places[origin] = found if rules.runs_group(*found) else None
            if place := places[origin]:
                if place != (measurement.platform, measurement.group):
                    measurement = copy(measurement)
                    measurement.platform, measurement.group = place
                by_series[measurement.series].append((bundle, measurement))
    return [m for same in by_series.values() for m in _told_apart(same)]


def _told_apart(same: list[tuple[Bundle, Measurement]]) -> list[Measurement]:
    """One benchmark in several files was run in several ways, so the file joins its group."""
    if len(same) == 1:
        return [same[0][1]]
    spellings = (
        [PurePosixPath(m.source).stem for _, m in same],
        [m.source for _, m in same],
        [f"{PurePosixPath(bundle.name).name}/{m.source}" for bundle, m in same],
    )
    numbered = [str(number) for number in range(1, len(same) + 1)]
    names = next((names for names in spellings if len(set(names)) == len(same)), numbered)
    measurements = [copy(measurement) for _, measurement in same]
    for measurement, name in zip(measurements, names, strict=True):
        measurement.group = f"{measurement.group} ({name})" if measurement.group else name
    return measurements
