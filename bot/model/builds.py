"""Builds of any CI, whose jobs send us their results. To the rest of the code each is a run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from bot.model.ci import FIRST_SENT_ID, Check, Run
from bot.model.stored import digest

# A build that has sent nothing for this long has ended, as a job of Actions would have.
DEADLINE = timedelta(hours=6)
# The `about` of the gap for a job that looked for results and found none.
NO_FILES = "no files"


def sent_id(*identity: object) -> int:
    """Gives an id that is none of GitHub's, and the same for equal arguments."""
    return FIRST_SENT_ID + int(digest(list(identity), 13), 16)


@dataclass(frozen=True)
class Token:
    repo_id: int
    # It names the token in lists, and is no secret.
    id: str
    baselines: bool
    created_at: datetime
    used_at: datetime | None = None


@dataclass(frozen=True)
class Build:
    """One attempt of a build. A job that is retried after the build's end begins the next."""

    id: int
    attempt: int
    pipeline: str
    # What its CI calls it.
    number: str
    event: str
    sha: str
    # What its first job checked out, which may be a merge that GitHub has never seen.
    tested: str
    branch: str
    pull_request: int | None
    # These four are GitHub's word, and not the sender's.
    head_repo_id: int | None
    head_owner: str
    base_branch: str
    base_sha: str
    url: str
    token_id: str
    # The names of the statuses or checks that stand for all of it.
    statuses: list[str]
    # Those that had ended before it began, and so are an earlier build's.
    old_endings: list[str]
    # It could clear an earlier build's failure, and does not count yet.
    held: bool
    created_at: datetime
    updated_at: datetime
    conclusion: str | None = None

    @property
    def workflow_id(self) -> int:
        return sent_id(self.pipeline)

    def as_run(self, repo_id: int) -> Run:
        return Run(
            id=self.id,
            attempt=self.attempt,
            name=self.pipeline,
            workflow=self.pipeline,
            workflow_id=self.workflow_id,
            event=self.event,
            status="completed" if self.conclusion else "in_progress",
            conclusion=self.conclusion,
            sha=self.sha,
            branch=self.branch,
            repo_id=repo_id,
            head_repo_id=self.head_repo_id,
            head_owner=self.head_owner,
            actor="",
            created_at=self.created_at,
            url=self.url,
            updated_at=self.updated_at,
            base_sha=self.base_sha,
        )

    def own_checks(self, checks: Sequence[Check]) -> list[Check]:
        """Picks its pipeline's statuses. Jenkins gives every pipeline's the same name."""
        names = {name.lower() for name in self.statuses}
        return [
            check
            for check in checks
            if check.name.lower() in names
            if not _same_server(check.url, self.url) or _job_at(check.url) == _job_at(self.url)
        ]

    def ending(self, checks: Sequence[Check]) -> str | None:
        """Gives the conclusion that its own statuses have come to, if they have."""
        own = self._about_it(checks)
        if self.is_going(checks) or set(map(mark_of, own)) <= set(self.old_endings):
            return None
        endings = {check.conclusion for check in own} - {"success", "neutral", "skipped"}
        return "cancelled" if "cancelled" in endings else "failure" if endings else "success"

    def is_going(self, checks: Sequence[Check]) -> bool:
        """Whether one of its own statuses says that it has not ended."""
        return not all(map(_has_ended, self._about_it(checks)))

    def _about_it(self, checks: Sequence[Check]) -> list[Check]:
        return [
            check
            for check in self.own_checks(checks)
            if not _same_server(check.url, self.url) or links_to(check, self.url)
        ]


@dataclass(frozen=True)
class Upload:
    """What one job sent. It is that job to the rest of the code, and its artifact."""

    id: int
    build_id: int
    attempt: int
    name: str
    failed: bool
    # It looked for results. With no `size`, it found none.
    has_results: bool
    size: int
    log_size: int
    # Of all that it sent, by which a repeat is known.
    digest: str
    url: str
    # Empty once its files have expired.
    folder: str
    created_at: datetime


def latest_attempts(listed: Sequence[Build]) -> list[Build]:
    """Keeps each build's first attempt in a list that has the newest first."""
    latest: dict[int, Build] = {}
    for build in listed:
        latest.setdefault(build.id, build)
    return list(latest.values())


def mark_of(check: Check) -> str:
    return f"{check.name} {check.conclusion} {check.ended_at}"


def links_to(check: Check, url: str) -> bool:
    return bool(url) and _page(check.url) == _page(url)


def _has_ended(check: Check) -> bool:
    # Buildkite's status turns red with the first failed job, and says that the build "is failing".
    return bool(check.conclusion) and "is failing" not in check.title


def _page(url: str) -> str:
    return url.partition("/display/redirect")[0].rstrip("/")


def _job_at(url: str) -> str:
    return re.sub(r"/\d+$", "", _page(url))


def _same_server(one: str, other: str) -> bool:
    """Whether both are pages of builds on one server, so that they can be told apart."""
    try:
        same = urlsplit(one).netloc == urlsplit(other).netloc
    except ValueError:
        return False
    return same and all(_job_at(url) != _page(url) for url in (one, other))
