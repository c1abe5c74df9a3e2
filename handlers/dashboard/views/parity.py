"""Parity over time. Each kind of run has a line of its own, since each runs other tests."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import Row

from bot.model.caching import cached_property
from bot.store.backlogs import Line
from handlers.dashboard.query import Period
from handlers.dashboard.visit import Json, Visit

# A suite, its branch, whether it is a nightly, and if so its workflow.
_Kind = tuple[str, str, bool, str]


@dataclass(frozen=True)
class Trend:
    """One platform's figures, in the reports on pushes or in those on one nightly."""

    line: Line
    nightly: bool
    workflow: str
    # Those in which the suite ran, oldest first. The platform may be absent from some.
    reports: Sequence[Row[Any]]

    @cached_property
    def points(self) -> list[Json]:
        counts = (r.parity.get(self.line.suite, {}).get(self.line.platform) for r in self.reports)
        return [
            {
                "subject": str(report.subject),
                "sha": report.sha,
                "created_at": report.created_at,
                **own,
            }
            for report, own in zip(self.reports, counts, strict=True)
            if own and own["disagree_percent"] is not None
        ]

    def json(self, visit: Visit) -> Json:
        """Its `latest` point is the last that lacked nothing, if it has such a one."""
        timeline = visit.timeline(self.line.suite, self.line.branch)
        latest = next((p for p in reversed(self.points) if not p["unknown"]), self.points[-1])
        return {
            "suite": self.line.suite,
            "platform": self.line.platform,
            "nightly": self.nightly,
            "workflow": self.workflow,
            **timeline.last_seen([point["created_at"] for point in self.points]),
            "latest": latest,
            "incomplete_after": sum(r.created_at > latest["created_at"] for r in self.reports),
        }


def trends(visit: Visit, branch: str, until: date | None = None) -> list[Trend]:
    found = [
        Trend(Line(suite, own_branch, platform), nightly, workflow, reports)
        for (suite, own_branch, nightly, workflow), reports in _kinds(visit, branch, until).items()
        for platform in {platform for r in reports for platform in r.parity.get(suite, ())}
    ]
    found = [trend for trend in found if trend.points]
    return sorted(found, key=lambda trend: (trend.line, trend.nightly, trend.workflow))


def _kinds(visit: Visit, branch: str, until: date | None) -> dict[_Kind, deque[Row[Any]]]:
    """Gives each suite's reports by kind of run. History has those that compared no platforms."""
    tested: defaultdict[str, set[str]] = defaultdict(set)
    for each in visit.histories_on(branch):
        for run in (run for run in each.runs if run.tested):
            tested[str(run.run_id) if run.standalone else run.sha].add(each.suite)
    kinds: defaultdict[_Kind, deque[Row[Any]]] = defaultdict(deque)
    workflows: defaultdict[str, str] = defaultdict(str)
    for report in reversed(visit.settled):
        nightly = report.subject.kind == "run"
        for suite in {*report.parity, *tested[report.subject.ref if nightly else report.sha]}:
            if report.workflow and not _has_a_workflow_for_each_platform(visit, suite):
                # An earlier release's nightlies name no workflow, and join the next that does.
                workflows[suite] = report.workflow
            is_wanted = report.created_at in Period(None, until)
            if (
                is_wanted
                and visit.belongs(suite, report.branch, branch)
                and visit.sees_report(report)
            ):
                workflow = workflows[suite] if nightly else ""
                kinds[suite, report.branch, nightly, workflow].appendleft(report)
    return kinds


def _has_a_workflow_for_each_platform(visit: Visit, name: str) -> bool:
    """Each one's report then holds the others' results too, so they are one kind of run."""
    suite = visit.config.suites.get(name)
    return suite is not None and len({p.workflow for p in suite.platforms.values()}) > 1


def parity_lines(visit: Visit, branch: str, period: Period) -> list[Json]:
    lines = [
        {**trend.json(visit), "points": points}
        for trend in trends(visit, branch, period.last)
        if (points := [point for point in trend.points if point["created_at"] in period])
    ]
    return sorted(lines, key=lambda line: line["retired"])


def references(visit: Visit) -> list[str]:
    """Gives the references that the config names, for a page that has no parity to show."""
    return sorted({suite.reference for suite in visit.config.suites.values() if suite.reference})
