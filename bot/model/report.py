"""What we found. The state is derived from the parts, never assigned."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from statistics import median
from typing import Literal

import polars as pl

from bot.model.breakages import Breakage
from bot.model.caching import cached_property
from bot.model.changes import BenchmarkComparison, Change, PlatformComparison, VersionChange
from bot.model.diagnosis import FailedJob
from bot.model.frames import Frame
from bot.model.notices import Gap, Note
from bot.model.parity import FAILS_ONLY_HERE, Parity
from bot.model.quarantine import Quarantine
from bot.model.reruns import Rerun
from bot.model.results import JobLog
from bot.model.tests import IDENTITY, KEY, STATUS, TESTS

Verdict = Literal["clean", "findings", "incomplete"]
TestChange = Literal[
    "new_failures",
    # Failing, with no evidence of whose fault that is.
    "unexcused",
    "still_failing",
    "known_flaky",
    "flaky",
    "fixed",
    "newly_skipped",
    "added",
    "removed",
]
# What sets a failure apart from the others in its list.
TestReason = Literal[
    "fails_differently",
    "moved",
    "host_fault",
    "network",
    "not_reached_on_base",
    "skipped_on_base",
    "quarantined",
    "flake_failed_again",
    "history_lost",
]
CHANGES = pl.Schema(
    {
        **TESTS,
        "change": pl.String(),
        "reason": pl.String(),
        "reference_status": STATUS,
        # Set where the name is made anew in each run.
        "lasting_name": pl.String(),
        # Set for a test that fails differently.
        "base_message": pl.String(),
        "base_text": pl.String(),
        # The evidence for a known flake.
        "past_failures": pl.UInt32(),
        "past_retries": pl.UInt32(),
        "past_runs": pl.UInt32(),
        "past_pulls": pl.List(pl.Int64()),
        "past_url": pl.String(),
    }
)
# An accepted slowdown has grown once it is this many times its noise worse, and at least so much.
_NOISES_OF_GROWTH, _LEAST_GROWTH = 3, 0.05
# Where only a slowdown larger than this would fail the median benchmark, silence says nothing.
_BLIND_ABOVE = 0.5
# While more than this is awaited, a report tells only what is wrong, and so seldom changes.
FEW_AWAITED = 2


class State(StrEnum):
    """The first that applies wins."""

    WAITING = "in_progress"
    FAILURE = "failure"
    ACTION_REQUIRED = "action_required"
    NEUTRAL = "neutral"
    SUCCESS = "success"


@dataclass(frozen=True)
class Subject:
    """What a report is about. Everything is empty for files on a disk."""

    repo: str = ""
    sha: str = ""
    branch: str = ""
    pull_request: int | None = None
    # Set for a nightly or manual run, which is reported by itself.
    run_id: int | None = None


@dataclass(frozen=True)
class Baseline:
    platform: str
    sha: str
    branch: str
    run_id: int
    created_at: datetime
    url: str = ""
    # How many commits, or for a nightly how many runs, lie between it and the anchor.
    distance: int = 0
    nightly: bool = False


@dataclass(frozen=True)
class Acceptance:
    who: str
    reason: str
    concerns: frozenset[str]
    # By concern, how many times its baseline a slowdown was.
    slowdowns: dict[str, float] = field(default_factory=dict)
    # It was given before a push, and a push may lose other data.
    findings_only: bool = False


@dataclass(frozen=True)
class TestComparison:
    # The columns of `CHANGES`, some of which a report of version 1 lacks.
    changes: Frame
    # The head's tests, by status.
    totals: dict[str, int]
    # Files that the change did not touch, and whose tests no longer run.
    lost_files: tuple[str, ...] = ()
    # Of the tests that are here, failing or not.
    quarantines: tuple[Quarantine, ...] = ()

    @cached_property
    def rows(self) -> pl.DataFrame:
        return pl.concat([CHANGES.to_frame(), self.changes], how="diagonal_relaxed")

    def having(self, change: TestChange) -> pl.DataFrame:
        return self.rows.filter(self.rows["change"] == change)

    def because(self, reason: TestReason) -> pl.DataFrame:
        return self.rows.filter(self.rows["reason"] == reason)

    def count(self, change: TestChange) -> int:
        return int((self.changes["change"] == change).sum())

    def names(self, change: TestChange) -> list[tuple[str, ...]]:
        lasting = pl.coalesce("lasting_name", "name")
        rows = self.having(change)
        renamed = pl.when(pl.col("class") == pl.col("name")).then(lasting).otherwise("class")
        return rows.with_columns(renamed.alias("class"), name=lasting).select(IDENTITY).rows()


@dataclass(frozen=True)
class SuiteReport:
    name: str
    tests: TestComparison | None = None
    parity: Parity | None = None
    benchmarks: BenchmarkComparison = field(default_factory=BenchmarkComparison)
    platform_benchmarks: PlatformComparison = field(default_factory=PlatformComparison)
    # Where there is no other commit: each platform's benchmarks, counted by status.
    measured: dict[str, dict[str, int]] = field(default_factory=dict)
    versions: tuple[VersionChange, ...] = ()
    logs: tuple[JobLog, ...] = ()
    gaps: tuple[Gap, ...] = ()
    notes: tuple[Note, ...] = ()
    baselines: tuple[Baseline, ...] = ()
    # The platforms that should have had a baseline.
    without_baseline: tuple[str, ...] = ()
    waiting: tuple[str, ...] = ()
    advisory: bool = False
    acceptances: tuple[Acceptance, ...] = ()
    # Stands for all that it was worked out from, but `waiting` and `acceptances`.
    inputs: str = ""

    def test_count(self, change: TestChange) -> int:
        return self.tests.count(change) if self.tests else 0

    def count_because(self, reason: TestReason) -> int:
        return self.tests.because(reason).height if self.tests else 0

    @property
    def lost_files(self) -> tuple[str, ...]:
        return self.tests.lost_files if self.tests else ()

    @property
    def blind_below(self) -> float | None:
        """The slowdown that would pass unseen, where the benchmarks are too noisy to tell."""
        limits = [c.detectable for c in self.benchmarks.changes if c.detectable is not None]
        return median(limits) if limits and median(limits) > _BLIND_ABOVE else None

    @property
    def slowdowns(self) -> dict[str, Change]:
        """By their names among the findings."""
        regressed = self.benchmarks.having("regressed")
        return {concern_of(("benchmark", c.outcome, *c.series)): c for c in regressed}

    @cached_property
    def findings(self) -> frozenset[str]:
        """A lasting name for each, so that accepting these does not accept the next."""
        found: list[tuple[str, ...]] = [
            ("benchmark", c.outcome, *c.series) for c in self.benchmarks.findings
        ]
        if self.tests:
            found += self.tests.names("new_failures")
        for side in self.parity.platforms if self.parity else ():
            rows = (
                side.novel("stopped_agreeing") if self.tests else side.amiss.filter(FAILS_ONLY_HERE)
            )
            found += [("parity", side.platform, *key) for key in rows.select(KEY).rows()]
        return _digests(found)

    @cached_property
    def doubts(self) -> frozenset[str]:
        """What makes the result incomplete, named likewise."""
        found: list[tuple[str, ...]] = [("gap", *gap.identity) for gap in self.gaps]
        found += [("benchmark", "broken", *change.series) for change in self.benchmarks.unexcused]
        if self.tests:
            found += self.tests.names("unexcused")
        return _digests(found)

    @property
    def unjudged_failures(self) -> int:
        """With no other commit to compare, what fails without being a finding."""
        sides = self.parity.platforms if self.parity and not self.tests else ()
        broken = sum(own.get("failed", 0) + own.get("wrong", 0) for own in self.measured.values())
        return sum(side.overall.failures for side in sides) + broken

    @property
    def accepted(self) -> frozenset[str]:
        return frozenset().union(*map(self.covered_by, self.acceptances))

    def covered_by(self, acceptance: Acceptance) -> frozenset[str]:
        concerns = acceptance.concerns
        # Version 1 named a gap by its wording.
        worded = [g for g in self.gaps if concern_of(("gap", g.file or "", g.message)) in concerns]
        concerns |= _digests(("gap", *gap.identity) for gap in worded)
        grown = {
            name
            for name, change in (self.slowdowns if acceptance.slowdowns else {}).items()
            if (accepted := acceptance.slowdowns.get(name))
            if (change.cost_ratio or 0) / accepted - 1
            > max(_NOISES_OF_GROWTH * (change.noise or 0), _LEAST_GROWTH)
        }
        shown = self.findings if acceptance.findings_only else self.findings | self.doubts
        return (concerns & shown) - grown

    @property
    def verdict(self) -> Verdict:
        if self.findings:
            return "findings"
        return "incomplete" if self.doubts or self.waiting else "clean"

    @cached_property
    def state(self) -> State:
        if self.waiting:
            return State.WAITING
        if not self.advisory and self.findings - self.accepted:
            return State.FAILURE
        if not self.advisory and self.doubts - self.accepted:
            return State.ACTION_REQUIRED
        reservations = (
            *(self.findings, self.doubts, self.without_baseline, self.unjudged_failures),
            *(self.benchmarks.suspects, self.blind_below, self.lost_files),
            *(self.test_count("known_flaky"), self.count_because("fails_differently")),
            *(self.count_because("quarantined"), self.benchmarks.undirected),
        )
        return State.NEUTRAL if any(reservations) else State.SUCCESS


@dataclass(frozen=True)
class Report:
    subject: Subject
    suites: tuple[SuiteReport, ...]
    jobs: tuple[FailedJob, ...] = ()
    # What may yet bring a suite that is not here.
    waiting: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    reruns: tuple[Rerun, ...] = ()
    # Open on its branch, or for a pull request on its base.
    breakages: tuple[Breakage, ...] = ()
    # Only the App hears slash commands.
    takes_commands: bool = True

    @property
    def still_broken(self) -> tuple[Breakage, ...]:
        return () if self.subject.pull_request else self.breakages

    @property
    def unexplained_jobs(self) -> list[FailedJob]:
        return [job for job in self.jobs if not job.explained]

    def jobs_giving(self, state: State) -> list[FailedJob]:
        return [job for job in self.jobs if _state_of(job) == state]

    @property
    def all_waiting(self) -> list[str]:
        return list(dict.fromkeys([*self.waiting, *(w for s in self.suites for w in s.waiting)]))

    @property
    def verdict(self) -> Verdict:
        verdicts = {suite.verdict for suite in self.suites}
        if "findings" in verdicts or self.jobs_giving(State.FAILURE):
            return "findings"
        unsure = "incomplete" in verdicts or self.jobs_giving(State.ACTION_REQUIRED)
        return "incomplete" if unsure or self.waiting else "clean"

    @property
    def state(self) -> State:
        states = {suite.state for suite in self.suites} | set(map(_state_of, self.jobs))
        if self.waiting:
            states.add(State.WAITING)
        if not self.suites or self.still_broken:
            states.add(State.NEUTRAL)
        return next(state for state in State if state in states)


def _state_of(job: FailedJob) -> State:
    """A job whose failing tests are in a report leaves the verdict to that report."""
    if job.explained:
        return State.SUCCESS
    if not job.required or job.excuse == "also on base":
        return State.NEUTRAL
    return State.ACTION_REQUIRED if job.excuse or job.is_unproven else State.FAILURE


def concern_of(concern: tuple[str, ...]) -> str:
    return hashlib.sha256("\0".join(concern).encode(errors="replace")).hexdigest()[:20]


def _digests(concerns: Iterable[tuple[str, ...]]) -> frozenset[str]:
    return frozenset(map(concern_of, concerns))
