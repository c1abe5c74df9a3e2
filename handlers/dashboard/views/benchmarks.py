"""Benchmarks over a branch's history."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from flask import abort
from sqlalchemy import Row

from bot.compare.benchmarks.matrix import as_costs, cost_matrix, value_matrix
from bot.compare.benchmarks.noise import MIN_RUNS, Floats, Shift, noise_band, shifts
from bot.compare.benchmarks.rows import Rows, by_series
from bot.compare.benchmarks.versions import compare_versions
from bot.model.changes import Change
from bot.model.measurements import Measurement, Series
from bot.model.tasks import parse_subject
from bot.model.units import convert
from bot.render.sections.benchmark_cells import movement
from bot.store.history import past_run
from handlers.dashboard.paging import Query, paged_list
from handlers.dashboard.views.report import listed
from handlers.dashboard.visit import Json, Track, Visit

# The band is this many times the usual noise on each side, so it holds most runs.
_BAND = 2


@dataclass(frozen=True)
class _Past:
    # By row of `values`, oldest first.
    runs: dict[int, Row[Any]]
    # The latest point of each series, one for each column of `values`.
    latest: Rows
    values: Floats
    shifts: list[tuple[Series, Shift]]


def shifted(visit: Visit, track: Track) -> Iterator[Json]:
    past = _past(visit, track)
    return (_shift(visit, track, past, series, shift) for series, shift in past.shifts)


def every_benchmark(visit: Visit, query: Query) -> Json:
    branch, rows = query.get("branch") or visit.home.repo.default_branch, []
    for track in visit.tracks_on(branch):
        past = _past(visit, track)
        last_shift = dict(past.shifts)
        for series, row in past.latest.items():
            shift = last_shift.get(series)
            rows.append(
                {
                    **_named(track, series),
                    "value": row.value,
                    "unit": row.unit,
                    "shift": shift and _shift(visit, track, past, series, shift),
                }
            )
    rows.sort(key=lambda row: not row["shift"])
    search = ("name", "case", "variant", "metric")
    page = paged_list(rows, query, search=search, filters=("suite", "platform", "group"))
    return {"branch": branch, **page}


def benchmark(visit: Visit, query: Query) -> Json:
    if not query.get("name") or not query.get("suite"):
        abort(400, "A benchmark is named by its suite, name and the other parts of its series.")
    series = Series(*(query.get(part, "") for part in Series._fields))
    track = visit.track(query.get("suite", ""), query.get("branch", ""))
    past = _past(visit, track) if track else None
    row = past.latest.get(series) if past else None
    proposed = _proposed(visit, query, series, row.unit if row else None)
    if not (track and past and row):
        nothing: Json = {"branch": "", "better": None, "noise": None, "points": [], "shifts": []}
        named = {"suite": query["suite"], **series._asdict()}
        return {**named, **nothing, "unit": proposed and proposed["unit"], "proposed": proposed}

    values, higher = past.values[:, list(past.latest).index(series)], row.better == "higher"
    levels, noise = noise_band(as_costs(values[:, None], [higher])[:, 0])
    if np.isfinite(noise).sum() < MIN_RUNS:
        noise = np.full_like(noise, np.nan)
    levels = 1 / levels if higher else levels
    points = []
    versions: dict[str, str] = {}
    for index in np.flatnonzero(np.isfinite(values)).tolist():
        run, spread = past.runs[index], 1 + _BAND * noise[index]
        points.append(
            {
                **visit.run_json(track, run),
                "value": float(values[index]),
                "low": _finite(levels[index] / spread),
                "high": _finite(levels[index] * spread),
                "versions": [*map(asdict, compare_versions(versions, run.versions))],
            }
        )
        versions = run.versions or versions
    return {
        **_named(track, series),
        "unit": row.unit,
        "better": row.better,
        "noise": next((float(n) for n in noise if np.isfinite(n)), None),
        "points": points,
        "shifts": [_shift(visit, track, past, s, shift) for s, shift in past.shifts if s == series],
        "proposed": proposed,
    }


def _past(visit: Visit, track: Track) -> _Past:
    suite = visit.config.suites.get(track.suite)
    better = suite.better if suite else {}

    def read() -> _Past:
        history = visit.store.history.benchmarks(track.suite, track.branch)
        known = {past_run(run): run for run in track.runs}
        runs = {index: known[run] for index, run in enumerate(history.runs) if run in known}
        if not runs:
            return _Past({}, {}, np.empty((0, 0)), [])
        # A run may have arrived since the track was listed.
        history = replace(history, points=history.points.filter(pl.col("run").is_in(list(runs))))
        judged, costs = cost_matrix(history, better)
        last = history.points.unique(Series._fields, keep="last").drop("run").sort(Series._fields)
        rows = by_series((Measurement(**point) for point in last.iter_rows(named=True)), better)
        # A series of unknown direction has a history too, though no shifts.
        wanted = set(judged)
        latest = {s: row for s, row in rows.items() if s in wanted or not row.better}
        values = value_matrix(history, latest, list(latest)) if latest else costs
        found = [(judged[shift.series], shift) for shift in shifts(costs)] if judged else []
        return _Past(runs, latest, values, found)

    return visit.site.results.get(("benchmarks", track.version, *better.items()), read)


def _named(track: Track, series: Series) -> Json:
    return {"suite": track.suite, "branch": track.branch, **series._asdict()}


def _shift(visit: Visit, track: Track, past: _Past, series: Series, shift: Shift) -> Json:
    before, after, row = past.runs[shift.before], past.runs[shift.after], past.latest[series]
    ratio = (1 + shift.change) ** (-1 if row.better == "higher" else 1)
    return {
        **_named(track, series),
        "change": ratio - 1,
        "worse": shift.change > 0,
        "movement": movement(Change(*series, row.unit, 1, ratio, ratio - 1, "changed", row.better)),
        "before": visit.run_json(track, before),
        "after": visit.run_json(track, after),
        "compare_url": visit.github(track.source, "compare", f"{before.sha}...{after.sha}"),
        "versions": [*map(asdict, compare_versions(before.versions, after.versions))],
    }


def _proposed(visit: Visit, query: Query, series: Series, unit: str | None) -> Json | None:
    """The point of the report that the reader came from."""
    if not query.get("report"):
        return None
    stored = visit.report(parse_subject(query["report"]))
    for suite in visit.files(stored).outline.suites:
        own = (*suite.benchmarks.changes, *suite.platform_benchmarks.changes)
        for change in own if suite.name == query.get("suite") else ():
            if change.series == series and change.head is not None:
                unit = change.unit if unit is None else unit
                judged = change in suite.benchmarks.changes
                return {
                    "report": listed(visit, stored),
                    "value": convert(change.head, change.unit, unit),
                    "unit": unit,
                    "outcome": change.outcome if judged else None,
                    "movement": movement(change) if judged else "",
                    "versions": [*map(asdict, suite.versions)],
                }
    return None


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
