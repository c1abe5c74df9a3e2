"""The platform and group of each file and each measurement, and which tests count."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import cache
from pathlib import PurePosixPath

import polars as pl

from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Measurement, Series
from bot.model.globs import file_captures, glob_regex
from bot.model.results import ParsedArtifact
from bot.model.tests import shown_file
from bot.model.volatile import undated
from bot.results.repeats import with_repeats_pooled


def platform_and_group(
    artifact: ParsedArtifact, source: str, suite: SuiteConfig, own: str = ""
) -> tuple[str, str]:
    """Places a file. `own` is the group that it names itself, which only the config overrules."""
    captured = (suite.files and file_captures(suite.files, source)) or {}
    is_own = own and not any("{group}" in pattern for pattern in suite.artifact)
    group = captured.get("group") or (undated(own) if is_own else artifact.label.group)
    return artifact.label.platform or captured.get("platform", ""), suite.fold.get(group, group)


def without_excluded(tests: pl.DataFrame, suite: SuiteConfig) -> pl.DataFrame:
    for column, globs in (
        (shown_file(), suite.exclude_files),
        (pl.col("class"), suite.exclude_classes),
    ):
        if globs:
            tests = tests.filter(~column.str.contains("|".join(map(glob_regex, globs))))
    return tests


def labelled_measurements(
    artifacts: Sequence[ParsedArtifact], suite: SuiteConfig
) -> list[Measurement]:
    labelled = [(artifact, with_repeats_pooled(_placed(artifact, suite))) for artifact in artifacts]
    files = {(artifact.name, m.source) for artifact, rows in labelled for m in rows}
    groups = {m.group for artifact in artifacts for m in artifact.contents.measurements}
    if len(files) < 2 and len(groups) < 2:
        # A reader already keeps the series of one file apart.
        return [m for _, rows in labelled for m in rows]
    by_series: dict[Series, list[tuple[ParsedArtifact, Measurement]]] = defaultdict(list)
    for artifact, rows in labelled:
        for measurement in rows:
            by_series[measurement.series].append((artifact, measurement))
    return [m for same in by_series.values() for m in _told_apart(same)]


def _placed(artifact: ParsedArtifact, suite: SuiteConfig) -> list[Measurement]:
    @cache
    def place(source: str, own_group: str) -> tuple[str, str] | None:
        found = platform_and_group(artifact, source, suite, own_group)
        return found if suite.runs_group(*found) else None

    placed = []
    for measurement in artifact.contents.measurements:
        if where := place(measurement.source, measurement.group):
            if where != (measurement.platform, measurement.group):
                measurement = copy(measurement)
                measurement.platform, measurement.group = where
            placed.append(measurement)
    return placed


def _told_apart(same: list[tuple[ParsedArtifact, Measurement]]) -> list[Measurement]:
    """Adds the file to the group of a benchmark that several files hold."""
    if len(same) == 1:
        return [same[0][1]]
    spellings = (
        [undated(PurePosixPath(m.source).stem) for _, m in same],
        [undated(m.source) for _, m in same],
        [undated(f"{PurePosixPath(artifact.name).name}/{m.source}") for artifact, m in same],
        [m.settings for _, m in same],
    )
    names = next((names for names in spellings if len(set(names)) == len(same)), None)
    if names is None:
        same = sorted(same, key=lambda each: each[1].source)
        names = [str(number) for number in range(1, len(same) + 1)]
    measurements = [copy(measurement) for _, measurement in same]
    for measurement, name in zip(measurements, names, strict=True):
        measurement.group = f"{measurement.group} ({name})" if measurement.group else name
    return measurements
