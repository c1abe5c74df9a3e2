"""The repositories, and how one of them is doing."""

import math
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from bot.store.repositories import Installed
from bot.store.trends import repositories_with_data
from handlers.dashboard.access import UnconfirmedError, Viewer
from handlers.dashboard.query import Query, paged_list, period_of
from handlers.dashboard.views.benchmarks import shifted
from handlers.dashboard.views.breakages import health
from handlers.dashboard.views.parity import parity_lines
from handlers.dashboard.views.report import listed
from handlers.dashboard.views.runners import FAULT_DAYS, worst_runners
from handlers.dashboard.views.tests import flakiest
from handlers.dashboard.visit import Json, Site, Visit

_RECENT_REPORTS, _SHIFTS = 6, 10
_ASKERS = 8


def repositories(site: Site, viewer: Viewer, now: datetime) -> tuple[list[Json], bool]:
    """Those that they may see, and whether GitHub answered for every one."""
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
    tracks = visit.tracks_on(branch)
    shifts = [shift for track in tracks for shift in shifted(visit, track, period)]
    shifts.sort(key=_latest_and_largest, reverse=True)
    return {
        "branch": branch,
        "branches": visit.branches,
        **period.json(),
        "breakages": health(visit, branch),
        "reports": _reports(visit, 10 * _RECENT_REPORTS)[:_RECENT_REPORTS],
        "parity": parity_lines(visit, branch, period),
        "shifts": shifts[:_SHIFTS],
        "shift_count": len(shifts),
        "flaky_tests": flakiest(visit, tracks),
        "runners": worst_runners(visit),
        "runner_days": FAULT_DAYS,
    }


def every_report(visit: Visit, query: Query) -> Json:
    rows = [
        {**report, "number": f"#{report['pull_request']}" if report["pull_request"] else ""}
        for report in _reports(visit, 1000)
    ]
    search = ("sha", "branch", "headline", "number")
    return paged_list(rows, query, search=search, filters=("state", "branch"))


def _reports(visit: Visit, most: int) -> list[Json]:
    reports = visit.trends.reports(most=most)
    return [listed(visit, report) for report in reports if visit.sees_report(report)]


def _latest_and_largest(shift: Json) -> tuple[datetime, float]:
    size = math.inf if shift["change"] is None else abs(shift["change"])
    return shift["after"]["created_at"], size
