"""The repositories, and how one of them is doing, with the lists of its reports."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from bot.store.reports import repositories_with_data
from bot.store.repositories import Installed
from handlers.dashboard.access import UnconfirmedError, Viewer
from handlers.dashboard.query import Query, paged_list, period_of, whole_number
from handlers.dashboard.views.benchmarks import notable_shifts
from handlers.dashboard.views.breakages import health
from handlers.dashboard.views.parity import parity_lines, references
from handlers.dashboard.views.report import listed
from handlers.dashboard.views.runners import worst_runners
from handlers.dashboard.views.tests import flakiest
from handlers.dashboard.visit import Json, Site, Visit

_RECENT_REPORTS = 6
_ASKERS = 8


def repositories(site: Site, viewer: Viewer, now: datetime) -> tuple[list[Json], bool]:
    """Gives those that they may see, and whether GitHub answered for every one."""
    unconfirmed = []

    def entry(home: Installed) -> Json | None:
        try:
            if not viewer.readable(home):
                return None
            latest = _reports(Visit(site, viewer, home, now), _RECENT_REPORTS)
        except UnconfirmedError:
            unconfirmed.append(home)
            return None
        return {**about(home), "latest": latest[0] if latest else None}

    # Each costs a question to GitHub, and an App may be installed on hundreds that have no CI.
    active = repositories_with_data(site.store.db)
    with ThreadPoolExecutor(_ASKERS) as pool:
        entries = pool.map(entry, [h for h in site.store.installed() if h.repo.id in active])
    return [each for each in entries if each], not unconfirmed


def about(home: Installed) -> Json:
    return {
        key: getattr(home.repo, key) for key in ("full_name", "default_branch", "private", "url")
    }


def overview(visit: Visit, query: Query) -> Json:
    branch, period = visit.branch(query), period_of(query, visit.now)
    return {
        "branch": branch,
        "branches": visit.branches,
        **period.json(),
        "breakages": health(visit, branch),
        "reports": _reports(visit, 10 * _RECENT_REPORTS)[:_RECENT_REPORTS],
        "parity": parity_lines(visit, branch, period),
        "references": references(visit),
        **notable_shifts(visit, branch, period),
        "flaky_tests": flakiest(visit, visit.histories_on(branch)),
        **worst_runners(visit),
    }


def every_report(visit: Visit, query: Query) -> Json:
    pull = whole_number(query, "pull_request", 1) if query.get("pull_request") else None
    rows = [
        {**report, "number": f"#{report['pull_request']}" if report["pull_request"] else ""}
        for report in _reports(visit, 1000, pull)
    ]
    search = ("sha", "branch", "workflow", "headline", "number")
    page = paged_list(rows, query, search=search, filters=("state", "branch"))
    return {"pull_request": pull, **page}


def _reports(visit: Visit, most: int, pull: int | None = None) -> list[Json]:
    reports = visit.trends.reports(most, pull)
    return [listed(visit, report) for report in reports if visit.sees_report(report)]


def archive(visit: Visit, query: Query) -> Json:
    period = period_of(query, visit.now)
    rows = [
        {**listed(visit, report), "date": f"{report.created_at:%Y-%m-%d}", "suite": suite}
        for report in visit.trends.archived()
        for suite in report.archived
        if report.created_at in period and visit.sees_report(report)
    ]
    search, filters = ("date", "sha", "headline"), ("suite", "state", "branch", "workflow")
    return {**period.json(), **paged_list(rows, query, search=search, filters=filters)}
