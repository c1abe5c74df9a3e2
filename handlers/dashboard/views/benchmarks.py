"""Benchmarks over a branch's history."""

from collections.abc import Iterator

import numpy as np
from flask import abort

from bot.compare.benchmarks.history import as_costs
from bot.compare.benchmarks.noise import MIN_RUNS, noise_band
from bot.compare.benchmarks.rows import compare_versions
from bot.model.benchmarks import Change, Series
from bot.model.history import PastRun
from bot.model.masking import is_meant
from bot.model.tasks import parse_subject
from bot.model.units import convert
from bot.render.exports.data import version_json
from bot.render.sections.benchmark_cells import movement
from handlers.dashboard.query import Period, Query, paged_list, period_of
from handlers.dashboard.views.benchmark_past import MOST_RUNS, Past, Step, past_of
from handlers.dashboard.views.report import listed
from handlers.dashboard.visit import Json, Track, Visit

# The band is this many times the usual noise on each side, so it holds most runs.
_BAND = 2


def shifted(visit: Visit, track: Track, period: Period) -> Iterator[Json]:
    past = past_of(visit, track)
    steps = (step for step in past.steps if past.runs[step.after].created_at in period)
    return (_shift(visit, track, past, step) for step in steps)


def every_benchmark(visit: Visit, query: Query) -> Json:
    branch, rows = visit.branch(query), []
    for track in visit.tracks_on(branch):
        past = past_of(visit, track)
        last_step = {step.series: step for step in past.steps}
        for series, row in past.latest.items():
            step = last_step.get(series)
            rows.append(
                {
                    **_named(track, series),
                    **_currency(past, series),
                    "value": row.value,
                    "unit": row.unit,
                    "shift": step and _shift(visit, track, past, step),
                }
            )
    rows.sort(key=lambda row: (row["retired"], not row["shift"]))
    search = ("name", "case", "variant", "metric")
    page = paged_list(rows, query, search=search, filters=("suite", "platform", "group"))
    return {"branch": branch, "branches": visit.branches, **page}


def benchmark(visit: Visit, query: Query) -> Json:
    if not query.get("name") or not query.get("suite"):
        abort(400, "A benchmark is named by its suite, name and the other parts of its series.")
    asked = Series(*(query.get(part, "") for part in Series._fields))
    track = visit.track(query["suite"], query.get("branch", ""))
    past, period = past_of(visit, track) if track else Past(), period_of(query, visit.now)
    series = next((each for each in past.latest if _is_meant(each, asked)), None)
    if not (track and series):
        proposed = _proposed(visit, query, asked, None, [])
        nothing: Json = {"branch": "", "better": None, "noise": None, "points": [], "shifts": []}
        named = {"suite": query["suite"], **asked._asdict(), **period.json(), "runs": 0}
        return {**named, **nothing, "unit": proposed and proposed["unit"], "proposed": proposed}

    row = past.latest[series]
    points, noise = _points(visit, track, past, series)
    steps = (step for step in past.steps if step.series == series)
    return {
        **_named(track, series),
        **_currency(past, series),
        **period.json(),
        "unit": row.unit,
        "better": row.better,
        "hardware": row.hardware,
        "noise": noise,
        "runs": len(points),
        "most_runs": MOST_RUNS,
        "latest": points[-1] if points else None,
        "points": [point for point in points if point["created_at"] in period],
        "shifts": [
            _shift(visit, track, past, step)
            for step in steps
            if past.runs[step.after].created_at in period
        ],
        "proposed": _proposed(visit, query, series, row.unit, points),
    }


def _is_meant(series: Series, asked: Series) -> bool:
    return all(map(is_meant, series, asked))


def _points(
    visit: Visit, track: Track, past: Past, series: Series
) -> tuple[list[Json], float | None]:
    """And the usual noise. The band is that of today's hardware, and of no other."""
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
        points.append({**visit.run_json(track, run), **own, **_packages(versions, listed)})
        versions = listed or versions
    return points, _finite(noise)


def _named(track: Track, series: Series) -> Json:
    return {"suite": track.suite, "branch": track.branch, **series._asdict()}


def _currency(past: Past, series: Series) -> Json:
    last = past.runs[past.last_run[series]]
    return {"last_run_at": last.created_at, "retired": series in past.retired}


def _versions(run: PastRun, series: Series) -> dict[str, str]:
    return dict(run.versions.get(series.platform, {}))


def _packages(before: dict[str, str], after: dict[str, str]) -> Json:
    changed = compare_versions(before, after)
    return {"versions": [*map(version_json, changed)], "versions_known": bool(before and after)}


def _shift(visit: Visit, track: Track, past: Past, step: Step) -> Json:
    before, after, row = past.runs[step.before], past.runs[step.after], past.latest[step.series]
    change = None if step.ratio is None else step.ratio - 1
    rose = change is None or change > 0
    if step.ratio:
        as_change = Change(*step.series, row.unit, 1, step.ratio, change, "changed", row.better)
        words = movement(as_change)
    else:
        words = "from zero" if rose else "to zero"
    return {
        **_named(track, step.series),
        **_currency(past, step.series),
        "change": change,
        "worse": rose == (row.better == "lower"),
        "movement": words,
        "before": visit.run_json(track, before),
        "after": visit.run_json(track, after),
        "compare_url": visit.github(track.source, "compare", f"{before.sha}...{after.sha}"),
        **_packages(_versions(before, step.series), _versions(after, step.series)),
    }


def _proposed(
    visit: Visit, query: Query, series: Series, unit: str | None, points: list[Json]
) -> Json | None:
    """The point of the report that the reader came from."""
    if not query.get("report"):
        return None
    stored = visit.report(parse_subject(query["report"]))
    elsewhere = {point["sha"] for point in points if point["other_hardware"]}
    for suite in visit.files(stored).outline.suites:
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
                return {
                    "report": listed(visit, stored),
                    "value": convert(change.head, change.unit, unit),
                    "unit": unit,
                    "outcome": change.outcome if judged else None,
                    "movement": movement(change) if judged else "",
                    "versions": [*map(version_json, suite.versions)],
                    "other_hardware": other,
                }
    return None


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
