"""Work for the queue. A task only says where to look; the worker finds out what is there."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args

from bot.model.ci import SeenRun

# What a slash command begins with.
PREFIX = "/parity"

Kind = Literal[
    "commit",  # ref: a SHA
    "run",  # ref: the id of a nightly or manual run
    "pull",  # ref: the number of a pull request that was opened or changed
    "comment",  # ref: the number of the pull request whose comment to bring up to date
    "command",  # ref: the id of the comment or the click
    "history",  # ref: the id of a run that ended
    "rebuild",  # ref: the id of a run whose stored history is lost
    "archive",  # ref: the id of an archived run, whose artifacts to keep
    "backfill",  # ref: a branch, or "" for the default branch
    "landed",  # ref: "". A merge queue may have moved a branch
    "poll",  # ref: ""
    "foreign",  # ref: SUITE:SHA, a commit of the repository that the suite watches
    "issue",  # ref: the suite whose tracking issue to bring up to date
    "breakages",  # ref: SUITE:BRANCH
    "culprit",  # ref: the number of a pull request that broke its base branch
    "notify",  # ref: "". There are messages for the operator's webhook
    "faults",  # ref: "". A page lists infrastructure failures, and some runs are not yet read
    "links",  # ref: "". A page shows skips, and the issues that they name are not yet read
]


@dataclass(frozen=True)
class SubjectKey:
    """What a task, a report or a check is about. It is stored and sent as `kind:ref`."""

    kind: Kind
    ref: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.ref}"

    @property
    def is_reported(self) -> bool:
        """Tells whether it has a report with checks of its own."""
        return self.kind in ("commit", "run")


def parse_subject(text: str) -> SubjectKey | None:
    """Parses a subject, also from a check's `external_id`, which has more after a bar."""
    name, _, ref = text.partition("|")[0].partition(":")
    return next((SubjectKey(kind, ref) for kind in get_args(Kind) if kind == name), None)


@dataclass(frozen=True)
class Request:
    """A slash command, or a click on one of a check's buttons."""

    text: str
    actor: str
    received_at: datetime
    pull_request: int | None = None
    comment_id: int | None = None
    # For a click: the check's `SubjectKey`, as text.
    subject: str = ""
    # The check that was clicked. None for "Re-run all checks".
    check_id: int | None = None
    # When the comment was written, by GitHub's clock. Its delivery may be days late.
    written_at: datetime | None = None


@dataclass(frozen=True)
class Task:
    kind: Kind
    installation_id: int
    repo_id: int
    # The name when the task was made. The id is what counts.
    repo: str
    ref: str = ""
    request: Request | None = None
    # Not before this time. Equal tasks with an equal time are queued once.
    at: datetime | None = None
    # The run whose event this is. It is stored as the task is queued, for any task to find.
    sighting: SeenRun | None = field(default=None, compare=False)
    # Another CI's news of no failure. It can come all day, so on a busy commit it may be put off.
    routine: bool = field(default=False, compare=False)

    @property
    def subject(self) -> SubjectKey:
        return SubjectKey(self.kind, self.ref)

    @property
    def key(self) -> str:
        """Tasks with one key run one at a time."""
        return f"{self.repo_id}:{self.subject}"

    def then(self, kind: Kind, ref: str | int = "", at: datetime | None = None) -> "Task":
        """Gives another task in the same repository."""
        return Task(kind, self.installation_id, self.repo_id, self.repo, str(ref), at=at)

    def look_at(self, subject: SubjectKey, at: datetime | None = None) -> "Task":
        return self.then(subject.kind, subject.ref, at)
