"""The repositories, and how one of them is doing."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from sqlalchemy import Row

from bot.github.users import User
from bot.model.report import State
from bot.store.reports import SUPERSEDED
from bot.store.repositories import Installed
from bot.store.trends import repositories_with_data, repository_in
from handlers.dashboard.paging import Query, paged_list
from handlers.dashboard.views.benchmarks import shifted
from handlers.dashboard.views.report import listed
from handlers.dashboard.views.tests import FLAKIEST, flakiest
from handlers.dashboard.visit import Json, Site, Visit

_RECENT_REPORTS, _PARITY_POINTS, _SHIFTS, _RUNNERS = 6, 100, 10, 10
_FAULT_DAYS = 30
_ASKERS = 8


def repositories(site: Site, user: User | None, now: datetime) -> Json:
    def entry(home: Installed) -> Json | None:
        if not site.access.may_read(user, home):
            return None
        latest = _reports(Visit(site, user, home, now), _RECENT_REPORTS)
        return {**about(home), "latest": latest[0] if latest else None}

    # Each costs a question to GitHub, and an App may be installed on hundreds that have no CI.
    active = repositories_with_data(site.store.db)
    with ThreadPoolExecutor(_ASKERS) as pool:
        entries = pool.map(entry, [h for h in site.store.installed() if h.repo.id in active])
    return {"repositories": [each for each in entries if each]}


def about(home: Installed) -> Json:
    return {
        key: getattr(home.repo, key) for key in ("full_name", "default_branch", "private", "url")
    }


def overview(visit: Visit, query: Query) -> Json:
    default = visit.home.repo.default_branch
    branch = query.get("branch") or default
    tracks = visit.tracks_on(branch)
    shifts = [shift for track in tracks for shift in shifted(visit, track)]
    shifts.sort(key=lambda s: (s["after"]["created_at"], abs(s["change"])), reverse=True)
    flaky = [test for track in tracks for test in flakiest(visit, track)]
    own = (t.branch for t in visit.tracks if visit.belongs(t.suite, t.branch, t.branch))
    return {
        "branch": branch,
        "branches": sorted({default, *own}),
        "reports": _reports(visit, 10 * _RECENT_REPORTS)[:_RECENT_REPORTS],
        "parity": _parity(visit, branch),
        "shifts": shifts[:_SHIFTS],
        "shift_count": len(shifts),
        "flaky_tests": sorted(flaky, key=lambda test: -test["flakes"])[:FLAKIEST],
        "runners": _runners(visit),
        "runner_days": _FAULT_DAYS,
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
    return [listed(visit, report) for report in reports if visit.sees(visit.source_of(report))]


def _parity(visit: Visit, branch: str) -> list[Json]:
    settled = (
        report
        for report in visit.trends.reports(trusted_only=True)
        if report.state not in (State.WAITING, SUPERSEDED)
        and any(visit.belongs(suite, report.branch, branch) for suite in report.parity)
        and visit.sees(visit.source_of(report))
    )
    lines = defaultdict(list)
    for report in list(islice(settled, _PARITY_POINTS))[::-1]:
        where = {"subject": str(report.subject), "sha": report.sha, "created_at": report.created_at}
        for suite, platforms in report.parity.items():
            for platform, counts in platforms.items():
                if counts["disagree_percent"] is not None:
                    lines[suite, platform].append({**where, **counts})
    return [
        {"suite": suite, "platform": platform, "points": points}
        for (suite, platform), points in sorted(lines.items())
    ]


def _runners(visit: Visit) -> list[Json]:
    by_runner: defaultdict[str, list[Row[Any]]] = defaultdict(list)
    for fault in visit.trends.faults(visit.now - timedelta(days=_FAULT_DAYS)):
        if visit.sees(repository_in(fault.url)):
            by_runner[fault.runner].append(fault)
    return [
        {
            "runner": runner,
            "failures": len(faults),
            "categories": dict(Counter(f.category or "unknown" for f in faults).most_common()),
            "latest": {key: getattr(faults[0], key) for key in ("job", "url", "created_at")},
        }
        for runner, faults in sorted(by_runner.items(), key=lambda item: -len(item[1]))[:_RUNNERS]
    ]
