"""Parity over time. Each kind of run has a line of its own, since each runs other tests."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row

from bot.store.backlogs import Line
from handlers.dashboard.query import Period
from handlers.dashboard.visit import Json, Visit


@dataclass(frozen=True)
class Trend:
    """One platform's figures, in the reports on pushes or in those on one nightly."""

    line: Line
    nightly: bool
    workflow: str
    # Oldest first.
    reports: list[Row[Any]]
    # The later ones of this kind, in which the suite ran and the platform has no figure.
    lacking: list[Row[Any]]

    def counts(self, report: Row[Any]) -> Json:
        return dict(report.parity[self.line.suite][self.line.platform])

    def json(self, visit: Visit) -> Json:
        timeline = visit.timeline(self.line.suite, self.line.branch)
        return {
            **{key: getattr(self.line, key) for key in ("suite", "platform")},
            "nightly": self.nightly,
            "workflow": self.workflow,
            **timeline.last_seen([report.created_at for report in self.reports]),
            "absent_from": len(self.lacking),
        }


def trends(visit: Visit, branch: str, until: Period) -> list[Trend]:
    """Gives them as they were at the period's end."""
    tested = {
        (each.suite, run.standalone, str(run.run_id) if run.standalone else run.sha)
        for each in visit.histories_on(branch)
        for run in each.runs
        if run.tested
    }
    suites = {suite for suite, _, _ in tested}
    alike: defaultdict[tuple[str, str, bool, str], list[Row[Any]]] = defaultdict(list)
    workflows: dict[str, str] = {}
    for report in reversed(visit.settled):
        nightly = report.subject.kind == "run"
        ref = report.subject.ref if nightly else report.sha
        for suite in {*report.parity, *(s for s in suites if (s, nightly, ref) in tested)}:
            if nightly and not _has_a_workflow_for_each_platform(visit, suite):
                # A report that an earlier release stored may not name its workflow.
                workflows[suite] = report.workflow or workflows.get(suite, "")
            is_wanted = report.created_at in Period(None, until.last)
            if is_wanted and visit.belongs(suite, report.branch, branch):
                kind = (nightly, workflows.get(suite, "") if nightly else "")
                alike[suite, report.branch, *kind] += [report] if visit.sees_report(report) else []

    found = []
    for (suite, source_branch, nightly, workflow), reports in alike.items():
        having: dict[str, list[Row[Any]]] = {}
        lacking: dict[str, list[Row[Any]]] = {}
        for number, report in enumerate(reports):
            for platform, counts in report.parity.get(suite, {}).items():
                if counts["disagree_percent"] is not None:
                    if platform not in having:
                        lacking[platform] = reports[:number]
                    having.setdefault(platform, []).append(report)
        found += [
            Trend(Line(suite, source_branch, name), nightly, workflow, own[::-1], lacking[name])
            for name, own in having.items()
        ]
    return sorted(found, key=lambda trend: (trend.line, trend.nightly, trend.workflow))


def _has_a_workflow_for_each_platform(visit: Visit, name: str) -> bool:
    """Each one's report then holds the others' results too, so they are one kind of run."""
    suite = visit.config.suites.get(name)
    return suite is not None and len({p.workflow for p in suite.platforms.values()}) > 1


def parity_lines(visit: Visit, branch: str, period: Period) -> list[Json]:
    lines = []
    for trend in trends(visit, branch, period):
        points = [
            {"subject": str(r.subject), "sha": r.sha, "created_at": r.created_at, **trend.counts(r)}
            for r in trend.reports
            if r.created_at in period
        ]
        if points:
            complete = next((point for point in reversed(points) if not point["unknown"]), None)
            lines.append({**trend.json(visit), "last_complete": complete, "points": points})
    return sorted(lines, key=lambda line: line["retired"])


def references(visit: Visit) -> list[str]:
    """Gives the references that the config names, for a page that has no parity to show."""
    return sorted({suite.reference for suite in visit.config.suites.values() if suite.reference})
