"""Tests: their history on a branch, their rows in a table, quarantines and owners."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from flask import abort

from bot.compare.flakes import flaky_tests
from bot.github.repository import RepoApi
from bot.model.codeowners import CODEOWNERS_PATHS, CodeOwners
from bot.model.findings import Quarantine
from bot.model.history import TEST_RUNS, Window
from bot.model.masked_data import is_shown_as, masked_rows
from bot.model.tests import ABSENT, KEY
from bot.render.exports.data import tests_json
from bot.render.sections.test_cells import full_message
from bot.render.writers.plain import both_ends
from bot.triage.failures import shown_error
from handlers.dashboard.access import UnconfirmedError
from handlers.dashboard.query import Query, paged_list
from handlers.dashboard.visit import BranchHistory, Json, Visit

_FLAKIEST = 10
_COUNTS = ("runs", "retried", "failed_once", "flakes")
# Of all the messages on one page.
_MOST_CHARACTERS = 10_000_000


def test(visit: Visit, query: Query) -> Json:
    key = {part: query.get(part, "") for part in KEY}
    if not key["name"] or not query.get("suite"):
        abort(400, "A test is named by suite, group, file, class and name.")
    nothing: Json = {"branch": "", "platforms": [], "runs": [], "commits": []}
    nothing |= {"flaky": {}, "currency": {}}
    named = {"suite": query["suite"], **key, **nothing}
    if (trusted := visit.history_of(query["suite"], query.get("branch", ""))) is None:
        return named
    wanted = pl.all_horizontal(is_shown_as(part, value) for part, value in key.items())
    runs = _results(visit, trusted, wanted)
    if not runs:
        return {**named, "branch": trusted.branch}
    platforms = sorted({platform for run in runs for platform in run["results"]})
    flaky = _flaky(visit, trusted).filter(wanted).select("platform", *_COUNTS)
    return {
        **named,
        "branch": trusted.branch,
        "platforms": platforms,
        "runs": [{**run, "results": dict.fromkeys(platforms) | run["results"]} for run in runs],
        "commits": _by_commit(runs),
        "currency": _last_seen(visit, trusted),
        "flaky": flaky.rows_by_key("platform", named=True, unique=True),
    }


def flakiest(visit: Visit, histories: list[BranchHistory]) -> list[Json]:
    """Gives the tests with the most flakes. Platforms that are no longer run count last."""

    def rank(test: Json) -> tuple[int, int]:
        return sum(p["flakes"] for p in test["platforms"] if not p["retired"]), test["flakes"]

    tests = [test for trusted in histories for test in _across_platforms(visit, trusted)]
    return sorted(tests, key=rank, reverse=True)[:_FLAKIEST]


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
    def read() -> pl.DataFrame:
        return flaky_tests(trusted.history.failures(Window(TEST_RUNS)).rows)

    return visit.site.results.get(("flaky", trusted.version), read)


def _results(visit: Visit, trusted: BranchHistory, wanted: pl.Expr) -> list[Json]:
    """Gives the runs that covered a test, newest first. Its flakiness is counted over these."""
    past = trusted.history.results(wanted, Window(TEST_RUNS))
    errors = masked_rows(trusted.history.messages(wanted, past.runs).drop(KEY))
    reports = {(r.sha, r.subject.kind == "run" and r.subject.ref): r for r in visit.settled}
    shown: dict[int, Json] = {}
    for row in past.rows.join(errors, ["run", "platform"], "left").iter_rows(named=True):
        run = past.runs[row["run"]]
        if row["run"] not in shown:
            report = reports.get((run.sha, str(run.run_id))) or reports.get((run.sha, False))
            subject = str(report.subject) if report and visit.sees_report(report) else None
            shown[row["run"]] = {
                **visit.run_json(trusted.source, run),
                "subject": subject,
                "results": {},
            }
        result = {
            **{name: row[name] for name in ("status", "flaky", "seconds", "job_url")},
            "message": _within_page(full_message(row["message"], row["text"]), errors.height or 1),
            "summary": shown_error(row["message"], row["text"]),
            "run_url": run.url,
        }
        shown[row["run"]]["results"][row["platform"]] = None if row["status"] in ABSENT else result
    return [shown[number] for number in sorted(shown, reverse=True)]


def _by_commit(runs: list[Json]) -> list[Json]:
    """Joins the runs of each commit's platforms. A commit that was run again has another row."""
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


def every_quarantine(visit: Visit, query: Query) -> Json:
    repo, active = visit.home.repo, visit.store.quarantines.active(visit.now)
    latest = next((r.sha for r in reversed(visit.settled) if r.branch == repo.default_branch), "")
    owners = code_owners(visit, repo.full_name, repo.default_branch, latest) if active else None
    rows = [_quarantine(visit, each, owners) for each in active]
    search = ("file", "class", "owner", "reason", "name")
    page = paged_list(rows, query, search=search, filters=("owner", "who"))
    return {"owners_known": owners is not None or not active, **page}


def _quarantine(visit: Visit, quarantine: Quarantine, owners: CodeOwners | None) -> Json:
    own = owners.of(quarantine.path) if owners and quarantine.path else ()
    number = quarantine.pull_request
    return {
        "file": quarantine.file,
        "class": quarantine.class_name,
        **{key: getattr(quarantine, key) for key in ("name", "who", "reason", "since", "until")},
        "owners": own,
        "owner": " ".join(own),
        "pull_request": number,
        "pull_request_url": number and visit.github(visit.home.repo.full_name, "pull", number),
    }


def code_owners(visit: Visit, source: str, branch: str, latest_sha: str) -> CodeOwners | None:
    """Gives the owners as the branch has them now, or None while GitHub cannot say."""
    app, home = visit.site.access.app, visit.home

    def fetch() -> CodeOwners:
        ids = visit.store.watched.holders(source, visit.now)
        if ids:
            installation = app.installation_of(source) or home.installation_id
            code = RepoApi(app.installation(installation), source, ids[-1]).code
        else:
            api = app.installation(home.installation_id)
            code = RepoApi(api, home.repo.full_name, home.repo.id).code
        files = (code.file(path, branch) for path in CODEOWNERS_PATHS)
        return CodeOwners(next((data for data in files if data is not None), b""))

    key = ("owners", home.repo.id, source, branch, latest_sha)
    try:
        return visit.site.results.get(key, lambda: visit.viewer.ask(fetch))
    except UnconfirmedError:
        return None
