"""Each platform's backlog, kept up with the reports so that a page need not read them all."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Row

from bot.compare.parity.backlog import advanced, rewound, trimmed
from bot.model.parity import STANDING, Backlog, Step
from bot.store.blobs import DAMAGED, Blobs, NewerFormatError, ReportFiles
from bot.store.database import Database
from bot.store.tables import backlogs


class Line(NamedTuple):
    suite: str
    branch: str
    platform: str

    def is_in(self, report: Row[Any]) -> bool:
        return report.branch == self.branch and self.platform in report.parity.get(self.suite, ())


@dataclass(frozen=True)
class Backlogs:
    db: Database
    blobs: Blobs
    repo_id: int

    def caught_up(self, line: Line, reports: Sequence[Row[Any]], seconds: float) -> Backlog | None:
        """Gives the backlog after `reports`, oldest first, or None if that takes longer."""
        deadline, own = time.monotonic() + seconds, list(filter(line.is_in, reports))
        folder, backlog = self._load(line)
        if backlog.steps and 0 not in backlog.steps:
            # What came before the oldest step that is left cannot be worked out again.
            oldest = _order(backlog.steps[min(backlog.steps)])
            own = [report for report in own if _order(report) > oldest]
        if not (news := _not_in(backlog, own)):
            return backlog
        changed, start = {str(report.subject) for report in news}, _order(news[0])
        stale = [n for n, s in backlog.steps.items() if _order(s) >= start or s.subject in changed]
        if stale:
            backlog = rewound(backlog, stale[0])
        waiting = _not_in(backlog, own)
        while waiting:
            backlog = self._advanced(backlog, line, waiting.pop(0))
            if time.monotonic() > deadline:
                break
        kept = (n for n, step in backlog.steps.items() if _order(step) >= _order(own[0]))
        # One step from before the oldest report stays, for what that report changed.
        backlog = trimmed(backlog, next(kept) - 1)
        self._replace(line, folder, backlog)
        return None if waiting else backlog

    def issues(self) -> set[str]:
        """Gives the addresses of the issues that standing skips name, on any platform."""
        rows = self.db.find(backlogs, repo_id=self.repo_id)
        every = (self._load(Line(row.suite, row.branch, row.platform))[1] for row in rows)
        return {url for each in every for url in each.spells.filter(STANDING)["issue"] if url}

    def _advanced(self, backlog: Backlog, line: Line, report: Row[Any]) -> Backlog:
        subject, times = str(report.subject), (report.created_at, report.updated_at)
        with suppress(*DAMAGED):
            files = ReportFiles(self.blobs, report.folder)
            suite = next(suite for suite in files.outline.suites if suite.name == line.suite)
            assert suite.parity
            side = next(s for s in suite.parity.platforms if s.platform == line.platform)
            platforms = (None, line.platform, suite.parity.reference)
            gaps = [gap for gap in (*suite.gaps, *suite.parity.gaps) if gap.platform in platforms]
            about = files.outline.subject
            step = Step(
                subject, report.folder, about.repo, report.sha, *times, workflow=about.workflow
            )
            return advanced(backlog, step, files.scan(side.rows), gaps)
        # A report whose files are lost says nothing of any test.
        repo = next((step.repo for step in reversed(backlog.steps.values())), "")
        standing = backlog.spells["closed"].null_count()
        step = Step(subject, report.folder, repo, report.sha, *times, False, standing)
        return Backlog({**backlog.steps, max(backlog.steps, default=-1) + 1: step}, backlog.spells)

    def _load(self, line: Line) -> tuple[str | None, Backlog]:
        """Another process may replace it between the row and its files."""
        tried = None
        while (row := self.db.one(backlogs, **self._key(line))) and row.folder != tried:
            with suppress(*DAMAGED, NewerFormatError):
                return row.folder, self.blobs.load(row.folder, Backlog)
            tried = row.folder
        return tried, Backlog()

    def _replace(self, line: Line, old: str | None, backlog: Backlog) -> None:
        """Of two writers one loses, and whatever only it had is taken in the next time."""
        folder = self.blobs.new_folder(self.repo_id, "backlogs")
        self.blobs.save(folder, backlog)
        updated_at = max(step.updated_at for step in backlog.steps.values())
        values: dict[str, Any] = {"folder": folder, "updated_at": updated_at}
        if old is None:
            self.db.add(backlogs, **self._key(line), **values)
        else:
            self.db.change(backlogs, values, **self._key(line), folder=old)

    def _key(self, line: Line) -> dict[str, Any]:
        return {"repo_id": self.repo_id, **line._asdict()}


def _not_in(backlog: Backlog, reports: Sequence[Row[Any]]) -> list[Row[Any]]:
    known = {step.folder for step in backlog.steps.values()}
    return [report for report in reports if report.folder not in known]


def _order(report: Row[Any] | Step) -> tuple[Any, ...]:
    return report.created_at, str(report.subject)
