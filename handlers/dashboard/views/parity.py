"""Parity over a branch's history."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Row

from bot.store.backlogs import Line
from handlers.dashboard.query import Period
from handlers.dashboard.visit import Json, Visit


def parity_reports(visit: Visit, branch: str) -> dict[Line, list[Row[Any]]]:
    """Each platform's reports that have a figure for it, oldest first."""
    lines = defaultdict(list)
    for report in visit.settled:
        for suite, platforms in report.parity.items():
            if visit.belongs(suite, report.branch, branch) and visit.sees_report(report):
                for platform, counts in platforms.items():
                    if counts["disagree_percent"] is not None:
                        lines[Line(suite, report.branch, platform)].append(report)
    return dict(sorted(lines.items()))


def is_retired(visit: Visit, line: Line, reports: list[Row[Any]]) -> bool:
    timeline = visit.timeline(line.suite, line.branch)
    return timeline.has_stopped(timeline.places(report.created_at for report in reports))


def parity_lines(visit: Visit, branch: str, period: Period) -> list[Json]:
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
            retired = is_retired(visit, line, reports)
            last_run = {"retired": retired, "last_run_at": reports[-1].created_at}
            lines.append({"suite": suite, "platform": platform, **last_run, "points": points})
    return sorted(lines, key=lambda line: line["retired"])
