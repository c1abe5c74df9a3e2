"""A report's summary and its downloads."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from flask import abort
from sqlalchemy import Row

from bot.model.parity import PlatformParity
from bot.model.report import Report, SuiteReport
from bot.model.tasks import SubjectKey
from bot.render.document import Details
from bot.render.exports.data import report_json
from bot.render.exports.parity_files import parity_files
from bot.render.report import report_blocks
from bot.render.writers.html import html
from bot.render.writers.html_page import report_page
from bot.render.writers.markdown import markdown
from bot.store.reports import StoredReport
from handlers.dashboard.paging import Query
from handlers.dashboard.views.masking import masked
from handlers.dashboard.visit import Json, Visit

# The long tables have pages of their own. A folded one pushes nothing out of sight.
_ROWS, _FOLDED_ROWS = 50, 200
_WHOLE = ("report.md", "report.json", "report.html")


def listed(visit: Visit, report: Row[Any] | StoredReport) -> Json:
    source = visit.source_of(report) or ""
    keys = ("sha", "branch", "pull_request", "run_id", "state", "headline")
    number = report.pull_request
    return {
        "subject": str(report.subject),
        **{key: getattr(report, key) for key in (*keys, "created_at", "updated_at")},
        "repo": source,
        "commit_url": visit.github(source, "commit", report.sha),
        "pull_request_url": visit.github(source, "pull", number) if number else None,
    }


def heading(visit: Visit, stored: StoredReport, outline: Report) -> Json:
    """What every page of a report starts with."""
    suites = outline.suites
    has = {
        "tests": any(s.tests for s in suites),
        "parity": any(s.parity for s in suites),
        "benchmarks": any(
            s.benchmarks.changes
            or s.benchmarks.unexcused
            or s.benchmarks.against
            or s.platform_benchmarks.changes
            for s in suites
        ),
        "jobs": bool(outline.jobs),
    }
    files = [*_WHOLE, *(f"{s.name}/{name}" for s in suites for name in parity_files(outline, s))]
    return {
        **listed(visit, stored),
        "gaps": sum(len(suite.gaps) for suite in suites),
        "tables": [name for name, present in has.items() if present],
        "files": files,
    }


def summary(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored = visit.report(subject)

    def body() -> str:
        blocks = report_blocks(visit.store.reports.load(stored), full=True)
        return "\n".join(
            html([b], _FOLDED_ROWS if isinstance(b, Details) else _ROWS) for b in blocks[1:]
        )

    return {
        "report": heading(visit, stored, visit.files(stored).outline),
        "parity": stored.parity,
        "html": visit.site.results.get(("summary", stored.folder), body),
    }


def download(visit: Visit, subject: SubjectKey, file: str) -> Iterable[bytes]:
    stored = visit.report(subject)
    if file not in heading(visit, stored, visit.files(stored).outline)["files"]:
        abort(404, "This report has no such file.")
    report = visit.store.reports.load(stored)
    if file == "report.json":
        report = replace(report, suites=tuple(map(_with_masked_changes, report.suites)))
        return [json.dumps({"version": 1, **report_json(report)}).encode()]
    if file in _WHOLE:
        blocks = report_blocks(report, full=True)
        return [(markdown(blocks) if file == "report.md" else report_page(report, blocks)).encode()]
    suite_name, _, name = file.rpartition("/")
    suite = next(suite for suite in report.suites if suite.name == suite_name)
    # Only a status CSV holds whole messages. Masking them is slow, so just its platform's are.
    for side in suite.parity.platforms if suite.parity and name.startswith("all_tests_") else ():
        if name in parity_files(report, _with_only(suite, side)):
            suite = _with_only(suite, replace(side, rows=masked(side.rows)))
            break
    return parity_files(report, suite)[name]()


def _with_only(suite: SuiteReport, side: PlatformParity) -> SuiteReport:
    return replace(suite, parity=suite.parity and replace(suite.parity, platforms=(side,)))


def _with_masked_changes(suite: SuiteReport) -> SuiteReport:
    if suite.tests is None:
        return suite
    return replace(suite, tests=replace(suite.tests, changes=masked(suite.tests.changes)))
