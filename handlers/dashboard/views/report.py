"""A report's summary and its downloads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from flask import abort
from markupsafe import Markup
from sqlalchemy import Row

from bot.model.benchmarks import Change
from bot.model.masking import mask_name, masked_data, masked_json
from bot.model.report import Report, SuiteReport
from bot.model.tasks import SubjectKey
from bot.model.tests import KEY
from bot.render.document import Block, Details
from bot.render.exports.data import report_json
from bot.render.exports.parity_files import parity_files
from bot.render.report import report_blocks
from bot.render.writers.html import Links, html, report_page
from bot.render.writers.markdown import markdown
from bot.store.reports import SUPERSEDED, StoredReport
from handlers.dashboard.addresses import address
from handlers.dashboard.query import Query, whole_number
from handlers.dashboard.visit import Json, Visit
from handlers.raw_files import masked_zip

# The long tables have pages of their own. A folded one pushes nothing out of sight.
_ROWS, _FOLDED_ROWS, _MOST_ROWS = 50, 200, 20_000
_WHOLE = ("report.md", "report.json", "report.html")


def listed(visit: Visit, report: Row[Any] | StoredReport) -> Json:
    source = visit.source_of(report) or ""
    keys = ("branch", "run_id", "workflow", "state", "created_at", "updated_at", "headline")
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
        "slowest": [s.name for s in suites if s.times is not None],
        "benchmarks": [s.name for s in suites if any(comparisons(s))],
    }
    files = [*_WHOLE, *(f"{s.name}/{name}" for s in suites for name in parity_files(outline, s))]
    files += _raw_files(visit, stored)
    return {
        **listed(visit, stored),
        "gaps": len(outline.all_gaps),
        "tables": [name for name, present in {**has, "jobs": outline.jobs}.items() if present],
        "suites": has,
        "files": files,
    }


def comparisons(suite: SuiteReport) -> Iterator[tuple[str, Sequence[Change]]]:
    """Gives the suite's tables of benchmarks, by what each compares them against."""
    if changes := (*suite.benchmarks.changes, *suite.benchmarks.unexcused):
        yield "baseline", changes
    if suite.platform_benchmarks.changes:
        yield f"platform {suite.platform_benchmarks.reference}", suite.platform_benchmarks.changes
    yield from ((f"variant {name}", rows) for name, rows in suite.benchmarks.against.items())


def summary(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    """Gives the report as HTML. `table` and `rows` ask for more of one table that was cut."""
    stored, files = visit.opened(subject)
    table = whole_number(query, "table", 1) if query.get("table") else None
    rows = min(whole_number(query, "rows", _MOST_ROWS), _MOST_ROWS)

    def more(number: int, shown: int) -> str:
        if shown >= _MOST_ROWS:
            return address("download", file="report.md")
        return address("report", {"table": number, "rows": 20 * shown}) + f"#table-{number}"

    branch = next((each.branch for suite in files.outline.suites for each in suite.baselines), "")

    def history(key: Sequence[str]) -> str:
        return address("test", masked_data({**dict(zip(KEY, key, strict=True)), "branch": branch}))

    def body() -> str:
        links = Links(more, history, {table: rows} if table else {})
        return "\n".join(
            html([block], _FOLDED_ROWS if isinstance(block, Details) else _ROWS, links)
            for block in _blocks(_load(visit, stored))[1:]
        )

    key = ("summary", stored.folder, stored.headline, address("report"))
    return {
        "report": heading(visit, stored, files.outline),
        "parity": stored.parity,
        "html": Markup(body() if table else visit.site.results.get(key, body)),
    }


def download(visit: Visit, stored: StoredReport, file: str) -> Iterable[bytes]:
    if file not in heading(visit, stored, visit.files(stored).outline)["files"]:
        abort(404, "This report has no such file.")
    if artifact := _raw_files(visit, stored).get(file):
        pieces = visit.store.raw_files.read(stored.run_id or 0, artifact)
        return masked_zip(pieces, artifact, visit.site.limits)
    report = _load(visit, stored)
    if file == "report.json":
        data = {"version": 1, **report_json(report), "state": stored.state}
        return [
            masked_json(data | ({"waiting": []} if stored.state == SUPERSEDED else {})).encode()
        ]
    if file == "report.md":
        return [markdown(_blocks(report)).encode()]
    if file == "report.html":
        return [report_page(report, _blocks(report), "the dashboard's other downloads").encode()]
    suite_name, _, name = file.rpartition("/")
    suite = next(suite for suite in report.suites if suite.name == suite_name)
    return parity_files(report, suite)[name]()


def _raw_files(visit: Visit, stored: StoredReport) -> dict[str, str]:
    """Gives the names of an archived run's artifacts, by the file that each is offered as."""
    names = visit.store.raw_files.of_run(stored.run_id) if stored.archived and stored.run_id else {}
    return {f"artifacts/{mask_name(name).removesuffix('.zip')}.zip": name for name in names}


def _load(visit: Visit, stored: StoredReport) -> Report:
    """A report that has no digest had its verdict taken back after its files were written."""
    report = visit.store.reports.load(stored)
    return report if stored.digest else replace(report, withdrawn=stored.headline)


def _blocks(report: Report) -> list[Block]:
    return report_blocks(report, full=True, is_kept_up=False)
