"""Tests over a branch's history."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl
from flask import abort
from sqlalchemy import Row

from bot.compare.tests.flakes import flaky_tests
from bot.model.tests import KEY
from bot.render.sections.test_cells import error_line, full_message
from bot.store.history import TEST_RUNS
from handlers.dashboard.masking import masked, masked_rows
from handlers.dashboard.paging import Query
from handlers.dashboard.views.test_rows import test_key, within_page
from handlers.dashboard.visit import Json, Track, Visit

FLAKIEST = 10
_COUNTS = ("runs", "retried", "failed_once", "flakes")


def test(visit: Visit, query: Query) -> Json:
    key = {part: query.get(part, "") for part in KEY}
    if not key["name"] or not query.get("suite"):
        abort(400, "A test is named by suite, group, file, class and name.")
    nothing: Json = {"branch": "", "platforms": [], "runs": [], "commits": [], "flaky": {}}
    named = {"suite": query["suite"], **masked(key), **nothing}
    if (track := visit.track(query["suite"], query.get("branch", ""))) is None:
        return named
    wanted = pl.all_horizontal(pl.col(part) == value for part, value in key.items())
    runs = _results(visit, track, wanted)
    if not any(result for run in runs for result in run["results"].values()):
        return {**named, "branch": track.branch}
    platforms = sorted({platform for run in runs for platform in run["results"]})
    flaky = _flaky(visit, track).filter(wanted).select("platform", *_COUNTS)
    return {
        **named,
        "branch": track.branch,
        "platforms": platforms,
        "runs": [{**run, "results": dict.fromkeys(platforms) | run["results"]} for run in runs],
        "commits": _by_commit(runs),
        "flaky": flaky.rows_by_key("platform", named=True, unique=True),
    }


def flakiest(visit: Visit, track: Track) -> list[Json]:
    """Over all of a test's platforms. `platform` is the worst of them."""
    tests = _flaky(visit, track).group_by(KEY, maintain_order=True)
    totals = tests.agg(
        pl.col(_COUNTS).sum(), pl.col("platform").first(), platforms=pl.struct("platform", *_COUNTS)
    )
    worst = masked_rows(totals.sort("flakes", descending=True, maintain_order=True).head(FLAKIEST))
    shown = (*KEY, *_COUNTS, "platform", "platforms")
    return [
        {"suite": track.suite, "branch": track.branch, "key": test_key(row)}
        | {name: row[name] for name in shown}
        for row in worst.iter_rows(named=True)
    ]


def _flaky(visit: Visit, track: Track) -> pl.DataFrame:
    def read() -> pl.DataFrame:
        return flaky_tests(visit.store.history.failures(track.suite, track.branch))

    return visit.site.results.get(("flaky", track.version), read)


def _counted(track: Track) -> Iterator[tuple[Row[Any], list[str]]]:
    """The runs that flakiness is counted over, each with the platforms that count of it."""
    taken: Counter[str] = Counter()
    for run in track.runs:
        if platforms := [platform for platform in run.tested if taken[platform] < TEST_RUNS]:
            taken.update(platforms)
            yield run, platforms


def _results(visit: Visit, track: Track, wanted: pl.Expr) -> list[Json]:
    counted = list(_counted(track))
    runs = [run for run, _ in counted]
    statuses = visit.trends.statuses(runs, wanted).drop(KEY)
    errors = masked_rows(visit.trends.errors(runs, wanted))
    reports = {(r.sha, r.subject.kind == "run" and r.subject.ref): r for r in visit.settled}
    shown = []
    for run, platforms in counted:
        report = reports.get((run.sha, run.run)) or reports.get((run.sha, False))
        subject = str(report.subject) if report and visit.sees_report(report) else None
        results = dict.fromkeys(platforms)
        shown.append({**visit.run_json(track, run), "subject": subject, "results": results})
    for row in statuses.join(errors, ["run", "platform"], "left").iter_rows(named=True):
        run_json = shown[row["run"]]
        if row["platform"] in run_json["results"]:
            message = full_message(row["message"], row["text"])
            run_json["results"][row["platform"]] = {
                **{name: row[name] for name in ("status", "flaky", "seconds", "job_url")},
                "message": within_page(message, max(errors.height, 1)),
                "summary": error_line(row["message"], row["text"]),
                "run_url": run_json["run_url"],
            }
    return shown


def _by_commit(runs: list[Json]) -> list[Json]:
    """Each platform's workflow is a run of its own. A commit that was run again has another row."""
    rows: list[Json] = []
    by_sha: dict[str, list[Json]] = {}
    for run in runs:
        found = {platform: result for platform, result in run["results"].items() if result}
        same = by_sha.setdefault(run["sha"], [])
        row = next((r for r in same if not any(map(r["results"].get, found))), None)
        if row is None:
            same.append(row := {**run, "results": {}})
            rows.append(row)
        row["results"] = dict.fromkeys(run["results"]) | row["results"] | found
    return rows
