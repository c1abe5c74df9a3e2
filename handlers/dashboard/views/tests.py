"""Tests over a branch's history."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl
from flask import abort

from bot.compare.flakes import flaky_tests
from bot.model.history import TEST_RUNS, Window
from bot.model.masked_data import is_shown_as, masked_rows
from bot.model.tests import ABSENT, KEY
from bot.render.sections.test_cells import error_line, full_message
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
    if not runs:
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
        platform: {"last_run_at": own[-1], "retired": timeline.has_stopped(timeline.places(own))}
        for platform, own in times.items()
    }


def _flaky(visit: Visit, track: Track) -> pl.DataFrame:
    def read() -> pl.DataFrame:
        return flaky_tests(track.history.failures(Window(TEST_RUNS)).rows)

    return visit.site.results.get(("flaky", track.version), read)


def _results(visit: Visit, track: Track, wanted: pl.Expr) -> list[Json]:
    """Gives the runs that covered a test, newest first. Its flakiness is counted over these."""
    past = track.history.results(wanted, Window(TEST_RUNS))
    errors = masked_rows(track.history.messages(wanted, past.runs).drop(KEY))
    reports = {(r.sha, r.subject.kind == "run" and r.subject.ref): r for r in visit.settled}
    shown: dict[int, Json] = {}
    for row in past.rows.join(errors, ["run", "platform"], "left").iter_rows(named=True):
        run = past.runs[row["run"]]
        if row["run"] not in shown:
            report = reports.get((run.sha, str(run.run_id))) or reports.get((run.sha, False))
            subject = str(report.subject) if report and visit.sees_report(report) else None
            shown[row["run"]] = {**visit.run_json(track, run), "subject": subject, "results": {}}
        result = {
            **{name: row[name] for name in ("status", "flaky", "seconds", "job_url")},
            "message": within_page(full_message(row["message"], row["text"]), errors.height or 1),
            "summary": error_line(row["message"], row["text"]),
            "run_url": run.url,
        }
        shown[row["run"]]["results"][row["platform"]] = None if row["status"] in ABSENT else result
    return [shown[number] for number in sorted(shown, reverse=True)]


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
