"""What a report comes to: its findings, each with one reason, and the state that they give."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

# What `/parity accept` calls the findings that belong to no suite.
JOBS = "jobs"
# An accepted slowdown has grown once it is this many times its noise worse, and at least so much.
_NOISES_OF_GROWTH, _LEAST_GROWTH = 3, 0.05
_KEY_PREFIXES = {
    "test": (),
    "benchmark": ("benchmark", "broken"),
    "slowdown": ("benchmark", "regressed"),
}

Kind = Literal["test", "parity", "benchmark", "job", "gap"]
Waiver = Literal["acceptance", "quarantine", "advisory"]
Verdict = Literal["clean", "findings", "incomplete"]
RerunReason = Literal["infrastructure", "flaky", "suspects"]
# `asked` is written before GitHub is, so it may or may not have been heard.
RerunState = Literal["wanted", "asked", "started", "refused", "no permission", "no budget"]


class Effect(StrEnum):
    FAILS = "fails"
    UNSURE = "unsure"
    # It blocks nothing, but takes the green tick away.
    NOTE = "note"
    # It is only counted in the first line.
    NONE = "none"


class State(StrEnum):
    """A check's state. The first that applies wins."""

    WAITING = "in_progress"
    FAILURE = "failure"
    ACTION_REQUIRED = "action_required"
    NEUTRAL = "neutral"
    SUCCESS = "success"


class Reason(NamedTuple):
    """A reason's effect and wording.

    `{n}` stands for the count, `{kind}` for a word such as "test", and `{what}` for the details.
    """

    effect: Effect
    singular: str
    plural: str = ""
    # What stands above such findings in the comment.
    title: str = ""
    advice: str = ""
    # The word of the `rerun` setting that has such a finding's job run again.
    rerun: RerunReason | None = None


FAILS, UNSURE, NOTE, NONE = Effect
_NEW_FAILURE = "{n} new test failure", "{n} new test failures"
_NO_BASELINE = "{n} failure with no baseline", "{n} failures with no baseline"
_FAILED_JOB = "{n} failed job", "{n} failed jobs"
_GAP = "{n} gap in the data", "{n} gaps in the data"
_LOST_FILE = "{n} untouched test file no longer runs", "{n} untouched test files no longer run"
_RUN_ON_BASE = "Run them on the base to see whether they are new."

