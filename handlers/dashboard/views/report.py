"""A report's summary and its downloads."""

from collections.abc import Iterable
from typing import Any

from flask import abort
from markupsafe import Markup
from sqlalchemy import Row

from bot.model.masking import masked_json
from bot.model.report import Report
from bot.model.tasks import SubjectKey
from bot.render.document import Details
from bot.render.exports.data import report_json
from bot.render.exports.parity_files import parity_files
from bot.render.report import report_blocks
from bot.render.writers.html import Unfolding, html, report_page
from bot.render.writers.markdown import markdown
from bot.store.reports import StoredReport
from handlers.dashboard.addresses import address
from handlers.dashboard.query import Query, whole_number
from handlers.dashboard.visit import Json, Visit

# The long tables have pages of their own. A folded one pushes nothing out of sight.
_ROWS, _FOLDED_ROWS, _MOST_ROWS = 50, 200, 20_000
_WHOLE = ("report.md", "report.json", "report.html")


def listed(visit: Visit, report: Row[Any] | StoredReport) -> Json:
    source = visit.source_of(report) or ""
    keys = ("branch", "run_id", "state", "created_at", "updated_at", "headline")
    return {
        "subject": str(report.subject),
        **{key: getattr(report, key) for key in keys},
        "repo": source,
        **visit.commit_json(source, report.sha, report.pull_request),
    }


def heading(visit: Visit, stored: StoredReport, outline: Report) -> Json:
    """Gives what every page of a report starts with."""
    suites = outline.suites
    has = {
        "tests": [s.name for s in suites if s.tests],
        "parity": [s.name for s in suites if s.parity],
        "benchmarks": [
            s.name
            for s in suites
            if s.benchmarks.changes
            or s.benchmarks.unexcused
            or s.benchmarks.against
            or s.platform_benchmarks.changes
        ],
    }
    files = [*_WHOLE, *(f"{s.name}/{name}" for s in suites for name in parity_files(outline, s))]
    return {
        **listed(visit, stored),
        "gaps": len(outline.all_gaps),
        "tables": [name for name, present in {**has, "jobs": outline.jobs}.items() if present],
        "suites": has,
        "files": files,
    }


def summary(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    """Gives the report as HTML. `table` and `rows` ask for more of one table that was cut."""
    stored = visit.report(subject)
    table = whole_number(query, "table", 1) if query.get("table") else None
    rows = min(whole_number(query, "rows", _MOST_ROWS), _MOST_ROWS)

    def more(number: int, shown: int) -> str:
        if shown >= _MOST_ROWS:
            return address("download", file="report.md")
        return address("report", {"table": number, "rows": 20 * shown}) + f"#table-{number}"

    def body() -> str:
        blocks = report_blocks(visit.store.reports.load(stored), full=True)
        unfolding = Unfolding(more, {table: rows} if table else {})
        return "\n".join(
            html([block], _FOLDED_ROWS if isinstance(block, Details) else _ROWS, unfolding)
            for block in blocks[1:]
        )

    key = ("summary", stored.folder, address("report"))
    return {
        "report": heading(visit, stored, visit.files(stored).outline),
        "parity": stored.parity,
        "html": Markup(body() if table else visit.site.results.get(key, body)),
    }


def download(visit: Visit, subject: SubjectKey, file: str) -> Iterable[bytes]:
    stored = visit.report(subject)
    if file not in heading(visit, stored, visit.files(stored).outline)["files"]:
        abort(404, "This report has no such file.")
    report = visit.store.reports.load(stored)
    if file == "report.json":
        return [masked_json({"version": 1, **report_json(report)}).encode()]
    if file in _WHOLE:
        blocks = report_blocks(report, full=True)
        return [(markdown(blocks) if file == "report.md" else report_page(report, blocks)).encode()]
    suite_name, _, name = file.rpartition("/")
    suite = next(suite for suite in report.suites if suite.name == suite_name)
    return parity_files(report, suite)[name]()
