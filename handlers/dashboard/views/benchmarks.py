"""Benchmarks over a branch's history, and their lasting steps."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import polars as pl
from flask import abort

from bot.compare.benchmarks.history import (
    as_costs,
    cost_matrix,
    latest_rows,
    on_each_hardware,
    value_matrix,
)
from bot.compare.benchmarks.noise import MIN_RUNS, Floats, noise_band, shifts
from bot.compare.benchmarks.rows import Rows, compare_versions
from bot.model.benchmarks import Change, Series
from bot.model.history import PastRun, PastValues, Window
from bot.model.machines import other_hardware
from bot.model.masking import is_meant
from bot.model.tasks import parse_subject
from bot.model.units import Better, convert
from bot.render.exports.data import version_json
from bot.render.sections.benchmark_cells import movement
from handlers.dashboard.query import SERIES_NAMES, Period, Query, chosen, paged_list, period_of
from handlers.dashboard.views.report import listed
from handlers.dashboard.visit import BranchHistory, Json, Timeline, Visit

# Of each platform.
_MOST_RUNS = 500
# The band is this many times the usual noise on each side, so it holds most runs.
_BAND = 2
# The overview has so many shifts, of which some are the largest for the worse.
_NOTABLE, _LARGEST = 10, 5


@dataclass(frozen=True)
class Step:
    series: Series
    # The last run at the old level, and the first at the new.
    before: int
    after: int
    # The new value over the old. None for a step from zero.
    ratio: float | None
    hardware: str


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

    def within(self, period: Period) -> list[Step]:
        return [step for step in self.steps if self.runs[step.after].created_at in period]


def _past_of(visit: Visit, trusted: BranchHistory) -> Past:
    suite = visit.config.suites.get(trusted.suite)
    better = suite.better if suite else {}
    if not any(run.measured for run in trusted.runs):
        return Past()
    timeline = visit.timeline(trusted.suite, trusted.branch)
    key = ("benchmarks", trusted.version, len(timeline), *better.items())
    return visit.site.results.get(key, lambda: _read(trusted, better, timeline))


def _read(trusted: BranchHistory, better: Mapping[str, Better], timeline: Timeline) -> Past:
    history = trusted.history.values(Window(_MOST_RUNS))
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
        steps.append(Step(series, shift.before, shift.after, ratio, latest[series].hardware))
    return latest, values, steps


def _zero_steps(values: Floats, latest: Rows) -> Iterator[Step]:
    """Finds the steps from and to zero, which the detector cannot see in ratios."""
    has_zero = zip(latest.items(), (values == 0).any(axis=0), strict=True)
    columns = {n: series for n, ((series, row), zero) in enumerate(has_zero) if zero and row.better}
    if columns:
        moved = list(columns.values())
        for shift in shifts(1 + np.sign(np.abs(values[:, list(columns)]))):
            series, ratio = moved[shift.series], None if shift.change > 0 else 0.0
            yield Step(series, shift.before, shift.after, ratio, latest[series].hardware)


def _elsewhere(points: pl.DataFrame, last: pl.DataFrame) -> pl.DataFrame:
    rows = points.join(last.select(*Series._fields, today="hardware"), Series._fields)
    pairs = rows.select("hardware", "today").unique()
    other = pairs.filter(
        pl.Series([other_hardware(*pair) for pair in pairs.rows()], dtype=pl.Boolean)
    )
    return rows.join(other, pairs.columns, "semi")


def _shifts(visit: Visit, branch: str, period: Period) -> list[Json]:
    pasts = ((trusted, _past_of(visit, trusted)) for trusted in visit.histories_on(branch))
    return [_shift(visit, own, past, step) for own, past in pasts for step in past.within(period)]


def _size(shift: Json) -> float:
    """Gives the factor between the two levels, so that a halving is as large as a doubling."""
    ratio = 0 if shift["change"] is None else 1 + shift["change"]
    return max(ratio, 1 / ratio) if ratio else math.inf


def _date(shift: Json) -> tuple[datetime, float]:
    return shift["after"]["created_at"], _size(shift)


def notable_shifts(visit: Visit, branch: str, period: Period) -> Json:
    """Gives the worst shifts and the latest, newest first."""
    every = _shifts(visit, branch, period)
    worst = sorted((shift for shift in every if shift["worse"]), key=_size)[-_LARGEST:]
    first = sorted(every, key=lambda shift: (shift in worst, _date(shift)))[-_NOTABLE:]
    return {"shifts": sorted(first, key=_date, reverse=True), "shift_count": len(every)}


def every_shift(visit: Visit, query: Query) -> Json:
    branch, period = visit.branch(query), period_of(query, visit.now)
    sort = chosen(("size", "date"), query, "sort")
    order = _size if sort == "size" else _date
    rows = sorted(_shifts(visit, branch, period), key=order, reverse=True)
    page = paged_list(rows, query, search=SERIES_NAMES, filters=("direction", "suite", "platform"))
    return {"branch": branch, "branches": visit.branches, **period.json(), "sort": sort, **page}


def every_benchmark(visit: Visit, query: Query) -> Json:
    branch, period, rows = visit.branch(query), period_of(query, visit.now), []
    for trusted in visit.histories_on(branch):
        past, shifted = _past_of(visit, trusted), defaultdict(list)
        for step in past.within(period):
            shifted[step.series].append(_shift(visit, trusted, past, step))
        for series, row in past.latest.items():
            own = shifted[series]
            rows.append(
                {
                    **_named(trusted, past, series),
                    "value": row.value,
                    "unit": row.unit,
                    "hardware": row.hardware,
                    "shift": own[-1] if own else None,
                    "largest_shift": max(own, key=_size, default=None),
                    "shift_count": len(own),
                }
            )
    rows.sort(key=lambda row: (row["retired"], -_size(row["largest_shift"]) if row["shift"] else 0))
    page = paged_list(rows, query, search=SERIES_NAMES, filters=("suite", "platform", "group"))
    return {"branch": branch, "branches": visit.branches, **period.json(), **page}


def benchmark(visit: Visit, query: Query) -> Json:
    if not query.get("name") or not query.get("suite"):
        abort(400, "A benchmark is named by its suite, name and the other parts of its series.")
    asked = Series(*(query.get(part, "") for part in Series._fields))
    trusted = visit.history_of(query["suite"], query.get("branch", ""))
    past, period = _past_of(visit, trusted) if trusted else Past(), period_of(query, visit.now)
    series = next((each for each in past.latest if _is_meant(each, asked)), None)
    if not (trusted and series):
        proposed = _proposed(visit, query, asked, None, [], [])
        nothing: Json = {"branch": "", "better": None, "noise": None, "points": [], "shifts": []}
        named = {"suite": query["suite"], **asked._asdict(), **period.json(), "runs": 0}
        return {**named, **nothing, "unit": proposed and proposed["unit"], "proposed": proposed}

    row = past.latest[series]
    points, noise = _points(visit, trusted, past, series)
    return {
        **_named(trusted, past, series),
        **period.json(),
        "unit": row.unit,
        "better": row.better,
        "hardware": row.hardware,
        "noise": noise,
        "runs": len(points),
        "most_runs": _MOST_RUNS,
        "latest": points[-1] if points else None,
        "points": [point for point in points if point["created_at"] in period],
        "shifts": [
            _shift(visit, trusted, past, s) for s in past.within(period) if s.series == series
        ],
        "proposed": _proposed(visit, query, series, row.unit, past.runs, points),
    }


def _is_meant(series: Series, asked: Series) -> bool:
    return all(map(is_meant, series, asked))


def _points(
    visit: Visit, trusted: BranchHistory, past: Past, series: Series
) -> tuple[list[Json], float | None]:
    """Gives the points and the usual noise. Only those of today's hardware have a band."""
    row = past.latest[series]
    values, higher = past.values[:, list(past.latest).index(series)], row.better == "higher"
    levels, noise = noise_band(as_costs(values[:, None], [higher])[:, 0])
    if np.isfinite(levels).sum() < MIN_RUNS:
        noise = np.nan
    levels, spread = 1 / levels if higher else levels, 1 + _BAND * noise
    figures: dict[int, Json] = {}
    for other in past.elsewhere.filter(**series._asdict()).iter_rows(named=True):
        if (value := convert(other["value"], other["unit"], row.unit)) is not None:
            where = {"hardware": other["hardware"], "other_hardware": True}
            figures[other["run"]] = {"value": value, "low": None, "high": None, **where}
    for index in np.flatnonzero(np.isfinite(values)).tolist():
        figures[index] = {
            "value": float(values[index]),
            "low": _finite(levels[index] / spread),
            "high": _finite(levels[index] * spread),
            "hardware": row.hardware,
            "other_hardware": False,
        }
    points = []
    versions: dict[str, str] = {}
    for index, own in sorted(figures.items()):
        run = past.runs[index]
        listed = _versions(run, series)
        points.append({**visit.run_json(trusted.source, run), **own, **_packages(versions, listed)})
        versions = listed or versions
    return points, _finite(noise)


