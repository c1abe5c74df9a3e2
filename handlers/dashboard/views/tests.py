"""Tests: their history on a branch, the flakiest, and their rows in a table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from flask import abort

from bot.compare.flakes import flaky_tests
from bot.model.history import TEST_RUNS, Window
from bot.model.masked_data import is_shown_as, masked_rows
from bot.model.notices import Scope, is_hidden
from bot.model.tests import ABSENT, FAILING, IDENTITY, KEY, ever_failed, failing
from bot.render.exports.data import tests_json
from bot.render.sections.test_cells import full_message
from bot.render.writers.plain import both_ends
from bot.triage.failures import shown_error
from handlers.dashboard.query import Query
from handlers.dashboard.views.quarantines import quarantine_json, quarantines_of
from handlers.dashboard.visit import BranchHistory, Json, Visit

_FLAKIEST = 10
_COUNTS = ("runs", "retried", "failed_once", "flakes", "failures", "flips")
# A test that broke and was mended three times is listed, though its streaks prove no flake.
_LEAST_FLIPS = 6
# With fewer runs than this, one flake would make a test the flakiest.
_LEAST_RUNS = 10
# Of all the messages on one page.
_MOST_CHARACTERS = 10_000_000


def test(visit: Visit, query: Query) -> Json:
    """Gives a test's history. Without a `suite`, that is in the first suite that has the test."""
    key = {part: query.get(part, "") for part in KEY}
    if not key["name"]:
        abort(400, "A test is named by its group, file, class and name.")
    suites = [query["suite"]] if query.get("suite") else sorted({h.suite for h in visit.histories})
    histories = list(filter(None, (visit.history_of(s, query.get("branch", "")) for s in suites)))
    if not (key["group"] or query.get("suite")):
        key["group"] = _group_of(histories, key)
    found = [(each, runs) for each in histories if (runs := _results(visit, each, key))]
    named: Json = {
        **key,
        "suites": [each.suite for each, _ in found],
        "quarantines": [quarantine_json(visit, each) for each in quarantines_of(visit, [key])[0]],
    }
    if not found:
        nothing: Json = {"platforms": [], "runs": [], "commits": [], "flaky": {}, "currency": {}}
        branch = histories[0].branch if histories else ""
        return {**named, **nothing, "suite": query.get("suite", ""), "branch": branch}
    trusted, runs = found[0]
    platforms = sorted({platform for run in runs for platform in run["results"]})
    flaky = _flaky(visit, trusted).filter(_is_test(key)).select("platform", *_COUNTS)
    return {
        **named,
        "suite": trusted.suite,
        "branch": trusted.branch,
        "platforms": platforms,
        "runs": [{**run, "results": dict.fromkeys(platforms) | run["results"]} for run in runs],
        "commits": _by_commit(runs),
        "currency": _last_seen(visit, trusted),
        "flaky": flaky.rows_by_key("platform", named=True, unique=True),
    }


def _group_of(histories: list[BranchHistory], key: Json) -> str:
    """Gives the first group that runs the test, for a link from a quarantine, which names none."""
    anywhere = _is_test({part: value for part, value in key.items() if part != "group"})
    latest = (each.history.results(anywhere, Window(1)).rows for each in histories)
    return str(min((group for rows in latest for group in rows["group"]), default=""))


def _is_test(key: Json) -> pl.Expr:
    return pl.all_horizontal(is_shown_as(part, value) for part, value in key.items())


def flakiest(visit: Visit, histories: list[BranchHistory]) -> list[Json]:
    """Gives the tests that flip most often. Platforms that are no longer run count last."""

    def rank(test: Json) -> tuple[float, int]:
        current = (p for p in test["platforms"] if not p["retired"])
        return sum(p["flips"] / max(p["runs"], _LEAST_RUNS) for p in current), test["flips"]

    tests = [test for trusted in histories for test in _across_platforms(visit, trusted)]
    first = sorted(tests, key=rank, reverse=True)[:_FLAKIEST]
    pairs = zip(first, quarantines_of(visit, first), strict=True)
    return [{**test, "quarantined": bool(own)} for test, own in pairs]


def _across_platforms(visit: Visit, trusted: BranchHistory) -> Iterator[Json]:
    """Gives each flaky test once. Its `platform` is the worst of its `platforms`."""
    totals = (
        _flaky(visit, trusted)
        .group_by(KEY, maintain_order=True)
        .agg(
            pl.col(_COUNTS).sum(),
            pl.col("platform").first(),
            platforms=pl.struct("platform", *_COUNTS),
        )
    )
    seen = _last_seen(visit, trusted) if totals.height else {}
    for row in totals.iter_rows(named=True):
        yield {
            "suite": trusted.suite,
            "branch": trusted.branch,
            "key": test_key(row),
            **{name: row[name] for name in (*KEY, *_COUNTS, "platform")},
            # A run may have arrived since the history was listed.
            "platforms": [
                {**each, "retired": False, **seen.get(each["platform"], {})}
                for each in row["platforms"]
            ],
        }


