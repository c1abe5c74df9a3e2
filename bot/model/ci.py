"""What GitHub tells us, reduced to what we use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

MANUAL_EVENTS = ("workflow_dispatch", "repository_dispatch")
# Where NVIDIA's copy-pr-bot and PyTorch's bot push a pull request's head, to have it tested.
_MIRROR = re.compile(r"(?:pull-request|ciflow/.+)/\d+")
# For a reviewer of a job's environment, or for a `concurrency` group, which such a job may hold.
PAUSED = ("waiting", "pending")
# The first that a job has is the run's.
_CONCLUSIONS = {"failure": "failure", "timed_out": "failure", "cancelled": "cancelled"}
# The ids of what other CIs send begin here, far above GitHub's. JavaScript can still hold them.
FIRST_SENT_ID = 2**52


def is_sent(identifier: int) -> bool:
    """Whether this run, workflow, job or artifact is another CI's, which sent it to us."""
    return identifier >= FIRST_SENT_ID


@dataclass(frozen=True)
class Repository:
    id: int
    full_name: str
    default_branch: str
    private: bool
    url: str


@dataclass(frozen=True)
class PullRequest:
    number: int
    is_open: bool
    author: str
    head_sha: str
    head_branch: str
    # None once a fork is deleted.
    head_repo_id: int | None
    base_branch: str
    base_sha: str
    is_draft: bool = False


@dataclass(frozen=True)
class Commit:
    sha: str
    parent: str | None
    # By its committer's clock. It reached its branch then or later.
    committed_at: datetime | None


def run_stage(attempt: int, ended: bool) -> int:
    """It only rises, so of two views of a run it tells which is the later."""
    return 2 * attempt + ended


@dataclass(frozen=True)
class SeenRun:
    """Word that a run exists. It only says which lists should have it."""

    run_id: int
    sha: str
    event: str
    branch: str
    workflow_id: int
    stage: int
    # The API has shown it, and not just an event.
    confirmed: bool = False

    @property
    def attempt(self) -> int:
        return self.stage // 2

    @property
    def ended(self) -> bool:
        return bool(self.stage % 2)


@dataclass(frozen=True)
class Run:
    id: int
    attempt: int
    # The workflow's name, and not what `run-name` made of it.
    name: str
    # The workflow's file name, such as ci.yml.
    workflow: str
    workflow_id: int
    event: str
    status: str
    conclusion: str | None
    sha: str
    branch: str
    repo_id: int
    head_repo_id: int | None
    head_owner: str
    actor: str
    created_at: datetime
    url: str
    updated_at: datetime | None = field(default=None, compare=False)
    # A merge queue's run, taken as that of the branch that its commit has become.
    landed: bool = False
    # The base branch's commit that it tested a pull request with. Actions does not record it.
    base_sha: str = ""

    @property
    def is_sent(self) -> bool:
        return is_sent(self.id)

    @property
    def sighting(self) -> SeenRun:
        stage = run_stage(self.attempt, self.finished and not self.is_paused)
        return SeenRun(self.id, self.sha, self.event, self.branch, self.workflow_id, stage, True)

    @property
    def forked(self) -> bool:
        return self.head_repo_id != self.repo_id

    @property
    def trustworthy_green(self) -> bool:
        """A fork can make a run green without its jobs or results."""
        return self.conclusion == "success" and not self.forked

    @property
    def mirrored(self) -> bool:
        return bool(_MIRROR.fullmatch(self.branch))

    @property
    def is_paused(self) -> bool:
        return self.status in PAUSED

    @property
    def awaits_approval(self) -> bool:
        return self.status in ("action_required", "waiting") or self.conclusion == "action_required"

    @property
    def finished(self) -> bool:
        """A paused run has no conclusion, unless we have taken it as ended."""
        if self.is_paused:
            return self.conclusion not in (None, "action_required")
        return self.status == "completed" and not self.awaits_approval

    @property
    def cut_short(self) -> bool:
        return self.conclusion in ("cancelled", "timed_out", "startup_failure", "stale")

    @property
    def has_failed(self) -> bool:
        """Tells whether GitHub offers to re-run its failed jobs."""
        return self.conclusion == "failure" or self.cut_short

    @property
    def manual(self) -> bool:
        return self.event in MANUAL_EVENTS


@dataclass(frozen=True)
class Job:
    id: int
    attempt: int
    name: str
    finished: bool
    conclusion: str | None
    started_at: datetime | None
    url: str
    runner: str = ""
    failed_step: str = ""
    failed_at: datetime | None = None
    # It has no steps and asked for no runner, like a check that a reporter action made.
    bare: bool = False
    # Its `runs-on`.
    runner_label: str = ""
    skipped_steps: tuple[str, ...] = ()
    is_paused: bool = False
    # Re-running other jobs copies it into their attempt. These are of the last such copy.
    copy_id: int = 0
    copy_attempt: int = 0

    @property
    def failed(self) -> bool:
        return self.conclusion in ("failure", "timed_out")

    @property
    def last_attempt(self) -> int:
        return max(self.attempt, self.copy_attempt)


def latest_of(jobs: Sequence[Job]) -> list[Job]:
    """Picks the jobs of each name's last attempt. Several may share a name."""
    last = {job.name: job.last_attempt for job in sorted(jobs, key=lambda job: job.last_attempt)}
    return [job for job in jobs if job.last_attempt == last[job.name]]


def conclusion_of(jobs: Sequence[Job]) -> str:
    """Gives the conclusion that a run with only these jobs would have."""
    endings = {job.conclusion for job in latest_of(jobs)}
    return next((own for ending, own in _CONCLUSIONS.items() if ending in endings), "success")


@dataclass(frozen=True)
class Artifact:
    # GitHub's id, or the key in a bucket.
    id: str
    name: str
    size: int
    created_at: datetime
    expired: bool = False
    digest: str | None = None
    in_bucket: bool = False
    # GitHub no longer lists it, as after a full re-run, but we kept what it held.
    unlisted: bool = False
    # Its job looked for results, and told us that there were none.
    found_no_files: bool = False
    # Its job sent these files as its results.
    promises_results: bool = False

    @property
    def is_sent(self) -> bool:
        return self.id.isdecimal() and is_sent(int(self.id))


@dataclass(frozen=True)
class Annotation:
    path: str
    line: int
    title: str
    message: str


@dataclass(frozen=True)
class Button:
    identifier: str
    label: str
    description: str


@dataclass(frozen=True)
class Check:
    """A check run as it is on GitHub, or without `id`, as we want it to be."""

    name: str
    # None while it is in progress.
    conclusion: str | None
    title: str
    summary: str
    text: str = ""
    external_id: str = ""
    details_url: str = ""
    buttons: tuple[Button, ...] = ()
    id: int = 0
    url: str = ""
    app_id: int | None = None
    app_slug: str = ""
    annotation_count: int = 0
    started_at: datetime | None = None
    ended_at: datetime | None = None
    # It is a commit status, whose description is its `title`.
    is_status: bool = False
    # The page that another App's check links to.
    their_url: str = ""


@dataclass(frozen=True)
class Comment:
    """A comment, or an issue, whose number is then its `id`."""

    id: int
    body: str = field(repr=False)
    author: str
    app_id: int | None
