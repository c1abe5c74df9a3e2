"""One person's request about one repository, which leaves out whatever they may not see."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
from flask import abort
from numpy.typing import ArrayLike
from sqlalchemy import Row
from sqlalchemy.exc import SQLAlchemyError

from bot.compare.history import History
from bot.config.load import ConfigError, load_config
from bot.config.schema import Config
from bot.model.caching import cached_property
from bot.model.ci import is_sent
from bot.model.findings import Quarantine
from bot.model.history import PastRun
from bot.model.limits import Limits
from bot.model.tasks import Kind, SubjectKey, Task
from bot.store.blobs import ReportFiles
from bot.store.reports import StoredReport, Trends, repository_in
from bot.store.repositories import Installed, RepoStore, Store
from handlers.dashboard.access import Access, Viewer
from handlers.dashboard.limits import Cache
from handlers.queue import Queue

Json = dict[str, Any]
# Workflows end at different times, and one now and then fails.
_SLACK = 2


class Site:
    """What all requests share. The caches hold results, and never a report's tables."""

    def __init__(
        self, store: Store, queue: Queue, access: Access, server_url: str, limits: Limits
    ) -> None:
        self.store, self.queue, self.access = store, queue, access
        self.server_url, self.limits = server_url, limits
        self.results = Cache(32, 600)
        # Small ones about a report's files, which never change.
        self.facts = Cache(5000, 86400)
        self.backlogs = Cache(6, 600)
        # One page of rows each, for a team that follows one link at once.
        self.tables = Cache(8, 10)
        self.queued = Cache(1000, 10)


@dataclass(frozen=True)
class BranchHistory:
    """The trusted runs of one suite on one branch that had results."""

    suite: str
    branch: str
    # The repository whose runs they are.
    source: str
    history: History

    @property
    def runs(self) -> Sequence[PastRun]:
        return self.history.runs

    @property
    def version(self) -> int:
        """Gives a number that changes with the runs. One that is read again has a new folder."""
        return hash(tuple(run.folder for run in self.runs))


class Timeline:
    """A branch's commits that had results. One that is run every night counts once a day."""

    def __init__(self, runs: Iterable[tuple[str, datetime]]) -> None:
        first: dict[object, datetime] = {}
        for sha, created_at in sorted(runs, key=lambda run: run[1]):
            first.setdefault((sha, created_at.date()), created_at)
        self._times = list(first.values())

    def __len__(self) -> int:
        return len(self._times)

    def places(self, times: Iterable[datetime]) -> list[int]:
        return [bisect_right(self._times, time) for time in times]

    def last_seen(self, times: Sequence[datetime]) -> Json:
        """Gives the last of these times, oldest first, and whether the runs have stopped."""
        return {"retired": self.has_stopped(self.places(times)), "last_run_at": times[-1]}

    def has_stopped(self, places: ArrayLike) -> bool:
        """Tells whether it has missed well over twice as many commits as usual between runs."""
        own = np.unique(places)
        if len(self) - own[-1] <= _SLACK:
            return False
        usual = np.quantile(np.diff(own) - 1, 0.9) if len(own) > 1 else 0
        return bool(len(self) - own[-1] > 2 * usual + _SLACK)


