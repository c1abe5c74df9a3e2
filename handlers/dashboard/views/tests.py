"""Tests over a branch's history."""

import polars as pl
from flask import abort

from bot.model.tests import KEY, failing
from bot.store.history import TEST_RUNS
from handlers.dashboard.paging import Query
from handlers.dashboard.views.masking import identity
from handlers.dashboard.visit import Json, Track, Visit

FLAKIEST = 10
_SHOWN_RUNS = 30
# One lone failure may be a mistake that the next commit mended.
_LEAST_LONE_FAILURES = 2


def test(visit: Visit, query: Query) -> Json:
    key = {part: query.get(part, "") for part in KEY}
    if not key["name"] or not query.get("suite"):
        abort(400, "A test is named by suite, group, file, class and name.")
    named = {"suite": query["suite"], **key}
    if (track := visit.track(query["suite"], query.get("branch", ""))) is None:
        return {**named, "branch": "", "platforms": [], "runs": []}
    runs = [run for run in track.runs if run.tested][:_SHOWN_RUNS]
    wanted = pl.all_horizontal(pl.col(part) == value for part, value in key.items())
    rows = visit.trends.statuses(runs, wanted)
    results: list[Json] = [{} for _ in runs]
    for row in rows.iter_rows(named=True):
        results[row["run"]][row["platform"]] = {k: row[k] for k in ("status", "flaky", "seconds")}
    platforms = sorted({platform for run in runs for platform in run.tested})
    shown = [
        {**visit.run_json(track, run), "results": {name: own.get(name) for name in platforms}}
        for run, own in zip(runs, results, strict=True)
    ]
    found = (
        {"platforms": platforms, "runs": shown} if rows.height else {"platforms": [], "runs": []}
    )
    return {**named, "branch": track.branch, **found}


def flakiest(visit: Visit, track: Track) -> list[Json]:
    return visit.site.results.get(("flakiest", track.version), lambda: _flakiest(visit, track))


def _flakiest(visit: Visit, track: Track) -> list[Json]:
    """A failure counts only between two runs without it. A row of failures is a breakage."""
    runs = [run for run in track.runs if run.tested][:TEST_RUNS]
    red = [run for run in runs if run.has_failures]
    rows = visit.trends.statuses(red, failing() | pl.col("flaky"))
    if rows.is_empty():
        return []
    index = {run.folder: number for number, run in enumerate(red)}
    turns = pl.DataFrame(
        [(platform, index.get(run.folder)) for run in runs for platform in run.tested],
        {"platform": pl.String, "run": pl.Int32},
        orient="row",
    ).with_columns(turn=pl.int_range(pl.len()).over("platform"), runs=pl.len().over("platform"))
    test, turn = ["platform", *KEY], pl.col("turn")
    failed = pl.when(failing()).then(turn)
    lone = (
        failing()
        & turn.is_between(1, pl.col("runs") - 2)
        & failed.shift(1).over(test).ne_missing(turn - 1)
        & failed.shift(-1).over(test).ne_missing(turn + 1)
    )
    counts = (
        rows.join(turns, ["platform", "run"])
        .sort("turn")
        .with_columns(lone=lone)
        .group_by(*test, "runs")
        .agg(retried=(pl.col("flaky") & ~failing()).sum(), failed_once=pl.col("lone").sum())
        .filter((pl.col("retried") > 0) | (pl.col("failed_once") >= _LEAST_LONE_FAILURES))
        .with_columns(flakes=pl.col("retried") + pl.col("failed_once"))
        .sort(-pl.col("flakes").cast(pl.Int64), *test)
    )
    return [
        {"suite": track.suite, "branch": track.branch, **row, **identity(row)}
        for row in counts.head(FLAKIEST).iter_rows(named=True)
    ]
