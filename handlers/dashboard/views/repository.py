"""The repositories, and how one of them is doing: its reports, breakages and parity."""

import math
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import Row

from bot.model.breakages import Breakage, Merged
from bot.render.exports.data import breakage_json, version_json
from bot.render.sections import breakages as words
from bot.store.backlogs import Line
from bot.store.reports import repositories_with_data
from bot.store.repositories import Installed
from handlers.dashboard.access import UnconfirmedError, Viewer
from handlers.dashboard.query import Period, Query, paged_list, period_of
from handlers.dashboard.views.benchmarks import shifted
from handlers.dashboard.views.report import listed
from handlers.dashboard.views.runners import FAULT_DAYS, worst_runners
from handlers.dashboard.views.tests import flakiest
from handlers.dashboard.visit import Json, Site, Visit

_RECENT_REPORTS, _SHIFTS = 6, 10
_ASKERS = 8
_CLOSED_LATELY = timedelta(days=30)
_OPEN_BREAKAGES, _CLOSED_BREAKAGES, _SUSPECTS = 10, 3, 30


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
    histories = visit.histories_on(branch)
    shifts = [shift for trusted in histories for shift in shifted(visit, trusted, period)]
    shifts.sort(key=_latest_and_largest, reverse=True)
    return {
        "branch": branch,
        "branches": visit.branches,
        **period.json(),
        "breakages": _health(visit, branch),
        "reports": _reports(visit, 10 * _RECENT_REPORTS)[:_RECENT_REPORTS],
        "parity": _parity_lines(visit, branch, period),
        "shifts": shifts[:_SHIFTS],
        "shift_count": len(shifts),
        "flaky_tests": flakiest(visit, histories),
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


def archive(visit: Visit, query: Query) -> Json:
    rows = [
        {**listed(visit, report), "date": f"{report.created_at:%Y-%m-%d}", "suite": suite}
        for report in visit.trends.archived()
        for suite in report.archived
        if visit.sees_report(report)
    ]
    return paged_list(rows, query, search=("date", "sha", "headline"), filters=("suite", "state"))


def every_breakage(visit: Visit, query: Query) -> Json:
    branch = visit.branch(query)
    standing, closed = _breakages(visit, branch)
    return {
        "branch": branch,
        "branches": visit.branches,
        "open": [_breakage(visit, each) for each in standing],
        "closed": [_breakage(visit, each) for each in closed],
    }


def _health(visit: Visit, branch: str) -> Json:
    standing, closed = _breakages(visit, branch)
    return {
        "open": [_breakage(visit, each) for each in standing[:_OPEN_BREAKAGES]],
        "open_count": len(standing),
        "closed": [_breakage(visit, each) for each in closed[:_CLOSED_BREAKAGES]],
        "closed_count": len(closed),
    }


def _breakages(visit: Visit, branch: str) -> tuple[list[Breakage], list[Breakage]]:
    """Gives the open ones, with the confirmed first, and the closed ones. Both newest first."""
    listed = [
        each
        for each in reversed(visit.store.breakages.listed(visit.now - _CLOSED_LATELY))
        if visit.belongs(each.suite, each.branch, branch)
        if visit.sees(each.repo, (each.last_good or each.first_bad).created_at)
    ]
    standing = sorted((each for each in listed if not each.ending), key=lambda b: not b.confirmed)
    closed = {each.id: each.ending.run.created_at for each in listed if each.ending}
    ended = (each for each in listed if each.ending)
    return standing, sorted(ended, key=lambda each: closed[each.id], reverse=True)


def _breakage(visit: Visit, breakage: Breakage) -> Json:
    def commit(merged: Merged) -> Json:
        own = visit.commit_json(breakage.repo, merged.sha, merged.pull_request)
        return {**own, "author": merged.author or None}

    run = partial(visit.run_json, breakage.repo)
    ending, bisection = breakage.ending, breakage.bisection
    lasted = (ending.run.created_at if ending else visit.now) - breakage.first_bad.created_at
    return {
        **breakage_json(breakage),
        "age_seconds": max(round(lasted.total_seconds()), 0),
        "last_good": breakage.last_good and run(breakage.last_good),
        "first_bad": run(breakage.first_bad),
        "culprit": commit(breakage.culprit) if breakage.culprit else None,
        "suspects": [commit(each) for each in breakage.suspects[:_SUSPECTS]],
        "suspect_count": len(breakage.suspects),
        "versions": [version_json(each) for each in breakage.versions],
        "bisection": bisection and {"state": bisection.state, "runs": bisection.runs},
        "note": words.note(breakage),
        "closed": ending and {"how": ending.how, **run(ending.run)},
    }


def parity_reports(visit: Visit, branch: str) -> dict[Line, list[Row[Any]]]:
    """Gives each platform's reports that have a figure for it, oldest first."""
    lines = defaultdict(list)
    for report in visit.settled:
        for suite, platforms in report.parity.items():
            if visit.belongs(suite, report.branch, branch) and visit.sees_report(report):
                for platform, counts in platforms.items():
                    if counts["disagree_percent"] is not None:
                        lines[Line(suite, report.branch, platform)].append(report)
    return dict(sorted(lines.items()))


def _parity_lines(visit: Visit, branch: str, period: Period) -> list[Json]:
    lines = []
    for line, reports in parity_reports(visit, branch).items():
        suite, _, platform = line
        points = [
            {"subject": str(r.subject), "sha": r.sha, "created_at": r.created_at}
            | r.parity[suite][platform]
            for r in reports
            if r.created_at in period
        ]
        if points:
            seen = visit.timeline(suite, line.branch).last_seen([r.created_at for r in reports])
            lines.append({"suite": suite, "platform": platform, **seen, "points": points})
    return sorted(lines, key=lambda line: line["retired"])