# In the order of the first line.
REASONS = {
    "new_failure": Reason(FAILS, *_NEW_FAILURE),
    "network": Reason(FAILS, *_NEW_FAILURE),
    "new_disagreement": Reason(FAILS, "{n} new disagreement", "{n} new disagreements"),
    "fails_only_here": Reason(
        FAILS,
        "{n} test fails on a platform and passes on the reference",
        "{n} tests fail on a platform and pass on the reference",
    ),
    "broken": Reason(FAILS, "{n} broken benchmark", "{n} broken benchmarks", "Broken"),
    "suite_slower": Reason(FAILS, "a slowdown across the benchmark suite"),
    "slower": Reason(FAILS, "{n} slower benchmark", "{n} slower benchmarks"),
    "regressed": Reason(FAILS, "{n} regressed benchmark", "{n} regressed benchmarks"),
    "failed_job": Reason(FAILS, *_FAILED_JOB),
    "stopped_by_a_job": Reason(FAILS, "the {what} could not run"),
    "lost": Reason(UNSURE, "many tests did not run"),
    "over_max_lost": Reason(UNSURE, "more tests were lost than max_lost allows"),
    "idle": Reason(UNSURE, "no test ran"),
    "interrupted": Reason(UNSURE, "the run stopped early"),
    "lost_file": Reason(UNSURE, *_LOST_FILE),
    "not_started": Reason(UNSURE, "{n} workflow has not run", "{n} workflows have not run"),
    "absent": Reason(UNSURE, *_GAP),
    "gap": Reason(UNSURE, *_GAP),
    "host_fault": Reason(
        UNSURE,
        "{n} {kind} failed on a fault of the machine",
        "{n} {kind}s failed on a fault of the machine",
        "Failed on a fault of the machine",
        ". Run the job again, on another runner if you can.",
        rerun="infrastructure",
    ),
    "flake_failed_again": Reason(
        UNSURE,
        "{n} known flake failed twice",
        "{n} known flakes failed twice",
        "Known flakes that failed again",
        " when their job was run again. Check whether this change makes them fail.",
    ),
    "no_baseline": Reason(
        UNSURE,
        *_NO_BASELINE,
        "Failing {kind}s",
        " with no baseline to say whether they are new. A complete run of the base would tell.",
    ),
    "not_reached_on_base": Reason(
        UNSURE, *_NO_BASELINE, "Failing {kind}s", f" that the base never reached. {_RUN_ON_BASE}"
    ),
    "skipped_on_base": Reason(
        UNSURE, *_NO_BASELINE, "Failing {kind}s", f" that the base skipped. {_RUN_ON_BASE}"
    ),
    "history_lost": Reason(
        UNSURE,
        "{n} failure whose history is lost",
        "{n} failures whose history is lost",
        "Failing {kind}s",
        " that may be known flakes, since the bot has lost history. Run the job again to see.",
    ),
    "infrastructure": Reason(
        UNSURE,
        "{n} job failed on a fault of the infrastructure",
        "{n} jobs failed on a fault of the infrastructure",
        rerun="infrastructure",
    ),
    "flaky_job": Reason(UNSURE, "{n} flaky job failed", "{n} flaky jobs failed", rerun="flaky"),
    "red_on_base": Reason(
        UNSURE, "{n} status is red on the base too", "{n} statuses are red on the base too"
    ),
    "unreported_error": Reason(
        UNSURE,
        "{n} job's log has an error that its tests do not explain",
        "{n} jobs' logs have errors that their tests do not explain",
    ),
    "no_result": Reason(UNSURE, "{n} job has no result", "{n} jobs have no result"),
    "overdue": Reason(
        UNSURE,
        "{n} required check has not reported",
        "{n} required checks have not reported",
        "No result from",
        ". Start it again, or correct required_jobs in the config.",
    ),
    "red_build": Reason(
        UNSURE,
        "{n} red status may have other causes",
        "{n} red statuses may have other causes",
        "Also red",
        ". Its build sent failures, but a stage that sent nothing may have failed too. "
        "If every stage sends its result, add it to optional_jobs.",
    ),
    "not_sent": Reason(
        UNSURE,
        "{n} pipeline has sent no results",
        "{n} pipelines have sent no results",
        "No results from",
        ", which sent them for recent pull requests. Start it, or add it to optional_jobs.",
    ),
    "statuses_required": Reason(
        UNSURE,
        "{n} required check cannot be read",
        "{n} required checks cannot be read",
        "Cannot look for",
        ", since commit statuses may not be read.",
    ),
    "unrequired_job": Reason(NOTE, *_FAILED_JOB),
    "skipped_by_filter": Reason(NOTE, "the {what} did not run for this change"),
    "optional_results": Reason(NOTE, "the {what} have no results from an optional job"),
    "suspect": Reason(
        NOTE,
        "{n} benchmark is worth a re-run",
        "{n} benchmarks are worth a re-run",
        rerun="suspects",
    ),
    "unsettled": Reason(
        NOTE,
        "{n} unsettled benchmark could hide a slowdown of {what}",
        "{n} unsettled benchmarks could hide a slowdown of {what}",
    ),
    "undirected": Reason(
        NOTE,
        "{n} benchmark moved, for better or worse",
        "{n} benchmarks moved, for better or worse",
    ),
    "known_flake": Reason(
        NOTE, "{n} known-flaky failure", "{n} known-flaky failures", rerun="flaky"
    ),
    "quarantined": Reason(NOTE, "{n} failure in quarantine", "{n} failures in quarantine"),
    "unjudged": Reason(NOTE, "{n} failure", "{n} failures"),
    "fails_differently": Reason(
        NOTE,
        "{n} {kind} fails differently than on the base",
        "{n} {kind}s fail differently than on the base",
        "Failing on the base too",
        ", but with another error",
    ),
    "no_error": Reason(
        NOTE,
        "{n} {kind} fails on the base too, with no error to compare",
        "{n} {kind}s fail on the base too, with no error to compare",
        "Failing on the base too",
        ", but neither report says why. Have the runner keep what the {kind} prints.",
    ),
    "lost_file_noted": Reason(NOTE, *_LOST_FILE),
    "too_noisy": Reason(
        NOTE, "the benchmarks are too noisy to tell (only a slowdown of {what} could be seen)"
    ),
    "optional_job": Reason(NOTE, "{n} optional job failed", "{n} optional jobs failed"),
    "unrelated_job": Reason(
        NOTE, "{n} job failed for unrelated reasons", "{n} jobs failed for unrelated reasons"
    ),
    "unread_job": Reason(NOTE, "{n} more failed job not read", "{n} more failed jobs not read"),
    "pending": Reason(
        NOTE,
        "{n} other check has not ended",
        "{n} other checks have not ended",
        "Not waited for",
        ". To wait for it, name it under required_jobs in the config.",
    ),
    "not_reported": Reason(
        NOTE,
        "{n} usual check has not reported",
        "{n} usual checks have not reported",
        "No result from",
        ", which reported on the last merged pull requests.",
    ),
    "statuses_unreadable": Reason(
        NOTE,
        "commit statuses cannot be read without the permission statuses: read",
        title="Commit statuses were not read",
        advice=", so a failed build of another CI would go unseen. Give the App, or the Action's "
        "job, the permission statuses: read.",
    ),
    "without_baseline": Reason(NOTE, "no baseline to compare with yet"),
    "not_applicable": Reason(NONE, "the {what} do not apply to this change"),
    "skipped_jobs": Reason(NONE, "the jobs that run the {what} were skipped"),
    "removed": Reason(NONE, "{n} test removed", "{n} tests removed"),
    "skipped": Reason(NONE, "{n} test newly skipped", "{n} tests newly skipped"),
    "xfailed": Reason(NONE, "{n} test newly expected to fail", "{n} tests newly expected to fail"),
    "same_on_base": Reason(NONE, ""),
    "moved": Reason(NONE, ""),
    "paused": Reason(
        NONE, "", title="Not waited for", advice=", which awaits an approval or its turn."
    ),
    "waits_for_people": Reason(
        NONE,
        "",
        title="Not waited for",
        advice=", which may itself wait for this check or a review.",
    ),
}


