"""Small facts that GitHub cannot tell us later, each under a key of its own."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from bot.model.manifest import Manifest
from bot.model.parity import LinkedIssue
from bot.model.tasks import SubjectKey

T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Value(Generic[T]):
    """One fact. Text is stored as it is, and anything else as JSON."""

    values: "Values"
    key: str
    kind: Any = str

    def get(self, since: datetime | None = None) -> T | None:
        """None unless it was written, since that time if one is given, in a form that we read."""
        text, written_at = self.values.read(self.key) or (None, None)
        if text is None or (since and written_at and written_at < since):
            return None
        try:
            value: T = text if self.kind is str else _adapter(self.kind).validate_json(text)  # type: ignore[assignment]
        except ValidationError:
            return None
        return value

    def set(self, value: T, now: datetime) -> None:
        text = str(value) if self.kind is str else _adapter(self.kind).dump_json(value).decode()
        self.values.write(self.key, text, now)

    def first(self, value: T, now: datetime) -> T:
        """The value that was stored first, which is this one if there was none."""
        if (known := self.get()) is None:
            self.set(value, now)
        return value if known is None else known


@dataclass(frozen=True)
class Values:
    # By key, the text and when it was written.
    read: Callable[[str], tuple[str, datetime] | None]
    write: Callable[[str, str, datetime], None]

    def base_of_run(self, run_id: int) -> Value[str]:
        """The branch that the run's pull request went into then. A base can be changed."""
        return Value(self, f"base of run {run_id}")

    def tip_for_run(self, run_id: int) -> Value[str]:
        """That branch's tip when we first saw the run."""
        return Value(self, f"tip for run {run_id}")

    def has_filters(self, run_id: int) -> Value[bool]:
        """Whether its workflow may skip a job or a step on another's output."""
        return Value(self, f"filters in run {run_id}", bool)

    def was_draft(self, run_id: int) -> Value[bool]:
        return Value(self, f"draft at run {run_id}", bool)

    def late_since(self, what: str) -> Value[str]:
        """When GitHub first failed to give this, in ISO format."""
        return Value(self, f"late {what}")

    def last_runs_since(self, subject: SubjectKey) -> Value[str]:
        """When only the last few of its many runs were first seen going, in ISO format."""
        return Value(self, f"last runs of {subject}")

    def had_results(self, artifact: str, workflow: str) -> Value[str]:
        return Value(self, f"results in {artifact} of {workflow}")

    def had_no_results(self, artifact: str, workflow: str, reading: str) -> Value[str]:
        return Value(self, f"no results in {artifact} of {workflow} as read by {reading}")

    def manifest(
        self, suite: str, run_id: int, platform: str | None
    ) -> Value[tuple[str, Manifest]]:
        """With the digest of what it was made from."""
        of = f"run {run_id}" if platform is None else f"{platform} in run {run_id}"
        return Value(self, f"manifest of {suite} for {of}", tuple[str, Manifest])

    def overlap(self, runs: str) -> Value[bool]:
        """Whether two runs share a test or a benchmark, by a digest of the two."""
        return Value(self, f"overlap of {runs}", bool)

    def other_checks(self, pull: int) -> Value[dict[str, bool]]:
        """By name, whether each check of a merged pull request ended by itself."""
        return Value(self, f"other checks of pull request {pull}", dict[str, bool])

    def has_many_checks(self, sha: str) -> Value[bool]:
        return Value(self, f"many checks on {sha}", bool)

    def head_of_pull(self, number: int) -> Value[tuple[str, str]]:
        """The owner and the branch under which GitHub has listed it."""
        return Value(self, f"head of pull request {number}", tuple[str, str])

    def comment(self, pull: int) -> Value[tuple[int, str]]:
        """The id of our comment, and a digest of what it last said."""
        return Value(self, f"comment on pull request {pull}", tuple[int, str])

    def runs_of(self, subject: SubjectKey) -> Value[dict[str, list[str]]]:
        """The attempts that no standing verdict is older than, and those known by then."""
        return Value(self, f"runs of {subject}", dict[str, list[str]])

    def polled_stage(self, suite: str, run_id: int) -> Value[str]:
        """How far a watched repository's run had come when it was last reported."""
        return Value(self, f"run {run_id} as polled for {suite}")

    def at_first_poll(self, suite: str, sha: str = "anything") -> Value[str]:
        return Value(self, f"{sha} at the first poll for {suite}")

    def trouble(self, suite: str) -> Value[str]:
        """Why a watched repository cannot be reported on."""
        return Value(self, f"trouble with {suite}")

    def loss(self, folder: str) -> Value[str]:
        """Whether a run's lost files are still to be made again."""
        return Value(self, f"loss of {folder}")

    def bisection_asked(self, breakage: str) -> Value[str]:
        """The id of the latest click that asked for it."""
        return Value(self, f"bisect {breakage}")

    def outdated(self, subject: SubjectKey) -> Value[str]:
        """Not empty while its report does not show the breakages as they are."""
        return Value(self, f"outdated {subject}")

    def linked_issues(self) -> Value[dict[str, LinkedIssue]]:
        """By address, the issues that the backlogs' skips name."""
        return Value(self, "linked issues", dict[str, LinkedIssue])

    def orphans(self) -> Value[dict[str, float]]:
        """By folder, since when no row has named it."""
        return Value(self, "orphans", dict[str, float])