@dataclass(frozen=True)
class Visit:
    site: Site
    viewer: Viewer
    home: Installed
    now: datetime
    _timelines: dict[tuple[str | None, str], Timeline] = field(default_factory=dict)

    @cached_property
    def store(self) -> RepoStore:
        return self.site.store.of(self.home.repo.id)

    @cached_property
    def trends(self) -> Trends:
        return Trends(self.site.store.db, self.home.repo.id)

    @cached_property
    def config(self) -> Config:
        try:
            return load_config(self.store.last_good_config() or b"", limits=self.site.limits)
        except ConfigError:
            return Config()

    @cached_property
    def settled(self) -> Sequence[Row[Any]]:
        return self.store.reports.settled()

    @cached_property
    def quarantines(self) -> list[Quarantine]:
        return self.store.quarantines.active(self.now)

    def have_read(self, kind: Kind) -> None:
        """Has the worker read something from GitHub, which a later visit will show."""
        task = Task(kind, self.home.installation_id, self.home.repo.id, self.home.repo.full_name)
        with suppress(SQLAlchemyError):
            self.site.queued.get(task.key, lambda: self.site.queue.add([task]))

    def sees(self, source: str | None, since: datetime) -> bool:
        """Tells whether they may see what we hold under this repository's name since then."""
        if not source:
            return False
        ids = self.store.watched.holders(source, since)
        return self.viewer.may_read_watched(self.home, source, ids)

    def sees_report(self, report: Row[Any] | StoredReport) -> bool:
        is_own = report.subject.kind != "foreign"
        return is_own or self.sees(self.source_of(report), report.updated_at)

    def github(self, source: str, *path: object) -> str:
        return "/".join(map(str, (self.site.server_url, source, *path)))

    def source_at(self, url: str, identifier: int) -> str | None:
        """Tells whose run or job this is. What was imported or sent is the repository's own."""
        is_own = not identifier or is_sent(identifier)
        return self.home.repo.full_name if is_own else repository_in(url)

    def source_of(self, report: Row[Any] | StoredReport) -> str | None:
        if report.subject.kind != "foreign":
            return self.home.repo.full_name
        try:
            return self.site.facts.get(
                report.folder, lambda: self.files(report).outline.subject.repo
            )
        except FileNotFoundError:
            return None

    def files(self, report: Row[Any] | StoredReport) -> ReportFiles:
        return ReportFiles(self.site.store.blobs, report.folder)

    def report(self, subject: SubjectKey | None) -> StoredReport:
        stored = self.store.reports.find(subject) if subject else None
        if stored is None or not self.sees_report(stored):
            abort(404, "There is no such report. It may not be ready yet, or be too old to keep.")
        return stored

    def opened(self, subject: SubjectKey | None) -> tuple[StoredReport, ReportFiles]:
        stored = self.report(subject)
        return stored, self.files(stored)

    @cached_property
    def histories(self) -> list[BranchHistory]:
        own, histories = self.home.repo.full_name, []
        for suite, branch in self.store.history.suites():
            history = self.store.history.of(suite, branch)
            runs = [run for run in history.runs if run.folder]
            sources = [(self.source_at(run.url, run.run_id), run.created_at) for run in runs]
            if runs and all(self.sees(*oldest) for oldest in dict(reversed(sources)).items()):
                histories.append(
                    BranchHistory(suite, branch, sources[-1][0] or own, replace(history, runs=runs))
                )
        return histories

    def branch(self, query: Mapping[str, str]) -> str:
        """Gives the branch asked for. One that we know nothing of must not pass for a sound one."""
        branch = query.get("branch") or self.home.repo.default_branch
        if branch not in self.branches and not any(r.branch == branch for r in self.settled):
            abort(404, f"No run on this branch is known here. Try {', '.join(self.branches)}.")
        return branch

    @cached_property
    def branches(self) -> list[str]:
        """Gives our own branches that have a history."""
        own = (h.branch for h in self.histories if self.belongs(h.suite, h.branch, h.branch))
        return sorted({self.home.repo.default_branch, *own})

    def timeline(self, suite: str, branch: str) -> Timeline:
        """Gives the timeline of the repository and branch that the suite's runs are on."""
        watched = self._watched_by(suite)
        if (watched, branch) not in self._timelines:
            histories = (h for h in self.histories if h.branch == branch)
            runs: list[PastRun | Row[Any]] = []
            runs += (r for h in histories if self._watched_by(h.suite) == watched for r in h.runs)
            runs += (
                report
                for report in self.settled
                if report.branch == branch and watched in map(self._watched_by, report.parity)
            )
            self._timelines[watched, branch] = Timeline((r.sha, r.created_at) for r in runs)
        return self._timelines[watched, branch]

    def _watched_by(self, suite_name: str) -> str | None:
        suite = self.config.suites.get(suite_name)
        return suite.repo if suite else None

    def history_of(self, suite: str, branch: str) -> BranchHistory | None:
        """Gives the suite's history on a branch, or else on the default one or on any."""
        found = [h for h in self.histories if h.suite == suite and branch in ("", h.branch)]
        return min(found, key=lambda h: h.branch != self.home.repo.default_branch, default=None)

    def histories_on(self, branch: str) -> list[BranchHistory]:
        return [h for h in self.histories if self.belongs(h.suite, h.branch, branch)]

    def belongs(self, suite: str, branch: str, chosen: str) -> bool:
        """Tells whether it is on the chosen branch. A watched suite goes with our default one."""
        return chosen == (self.home.repo.default_branch if self._watched_by(suite) else branch)

    def commit_json(self, source: str, sha: str, pull_request: int | None) -> Json:
        return {
            "sha": sha,
            "commit_url": self.github(source, "commit", sha),
            "pull_request": pull_request,
            "pull_request_url": self.github(source, "pull", pull_request) if pull_request else None,
        }

    def run_json(self, source: str, run: PastRun) -> Json:
        url = self.github(source, "commit", run.sha)
        line = {"workflow": run.workflow, "nightly": run.standalone}
        return {
            "sha": run.sha,
            "created_at": run.created_at,
            "commit_url": url,
            "run_url": run.url,
            **line,
        }
