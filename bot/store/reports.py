"""The latest report on each subject, and the lists that the dashboard makes of them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Row, select

from bot.model.findings import State
from bot.model.report import Report
from bot.model.tasks import SubjectKey
from bot.store.backlogs import Backlogs, Line
from bot.store.blobs import DAMAGED, Blobs, NewerFormatError
from bot.store.database import Database
from bot.store.tables import diagnoses, pull_heads, reports, runs, tracking_issues

SUPERSEDED = "superseded"
_UNFINISHED = (State.WAITING.value, SUPERSEDED)
# The report's checks wait for this. A backlog that is further behind goes on the next time.
_BACKLOG_SECONDS = 2


@dataclass(frozen=True)
class Rendering:
    """How a report reads, so that the comment can be written without loading it."""

    headline: str
    comment: str
    wants_comment: bool
    # Changes whenever anything that people can see of the report does.
    digest: str


@dataclass(frozen=True)
class StoredReport:
    subject: SubjectKey
    sha: str
    branch: str
    pull_request: int | None
    run_id: int | None
    workflow: str
    trusted: bool
    state: str
    headline: str
    comment: str
    wants_comment: bool
    concerns: dict[str, list[str]]
    concerns_since: datetime
    parity: dict[str, dict[str, dict[str, Any]]]
    digest: str
    folder: str
    created_at: datetime
    updated_at: datetime
    archived: list[str] | None


def stored_report(row: Row[Any]) -> StoredReport:
    return StoredReport(**{field.name: getattr(row, field.name) for field in fields(StoredReport)})


@dataclass(frozen=True)
class Reports:
    db: Database
    blobs: Blobs
    repo_id: int

    def find(self, subject: SubjectKey) -> StoredReport | None:
        row = self.db.one(reports, repo_id=self.repo_id, subject=subject)
        return stored_report(row) if row else None

    def load(self, stored: StoredReport) -> Report:
        return self.blobs.load(stored.folder, Report)

    def load_if_whole(self, subject: SubjectKey) -> Report | None:
        stored = self.find(subject)
        try:
            return self.load(stored) if stored else None
        except (*DAMAGED, NewerFormatError):
            return None

    def record(
        self,
        subject: SubjectKey,
        report: Report,
        rendering: Rendering,
        *,
        trusted: bool,
        created_at: datetime,
        now: datetime,
        archiving: Collection[str] = (),
    ) -> None:
        """Stores the report if it changed. `archiving` names the suites that keep an archive."""
        old = self.find(subject)
        concerns = report.concerns
        before = (old.archived or []) if old else []
        wanted = {*before, *(archiving if _may_be_archived(subject, trusted) else ())}
        archived = sorted(wanted.intersection(concerns)) or before
        if old:
            is_same = (old.digest, old.concerns, before) == (rendering.digest, concerns, archived)
            # A report made after a suite was renamed or removed must not empty its archive.
            loses_a_suite = old.state not in _UNFINISHED and any(
                suite in old.concerns and suite not in concerns for suite in before
            )
            if (is_same or loses_a_suite) and self.blobs.is_whole(old.folder):
                return
        folder = self.blobs.new_folder(self.repo_id, "reports")
        self.blobs.save(folder, report)
        self.db.put(
            reports,
            repo_id=self.repo_id,
            subject=subject,
            sha=report.subject.sha,
            branch=report.subject.branch,
            pull_request=report.subject.pull_request,
            run_id=report.subject.run_id,
            workflow=report.subject.workflow,
            trusted=trusted,
            state=report.state.value,
            concerns=concerns,
            concerns_since=old.concerns_since if old and old.concerns == concerns else now,
            parity=_parity_counts(report),
            folder=folder,
            created_at=created_at,
            updated_at=now,
            archived=archived or None,
            **vars(rendering),
        )
        if trusted and not report.subject.pull_request:
            self._keep_up_backlogs(report, folder)

    def archive(self, suites: set[str]) -> None:
        """Adds the stored reports of these suites to the archive."""
        c = reports.c
        query = select(c.subject, c.trusted, c.concerns, c.archived).filter_by(repo_id=self.repo_id)
        for row in self.db.rows(query.where(c.pull_request.is_(None))) if suites else ():
            before = row.archived or []
            archived = sorted(suites.intersection(row.concerns).union(before))
            if archived != before and _may_be_archived(row.subject, row.trusted):
                this = {"repo_id": self.repo_id, "subject": row.subject}
                self.db.change(reports, {"archived": archived}, **this)

    def settled(self) -> Sequence[Row[Any]]:
        """Gives the finished reports on trusted runs, oldest first. They make the trends."""
        c = reports.c
        times = c.created_at, c.updated_at
        query = select(c.subject, c.sha, c.branch, c.workflow, c.parity, c.folder, *times).where(
            c.repo_id == self.repo_id,
            c.trusted,
            c.pull_request.is_(None),
            c.state.not_in(_UNFINISHED),
        )
        # Not by the database, whose order of texts depends on its locale.
        return sorted(self.db.rows(query), key=lambda row: (row.created_at, str(row.subject)))

    def mark(self, subject: SubjectKey, state: str, headline: str, **more: datetime) -> None:
        """Takes the verdict back. With no digest, the next report is stored even if it is equal."""
        values = {"state": state, "headline": headline, "digest": "", **more}
        self.db.change(reports, values, repo_id=self.repo_id, subject=subject)

    def tracked(self, suite: str) -> str | None:
        row = self.db.one(tracking_issues, repo_id=self.repo_id, suite=suite)
        return row.body if row else None

    def track(self, suite: str, body: str, created_at: datetime) -> None:
        """Keeps the body of the suite's issue, unless that shows something newer."""
        values = {"body": body, "created_at": created_at}
        statement = self.db.insert(tracking_issues).values(
            repo_id=self.repo_id, suite=suite, **values
        )
        self.db.execute(
            statement.on_conflict_do_update(
                index_elements=["repo_id", "suite"],
                set_=values,
                where=tracking_issues.c.created_at <= created_at,
            )
        )

    def _keep_up_backlogs(self, report: Report, folder: str) -> None:
        """Takes in a platform's newest report. Late ones wait for the next, and share its work."""
        lines = [
            Line(suite.name, report.subject.branch, side.platform)
            for suite in report.suites
            if suite.parity and not suite.parity.alone
            for side in suite.parity.platforms
        ]
        backlogs = Backlogs(self.db, self.blobs, self.repo_id)
        settled = self.settled() if lines else ()
        for line in lines:
            newest = next(filter(line.is_in, reversed(settled)), None)
            if newest and newest.folder == folder:
                backlogs.caught_up(line, settled, _BACKLOG_SECONDS)


