"""Why a job failed, and whose failure it is."""

from dataclasses import dataclass
from typing import Literal

from bot.model.log_failures import PytorchLog

Cause = Literal["infrastructure", "code", "unknown"]
Excuse = Literal["infrastructure", "also on base", "flaky"]
# The category of a job whose log was not fetched.
NOT_READ = "not read"
# That of one whose log is empty or missing.
NO_OUTPUT = "no output"


@dataclass(frozen=True)
class Diagnosis:
    failed: bool
    cause: Cause | None = None
    category: str | None = None
    excerpt: tuple[str, ...] = ()
    """The most telling lines come first, so any start of it can be shown alone."""
    next_step: str = ""
    step: str = ""
    """The failed step or Jenkins stage."""
    fingerprint: str = ""
    """Equal for the same failure in two runs. Empty when nothing specific is known."""
    line: int | None = None
    """Where the most telling line is in the whole log, from 1."""
    notes: tuple[str, ...] = ()
    knock_on: bool = False
    """The job only reports that something else went wrong."""


@dataclass(frozen=True)
class JobReading:
    diagnosis: Diagnosis
    pytorch_log: PytorchLog | None = None


@dataclass(frozen=True)
class FailedJob:
    name: str
    url: str
    diagnosis: Diagnosis
    runner: str = ""
    workflow: str = ""
    also_on_base: bool = False
    flaky: bool = False
    explained: bool = False
    """A test report already accounts for this failure."""
    required: bool = False
    stopped: bool = False
    """It was cancelled, or ran out of time."""

    @property
    def is_gate(self) -> bool:
        """It only collects the results of other jobs."""
        return self.diagnosis.category == "gate"

    @property
    def is_unproven(self) -> bool:
        """It never came to a result, or we could not read which."""
        unread = self.diagnosis.category in ("timeout", NO_OUTPUT, NOT_READ)
        return self.stopped or self.diagnosis.knock_on or unread

    @property
    def excuse(self) -> Excuse | None:
        """Why the pull request did not cause this, if we know that it did not."""
        if self.diagnosis.cause == "infrastructure":
            return "infrastructure"
        if self.also_on_base:
            return "also on base"
        return "flaky" if self.flaky else None


@dataclass(frozen=True)
class JobGroup:
    """Jobs that failed for one reason, and those that failed only because they did."""

    jobs: tuple[FailedJob, ...]
    knock_ons: tuple[FailedJob, ...] = ()

    @property
    def diagnosis(self) -> Diagnosis:
        return self.jobs[0].diagnosis

    @property
    def excuse(self) -> Excuse | None:
        return self.jobs[0].excuse

    @property
    def explained(self) -> bool:
        return self.jobs[0].explained