def _last_seen(visit: Visit, trusted: BranchHistory) -> dict[str, Json]:
    """Gives when each platform was last run, and whether it still is."""
    timeline, times = visit.timeline(trusted.suite, trusted.branch), defaultdict(list)
    for run in trusted.runs:
        for platform in run.tested:
            times[platform].append(run.created_at)
    return {platform: timeline.last_seen(own) for platform, own in times.items()}


def _flaky(visit: Visit, trusted: BranchHistory) -> pl.DataFrame:
    """Gives the tests that the gate knows as flaky, and those that keep flipping, worst first."""

    def read() -> pl.DataFrame:
        rows = trusted.history.failures(Window(TEST_RUNS)).rows
        ran = pl.col("status").is_in(["passed", *FAILING])
        # A retry goes from passing to failing and back, as a lone failure does.
        retry = 2 * (pl.col("flaky") & ~failing())
        flip = (failing() != failing().shift()).over(*IDENTITY, "line").fill_null(False) + retry
        runs = (~pl.col("status").is_in(ABSENT)).sum().over(IDENTITY)
        counted = rows.with_columns(runs=runs).filter(ran).with_columns(flip=flip)
        counts = counted.group_by(IDENTITY).agg(
            pl.col("runs").first(), failures=ever_failed().sum(), flips=pl.col("flip").sum()
        )
        return (
            counts.join(flaky_tests(rows).drop("runs"), IDENTITY, "left")
            .filter(pl.col("flakes").is_not_null() | (pl.col("flips") >= _LEAST_FLIPS))
            .with_columns(pl.col(_COUNTS).cast(pl.Int64).fill_null(0))
            .sort(-pl.col("flips"), *IDENTITY)
        )

    return visit.site.results.get(("flaky", trusted.version), read)


def _results(visit: Visit, trusted: BranchHistory, key: Json) -> list[Json]:
    """Gives the runs that covered a test, newest first. Its flakiness is counted over these."""
    past = trusted.history.results(_is_test(key), Window(TEST_RUNS))
    errors = masked_rows(trusted.history.messages(_is_test(key), past.runs).drop(KEY))
    reports = {(r.sha, r.subject.kind == "run" and r.subject.ref): r for r in visit.settled}
    shown: dict[int, Json] = {}
    for row in past.rows.join(errors, ["run", "platform"], "left").iter_rows(named=True):
        run, platform = past.runs[row["run"]], row["platform"]
        if row["run"] not in shown:
            report = reports.get((run.sha, str(run.run_id))) or reports.get((run.sha, False))
            subject = str(report.subject) if report and visit.sees_report(report) else None
            about = {**visit.run_json(trusted.source, run), "subject": subject}
            shown[row["run"]] = {**about, "results": {}, "unknown": []}
        own = shown[row["run"]]
        if row["status"] in ABSENT:
            manifest = visit.store.history.manifest(run)
            scope = Scope(platform, row["group"], row["file"])
            is_unknown = row["status"] == "unknown" or (
                manifest and is_hidden(scope, manifest.gaps)
            )
            own["results"][platform] = None
            own["unknown"] += [platform] if is_unknown else []
            continue
        own["results"][platform] = {
            **{name: row[name] for name in ("status", "flaky", "seconds", "job_url")},
            "message": _within_page(full_message(row["message"], row["text"]), errors.height or 1),
            "summary": shown_error(row["message"], row["text"]),
            "run_url": run.url,
        }
    return [shown[number] for number in sorted(shown, reverse=True)]


def _by_commit(runs: list[Json]) -> list[Json]:
    """Joins the runs of each commit's platforms. A commit that was run again has another row."""
    rows: list[Json] = []
    by_sha: dict[str, list[Json]] = {}
    for run in runs:
        found = {platform: result for platform, result in run["results"].items() if result}
        same = by_sha.setdefault(run["sha"], [])
        alike = (r for r in same if r["nightly"] == run["nightly"])
        row = next((r for r in alike if not any(map(r["results"].get, found))), None)
        if row is None:
            same.append(row := {**run, "results": {}, "unknown": []})
            rows.append(row)
        row["results"] = dict.fromkeys(run["results"]) | row["results"] | found
        row["unknown"] += run["unknown"]
    return rows


def test_rows(rows: pl.DataFrame, *extra: str) -> list[Json]:
    rows = masked_rows(rows)
    return [
        {
            **test,
            "key": test_key(row),
            "message": _within_page(test["message"], rows.height),
            "summary": shown_error(row["message"], row["text"]),
            **{name: row[name] for name in ("job_url", *extra)},
        }
        for test, row in zip(tests_json(rows), rows.iter_rows(named=True), strict=True)
    ]


def test_key(row: Mapping[str, Any]) -> Json:
    """Gives what finds the test's history."""
    return {part: row[part] for part in KEY}


def _within_page(message: str, rows: int) -> str:
    return both_ends(message, _MOST_CHARACTERS // rows, "the report's downloads")