@dataclass(frozen=True)
class Rerun:
    """A job that is run again unasked, to settle a finding."""

    run_id: int
    # The attempt that gave the finding.
    attempt: int
    job: str
    why: RerunReason
    state: RerunState = "wanted"
    job_id: int = 0


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    # A key of `REASONS`.
    reason: str
    # The same in every report, so that accepting this one does not accept the next. Empty where
    # there is nothing to accept.
    key: str = ""
    # What it adds to the first line's count. A benchmark counts once, however many metrics it has.
    count: int = 1
    detail: str = ""
    suite: str = JOBS
    waived_by: Waiver | None = None
    # For a slowdown: how many times its baseline it is, and its usual noise.
    ratio: float | None = None
    noise: float | None = None
    # Set where running a job again could settle it.
    rerun: RerunReason | None = None
    # The platform and name of its test or benchmark.
    item: tuple[str, str] = ("", "")
    # That job. A report does not keep which jobs wrote its results, so `with_jobs` fills this in.
    job: Rerun | None = None

    @property
    def own_effect(self) -> Effect:
        """The effect before any waiver."""
        return REASONS[self.reason].effect

    @property
    def effect(self) -> Effect:
        return NOTE if self.waived_by else self.own_effect

    @property
    def blocks(self) -> bool:
        return self.effect in (FAILS, UNSURE)


@dataclass(frozen=True)
class Acceptance:
    who: str
    reason: str
    # The keys of findings.
    concerns: frozenset[str]
    # By key, how many times its baseline a slowdown was.
    slowdowns: dict[str, float] = field(default_factory=dict)
    # It was given before a push, and a push may lose other data.
    findings_only: bool = False

    def covers(self, finding: Finding) -> bool:
        # After a push, a job may fail for another cause and say no more than before.
        outlives_a_push = finding.own_effect == FAILS and finding.kind != "job"
        if finding.key not in self.concerns or (self.findings_only and not outlives_a_push):
            return False
        accepted = self.slowdowns.get(finding.key)
        growth = (finding.ratio or 0) / accepted - 1 if accepted else 0
        return growth <= max(_NOISES_OF_GROWTH * (finding.noise or 0), _LEAST_GROWTH)


def concern_of(concern: tuple[str, ...]) -> str:
    """The key of a finding. Acceptances are stored by it."""
    return hashlib.sha256("\0".join(concern).encode(errors="replace")).hexdigest()[:20]


def key_of(kind: str, identity: Sequence[str]) -> str:
    """Gives the key of a finding about one test, benchmark, slowdown, disagreement or job."""
    return concern_of((*_KEY_PREFIXES.get(kind, (kind,)), *identity))


def waived(finding: Finding, acceptances: Sequence[Acceptance], advisory: bool = False) -> Finding:
    """The finding, with whatever keeps it from blocking."""
    if finding.blocks and advisory:
        return replace(finding, waived_by="advisory")
    if any(acceptance.covers(finding) for acceptance in acceptances):
        return replace(finding, waived_by="acceptance")
    return finding


def state_of(findings: Iterable[Finding]) -> State:
    """The state that the worst effect gives."""
    states = {FAILS: State.FAILURE, UNSURE: State.ACTION_REQUIRED, NOTE: State.NEUTRAL}
    effects = {finding.effect for finding in findings}
    return next((state for effect, state in states.items() if effect in effects), State.SUCCESS)


def verdict_of(effects: Iterable[Effect], is_incomplete: bool) -> Verdict:
    """The word that the JSON and the exit status give for these effects."""
    found = set(effects)
    if FAILS in found:
        return "findings"
    return "incomplete" if UNSURE in found or is_incomplete else "clean"


# On the base branch. So many in a row end a quarantine.
CLEAN_RUNS = 30


@dataclass(frozen=True)
class Quarantine:
    """A test that still runs and is still shown, but blocks nobody for a while."""

    # It holds in every group. A glob stands in `name`, with no file or class.
    file: str
    class_name: str
    name: str
    who: str
    reason: str
    since: datetime
    until: datetime
    pull_request: int | None = None
    # Where the test is written, for finding its owners.
    path: str = ""
    covers: Literal["test", "function", "glob"] = "test"
    # A name or a glob. Empty for every platform.
    platform: str = ""

    @property
    def test(self) -> tuple[str, str, str]:
        return self.file, self.class_name, self.name

    @property
    def key(self) -> tuple[str, ...]:
        """What a later quarantine must share with this one to replace it."""
        return (*self.test, self.platform) if self.platform else self.test