def _named(trusted: BranchHistory, past: Past, series: Series) -> Json:
    last = past.runs[past.last_run[series]]
    seen = {"last_run_at": last.created_at, "retired": series in past.retired}
    return {"suite": trusted.suite, "branch": trusted.branch, **series._asdict(), **seen}


def _versions(run: PastRun, series: Series) -> dict[str, str]:
    return dict(run.versions.get(series.platform, {}))


def _packages(before: dict[str, str], after: dict[str, str]) -> Json:
    changed = compare_versions(before, after)
    return {"versions": [*map(version_json, changed)], "versions_known": bool(before and after)}


def _shift(visit: Visit, trusted: BranchHistory, past: Past, step: Step) -> Json:
    before, after, row = past.runs[step.before], past.runs[step.after], past.latest[step.series]
    change = None if step.ratio is None else step.ratio - 1
    rose = change is None or change > 0
    worse = rose == (row.better == "lower")
    if step.ratio:
        as_change = Change(*step.series, row.unit, 1, step.ratio, change, "changed", row.better)
        words = movement(as_change)
    else:
        words = "from zero" if rose else "to zero"
    return {
        **_named(trusted, past, step.series),
        "change": change,
        "worse": worse,
        "direction": "worse" if worse else "better",
        "movement": words,
        "hardware": step.hardware,
        "before": visit.run_json(trusted.source, before),
        "after": visit.run_json(trusted.source, after),
        "compare_url": visit.github(trusted.source, "compare", f"{before.sha}...{after.sha}"),
        **_packages(_versions(before, step.series), _versions(after, step.series)),
    }


