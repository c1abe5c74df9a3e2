"""A suite's benchmarks over a branch's runs, and their lasting steps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from bot.compare.benchmarks.history import cost_matrix, latest_rows, on_each_hardware, value_matrix
from bot.compare.benchmarks.noise import Floats, shifts
from bot.compare.benchmarks.rows import Rows, other_hardware
from bot.model.benchmarks import Series
from bot.model.history import PastRun, PastValues, Window
from bot.model.units import Better
from handlers.dashboard.timeline import Timeline
from handlers.dashboard.visit import Track, Visit

# Of each platform.
MOST_RUNS = 500


@dataclass(frozen=True)
class Step:
    series: Series
    # The last run at the old level, and the first at the new.
    before: int
    after: int
    # The new value over the old. None for a step from zero.
    ratio: float | None


@dataclass(frozen=True)
class Past:
    # One for each row of `values`, oldest first.
    runs: Sequence[PastRun] = ()
    # The latest point of each series, one for each column of `values`.
    latest: Rows = field(default_factory=dict)
    # In the unit, and from the hardware, of that point.
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))
    # The points from any other hardware.
    elsewhere: pl.DataFrame = field(default_factory=pl.DataFrame)
    steps: Sequence[Step] = ()
    last_run: Mapping[Series, int] = field(default_factory=dict)
    retired: frozenset[Series] = frozenset()


def past_of(visit: Visit, track: Track) -> Past:
    suite = visit.config.suites.get(track.suite)
    better = suite.better if suite else {}
    if not any(run.measured for run in track.runs):
        return Past()
    timeline = visit.timeline(track.suite, track.branch)
    key = ("benchmarks", track.version, len(timeline), *better.items())
    return visit.site.results.get(key, lambda: _read(track, better, timeline))


def _read(track: Track, better: Mapping[str, Better], timeline: Timeline) -> Past:
    history = track.history.values(Window(MOST_RUNS))
    if not (runs := history.runs):
        return Past()
    lines = [_on_one_hardware(own, better) for own in on_each_hardware(history)]
    latest, values, _ = lines[0]
    every = (step for *_, steps in lines for step in steps if step.series in latest)
    steps = sorted(every, key=lambda step: step.after)
    last = history.points.unique(Series._fields, keep="last")
    places = np.array(timeline.places(run.created_at for run in runs))
    last_run = {Series(*key): run for *key, run in last.select(*Series._fields, "run").iter_rows()}
    retired = frozenset(
        series
        for series, column in zip(latest, np.isfinite(values).T, strict=True)
        if timeline.has_stopped([*places[column], places[last_run[series]]])
    )
    return Past(runs, latest, values, _elsewhere(history.points, last), steps, last_run, retired)


def _on_one_hardware(
    history: PastValues, better: Mapping[str, Better]
) -> tuple[Rows, Floats, list[Step]]:
    judged, costs = cost_matrix(history, better)
    # A series of unknown direction has a history too, though no shifts.
    wanted, rows = {row.series for row in judged}, latest_rows(history.points, better)
    latest = {s: row for s, row in rows.items() if s in wanted or not row.better}
    values = value_matrix(history, latest, list(latest)) if latest else costs
    steps = list(_zero_steps(values, latest))
    for shift in shifts(costs):
        series = judged[shift.series].series
        ratio = (1 + shift.change) ** (-1 if latest[series].better == "higher" else 1)
        steps.append(Step(series, shift.before, shift.after, ratio))
    return latest, values, steps


def _zero_steps(values: Floats, latest: Rows) -> Iterator[Step]:
    """The detector works on ratios, so it is shown only whether each value is zero."""
    has_zero = zip(latest.items(), (values == 0).any(axis=0), strict=True)
    columns = {n: series for n, ((series, row), zero) in enumerate(has_zero) if zero and row.better}
    if columns:
        series = list(columns.values())
        for shift in shifts(1 + np.sign(np.abs(values[:, list(columns)]))):
            ratio = None if shift.change > 0 else 0.0
            yield Step(series[shift.series], shift.before, shift.after, ratio)


def _elsewhere(points: pl.DataFrame, last: pl.DataFrame) -> pl.DataFrame:
    rows = points.join(last.select(*Series._fields, today="hardware"), Series._fields)
    pairs = rows.select("hardware", "today").unique()
    other = pairs.filter(
        pl.Series([other_hardware(*pair) for pair in pairs.rows()], dtype=pl.Boolean)
    )
    return rows.join(other, pairs.columns, "semi")
