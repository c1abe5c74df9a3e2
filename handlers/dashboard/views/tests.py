"""Tests over a branch's history."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl
from flask import abort
from sqlalchemy import Row

from bot.compare.tests.flakes import flaky_tests
from bot.model.masked_data import is_shown_as, masked_rows
from bot.model.tests import KEY
from bot.render.sections.test_cells import error_line, full_message
from bot.store.history import TEST_RUNS
from handlers.dashboard.query import Query
from handlers.dashboard.views.test_rows import test_key, within_page
from handlers.dashboard.visit import Json, Track, Visit

_FLAKIEST = 10
_COUNTS = ("runs", "retried", "failed_once", "flakes")


def test(visit: Visit, query: Query) -> Json:
    key = {part: query.get(part, "") for part in KEY}
    if not key["name"] or not query.get("suite"):
        abort(400, "A test is named by suite, group, file, class and name.")
    nothing: Json = {"branch": "", "platforms": [], "runs": [], "commits": []}
    nothing |= {"flaky": {}, "currency": {}}
    named = {"suite": query["suite"], **key, **nothing}
    if (track := visit.track(query["suite"], query.get("branch", ""))) is None:
        return named
    wanted = pl.all_horizontal(is_shown_as(part, value) for part, value in key.items())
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
        "currency": _currency(visit, track),
        "flaky": flaky.rows_by_key("platform", named=True, unique=True),
    }


def flakiest(visit: Visit, tracks: list[Track]) -> list[Json]:
    """By the sum over a test's platforms, of which those that are no longer run count last."""

    def rank(test: Json) -> tuple[int, int]:
        return sum(p["flakes"] for p in test["platforms"] if not p["retired"]), test["flakes"]

    tests = [test for track in tracks for test in _across_platforms(visit, track)]
    return sorted(tests, key=rank, reverse=True)[:_FLAKIEST]


def _across_platforms(visit: Visit, track: Track) -> Iterator[Json]:
    """`platform` is the worst of a test's `platforms`."""
    totals = (
        _flaky(visit, track)
        .group_by(KEY, maintain_order=True)
        .agg(
            pl.col(_COUNTS).sum(),
            pl.col("platform").first(),
            platforms=pl.struct("platform", *_COUNTS),
        )
    )
    currency = _currency(visit, track) if totals.height else {}
    for row in totals.iter_rows(named=True):
        yield {
            "suite": track.suite,
            "branch": track.branch,
            "key": test_key(row),
            **{name: row[name] for name in (*KEY, *_COUNTS, "platform")},
            # A run may have arrived since the track was listed.
            "platforms": [
                {**each, "retired": False, **currency.get(each["platform"], {})}
                for each in row["platforms"]
            ],
        }


def _currency(visit: Visit, track: Track) -> dict[str, Json]:
    """By platform, whether it is still run."""
    timeline, times = visit.timeline(track.suite, track.branch), defaultdict(list)
    for run in track.runs:
        for platform in run.tested:
            times[platform].append(run.created_at)
    return {
        platform: {"last_run_at": own[0], "retired": timeline.has_stopped(timeline.places(own))}
        for platform, own in times.items()
    }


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