def _proposed(
    visit: Visit,
    query: Query,
    series: Series,
    unit: str | None,
    runs: Sequence[PastRun],
    points: list[Json],
) -> Json | None:
    """Gives the point of the report that the reader came from."""
    if not query.get("report"):
        return None
    stored, files = visit.opened(parse_subject(query["report"]))
    elsewhere = {point["sha"] for point in points if point["other_hardware"]}
    for suite in files.outline.suites:
        own = (*suite.benchmarks.changes, *suite.platform_benchmarks.changes)
        for change in own if suite.name == query.get("suite") else ():
            if _is_meant(change.series, series) and change.head is not None:
                unit = change.unit if unit is None else unit
                judged = change in suite.benchmarks.changes
                bases = {b.sha for b in suite.baselines if b.platform == change.platform}
                # The branch may have moved to other hardware since the baseline.
                other = change.other_hardware or bool(bases & elsewhere)
                if any(point["sha"] == stored.sha for point in points):
                    other = stored.sha in elsewhere
                # A change that names no platform is that of all which list their packages.
                lists_any = not points or any(run.versions.get(series.platform) for run in runs)
                platforms = (series.platform, "") if lists_any else (series.platform,)
                return {
                    "report": listed(visit, stored),
                    "value": convert(change.head, change.unit, unit),
                    "unit": unit,
                    "outcome": change.outcome if judged else None,
                    "movement": movement(change) if judged else "",
                    "versions": [
                        version_json(v) for v in suite.versions if v.platform in platforms
                    ],
                    "other_hardware": other,
                }
    return None


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