def _may_be_archived(subject: SubjectKey, trusted: bool) -> bool:
    """Tells whether it is a nightly or manual run's report, or one on a watched commit."""
    return subject.kind == "run" or (trusted and subject.kind == "foreign")


def _parity_counts(report: Report) -> dict[str, dict[str, dict[str, Any]]]:
    counted = ("disagree", "reference_total", "disagree_percent", "failures", "unknown")
    return {
        suite.name: {
            side.platform: {name: getattr(side.overall, name) for name in counted}
            for side in suite.parity.platforms
        }
        for suite in report.suites
        if suite.parity
    }


_RUN_URL = re.compile(r"/([^/]+/[^/]+)/(?:actions/)?runs/\d")
_MOST_REPORTS, _MOST_FAULTS = 1000, 20_000


def repository_in(url: str) -> str | None:
    """Whose run or job this is. A suite may watch another repository's."""
    return found[1] if (found := _RUN_URL.search(url)) else None


def repositories_with_data(db: Database) -> set[int]:
    return {
        row[0]
        for row in db.rows(
            select(reports.c.repo_id).union(select(runs.c.repo_id).where(runs.c.folder != ""))
        )
    }


@dataclass(frozen=True)
class Trends:
    db: Database
    repo_id: int

    def reports(self, most: int = _MOST_REPORTS, pull: int | None = None) -> list[Row[Any]]:
        """Newest first, and without their long columns. `pull` keeps one pull request's."""
        columns = (c for c in reports.c if c.name not in ("comment", "concerns"))
        query = select(*columns).where(reports.c.repo_id == self.repo_id)
        if pull:
            heads = select(pull_heads.c.sha).filter_by(repo_id=self.repo_id, number=pull)
            on_a_head = reports.c.sha.in_(heads) & reports.c.run_id.is_(None)
            query = query.where((reports.c.pull_request == pull) | on_a_head)
        newest = reports.c.created_at.desc(), reports.c.subject
        return list(self.db.rows(query.order_by(*newest).limit(most)))

    def faults(self, since: datetime) -> Sequence[Row[Any]]:
        """Jobs that failed because of the infrastructure, newest first."""
        c = diagnoses.c
        job = c.job, c.job_id, c.url
        query = select(c.runner, c.runner_label, c.category, *job, c.created_at).where(
            c.repo_id == self.repo_id, c.cause == "infrastructure", c.created_at >= since
        )
        return self.db.rows(query.order_by(c.created_at.desc()).limit(_MOST_FAULTS))

    def archived(self) -> list[Row[Any]]:
        """The archived reports, newest first."""
        c = reports.c
        query = select(*(column for column in c if column.name != "comment")).where(
            c.repo_id == self.repo_id, c.archived.is_not(None)
        )
        return list(self.db.rows(query.order_by(c.created_at.desc(), c.subject)))
