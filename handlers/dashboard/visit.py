"""One person's look at one repository, which leaves out whatever they may not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from flask import abort
from sqlalchemy import Row

from bot.config.load import ConfigError, load_config
from bot.config.schema import Config
from bot.github.users import User
from bot.model.tasks import SubjectKey
from bot.store.report_files import ReportFiles
from bot.store.reports import StoredReport
from bot.store.repositories import Installed, RepoStore, Store
from bot.store.trends import Trends, repository_in
from handlers.dashboard.access import Access
from handlers.dashboard.memo import Memo

Json = dict[str, Any]


class Site:
    """What all requests share. The memos hold results, never a report's tables."""

    def __init__(self, store: Store, access: Access, server_url: str) -> None:
        self.store, self.access, self.server_url = store, access, server_url
        self.results = Memo(32, 600)
        self.sources = Memo(5000, 86400)


@dataclass(frozen=True)
class Track:
    """The trusted runs of one suite on one branch, newest first."""

    suite: str
    branch: str
    # The repository whose runs they are.
    source: str
    runs: Sequence[Row[Any]]

    @property
    def version(self) -> int:
        """A run that is read again gets a new folder."""
        return hash(tuple(run.folder for run in self.runs))


@dataclass(frozen=True)
class Visit:
    site: Site
    user: User | None
    home: Installed
    now: datetime

    @cached_property
    def store(self) -> RepoStore:
        return self.site.store.of(self.home.repo.id)

    @cached_property
    def trends(self) -> Trends:
        return Trends(self.site.store.db, self.site.store.blobs, self.home.repo.id)

    @cached_property
    def config(self) -> Config:
        try:
            return load_config(self.store.last_good_config() or b"")
        except ConfigError:
            return Config()

    def sees(self, source: str | None) -> bool:
        return bool(source and self.site.access.may_read_watched(self.user, self.home, source))

    def github(self, source: str, *path: object) -> str:
        return "/".join(map(str, (self.site.server_url, source, *path)))

    def source_of(self, report: Row[Any] | StoredReport) -> str | None:
        if report.subject.kind != "foreign":
            return self.home.repo.full_name
        try:
            return self.site.sources.get(
                report.folder, lambda: self.files(report).outline.subject.repo
            )
        except FileNotFoundError:
            return None

    def files(self, report: Row[Any] | StoredReport) -> ReportFiles:
        return ReportFiles(self.site.store.blobs, report.folder)

    def report(self, subject: SubjectKey | None) -> StoredReport:
        stored = self.store.reports.find(subject) if subject else None
        if stored is None or not self.sees(self.source_of(stored)):
            abort(404, "There is no such report. It may not be ready yet, or be too old to keep.")
        return stored

    @cached_property
    def tracks(self) -> list[Track]:
        own, tracks = self.home.repo.full_name, []
        for suite, branch in self.store.history.suites():
            runs = self.store.history.listed(suite, branch)
            # Imported history is the repository's own, and its addresses are not those of runs.
            sources = [repository_in(run.url) if run.run.isdecimal() else own for run in runs]
            if runs and all(map(self.sees, set(sources))):
                tracks.append(Track(suite, branch, sources[0] or own, runs))
        return tracks

    def track(self, suite: str, branch: str) -> Track | None:
        """Without a branch, the default one, or failing that any."""
        found = [t for t in self.tracks if t.suite == suite and branch in ("", t.branch)]
        return min(found, key=lambda t: t.branch != self.home.repo.default_branch, default=None)

    def tracks_on(self, branch: str) -> list[Track]:
        return [t for t in self.tracks if self.belongs(t.suite, t.branch, branch)]

    def belongs(self, suite_name: str, branch: str, chosen: str) -> bool:
        """A watched repository's default branch goes with ours, whatever its name."""
        suite = self.config.suites.get(suite_name)
        return chosen == (self.home.repo.default_branch if suite and suite.repo else branch)

    def run_json(self, track: Track, run: Row[Any]) -> Json:
        return {
            "sha": run.sha,
            "created_at": run.created_at,
            "commit_url": self.github(track.source, "commit", run.sha),
            "run_url": run.url,
        }
