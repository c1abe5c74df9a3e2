"""Why a job failed, and whose failure it is."""

from dataclasses import dataclass, replace
from typing import Literal

from bot.model.findings import REASONS, Finding, key_of

LogStatus = Literal["FAILED", "FAILED_CONSISTENTLY", "RUNNING"]


@dataclass(frozen=True)
class LogFailure:
    test_file: str
    """As the log names it: `inductor/test_foo`."""
    test_shard: str
    """The slice of the file, such as `2/4`. Empty where the log does not say."""
    test_class: str
    test_name: str
    """Empty, like the class, when the whole file failed."""
    status: LogStatus
    """RUNNING is a file that started and never finished."""
    category: str
    """Such as `TIMEOUT` or `SEGFAULT+SIGSEGV`."""
    reason: str
    """`Class::test | text`, or whichever of the two is known."""
    exit_codes: tuple[int, ...] = ()


@dataclass(frozen=True)
class LogFlake:
    """A test that failed, then passed in a new process."""

    test_file: str
    test_shard: str
    test_class: str
    test_name: str


@dataclass(frozen=True)
class PytorchLog:
    """What a PyTorch test log says about failures that may have written no XML."""

    failures: tuple[LogFailure, ...] = ()
    flaky: tuple[LogFlake, ...] = ()
    job_timeout: str = ""
    """What the runner said, if it stopped the job. The files that it cut short are RUNNING."""
    run_time: float | None = None
    """Seconds from the first timestamp to the last."""
    test_config: str = ""
    shard: int | None = None
    shards: int | None = None
    build_environment: str = ""


Cause = Literal["infrastructure", "code", "unknown"]
Excuse = Literal["infrastructure", "also on base", "flaky"]
# The category of a job whose log was not fetched.
NOT_READ = "not read"
# That of one whose log is empty or missing.
NO_OUTPUT = "no output"
_REASON_OF_EXCUSE: dict[Excuse | None, str] = {
    "infrastructure": "infrastructure",
    "also on base": "unrelated_job",
    "flaky": "flaky_job",
}


# Each list of `TestRuns` is cut at this length.
MOST_LISTED = 1000


@dataclass(frozen=True)
class TestRuns:
    """What a failed job's log says of its tests, and of what else failed."""

    failed_tests: tuple[str, ...] = ()
    crashed_tests: tuple[str, ...] = ()
    """Those of them that crashed, which some reports do not say."""
    failed_checks: tuple[str, ...] = ()
    """What lines such as `FAIL: NAME` name, which may also be a test or a whole run."""
    certain_errors: tuple[str, ...] = ()
    """Failures that are no test's, such as a file that did not load or a linter's finding."""
    clear_errors: tuple[str, ...] = ()
    """Other errors outside the test runs."""
    faint_errors: tuple[str, ...] = ()
    """Lines after the last test that complain of something."""
    stopped_early: bool | None = None
    """Whether tests were left out. None where the log does not say."""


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
    test_runs: TestRuns | None = None
    """It serves to judge the job, and is not kept in a report."""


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
    optional: bool = False
    """`optional_jobs` or its workflow file says that it may fail."""
    is_status: bool = False
    """It is a commit status, which has no log."""
    consequence: bool = False
    """It was skipped or cancelled when another job failed through the change's fault."""
    blame: str = ""
    """The reason that the rules of blame gave, which is its finding's if the job is required."""

    @property
    def reason(self) -> str | None:
        """The reason of its finding. None where a test or another job has the finding."""
        if self.explained or self.consequence:
            return None
        if not self.required:
            if self.excuse or self.diagnosis.category == NOT_READ:
                return "unrelated_job" if self.excuse else "unread_job"
            return "optional_job" if self.optional else "unrequired_job"
        # The flags are all that a report of an earlier release has.
        unexcused = "no_result" if self.is_unproven else "failed_job"
        return self.blame or _REASON_OF_EXCUSE.get(self.excuse, unexcused)

    @property
    def finding(self) -> Finding | None:
        if self.reason is None:
            return None
        finding = Finding("job", self.reason, rerun=REASONS[self.blame or self.reason].rerun)
        key = key_of("job", (self.workflow, self.name, self.diagnosis.fingerprint))
        return replace(finding, key=key) if finding.blocks else finding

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
class OpenCheck:
    """Another CI's check or status that has no result."""

    name: str
    # The reason of its finding, once nobody waits for it.
    reason: str
    url: str = ""

    @property
    def finding(self) -> Finding:
        finding = Finding("job", self.reason)
        return replace(finding, key=key_of("check", [self.name])) if finding.blocks else finding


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
