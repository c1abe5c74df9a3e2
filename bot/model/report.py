"""What we found. The state is derived from the parts, never assigned."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Literal

import polars as pl

from bot.model.changes import BenchmarkComparison, PlatformComparison, VersionChange
from bot.model.diagnosis import FailedJob
from bot.model.frames import Frame
from bot.model.notices import Gap, Note
from bot.model.parity import FAILS_ONLY_HERE, Parity
from bot.model.results import JobLog
from bot.model.tests import IDENTITY, KEY

Verdict = Literal["clean", "findings", "incomplete"]
TestChange = Literal[
    "new_failures",
    # Failing, with no baseline to say whether that is new.
    "unexcused",
    "still_failing",
    "known_flaky",
    "flaky",
    "fixed",
    "newly_skipped",
    "added",
    "removed",
]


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


@dataclass(frozen=True)
class TestComparison:
    # The columns of `TESTS`, then `change`, `reference_status`, `past_failures` and `past_runs`.
    changes: Frame
    # The head's tests, by status.
    totals: dict[str, int]

    def having(self, change: TestChange) -> pl.DataFrame:
        return self.changes.filter(pl.col("change") == change)

    def count(self, change: TestChange) -> int:
        return int((self.changes["change"] == change).sum())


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

    def test_count(self, change: TestChange) -> int:
        return self.tests.count(change) if self.tests else 0

    @cached_property
    def findings(self) -> frozenset[str]:
        """A lasting name for each, so that accepting these does not accept the next."""
        found: list[tuple[str, ...]] = [
            ("benchmark", c.outcome, *c.series) for c in self.benchmarks.findings
        ]
        if self.tests:
            found += self.tests.having("new_failures").select(IDENTITY).rows()
        for side in self.parity.platforms if self.parity else ():
            rows = (
                side.novel("stopped_agreeing") if self.tests else side.rows.filter(FAILS_ONLY_HERE)
            )
            found += [("parity", side.platform, *key) for key in rows.select(KEY).rows()]
        return _digests(found)

    @cached_property
    def doubts(self) -> frozenset[str]:
        """What makes the result incomplete, named likewise."""
        found: list[tuple[str, ...]] = [("gap", *gap.identity) for gap in self.gaps]
        found += [("benchmark", "broken", *change.series) for change in self.benchmarks.unexcused]
        if self.tests:
            found += self.tests.having("unexcused").select(IDENTITY).rows()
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
        """Version 1 named a gap by its wording."""
        by_wording = [
            ("gap", *gap.identity)
            for gap in self.gaps
            if _digests([("gap", gap.file or "", gap.message)]) <= acceptance.concerns
        ]
        return (acceptance.concerns | _digests(by_wording)) & (self.findings | self.doubts)

    @property
    def verdict(self) -> Verdict:
        if self.findings:
            return "findings"
        return "incomplete" if self.doubts or self.waiting else "clean"

    @property
    def state(self) -> State:
        if self.waiting:
            return State.WAITING
        if not self.advisory and self.findings - self.accepted:
            return State.FAILURE
        if not self.advisory and self.doubts - self.accepted:
            return State.ACTION_REQUIRED
        unsure = self.without_baseline or self.benchmarks.suspects or self.test_count("known_flaky")
        unsure = unsure or self.unjudged_failures
        return State.NEUTRAL if self.findings or self.doubts or unsure else State.SUCCESS


@dataclass(frozen=True)
class Report:
    subject: Subject
    suites: tuple[SuiteReport, ...]
    jobs: tuple[FailedJob, ...] = ()
    # What may yet bring a suite that is not here.
    waiting: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def unexplained_jobs(self) -> list[FailedJob]:
        return [job for job in self.jobs if not job.explained]

    @property
    def all_waiting(self) -> list[str]:
        return list(dict.fromkeys([*self.waiting, *(w for s in self.suites for w in s.waiting)]))

    @property
    def verdict(self) -> Verdict:
        verdicts = {suite.verdict for suite in self.suites}
        if "findings" in verdicts:
            return "findings"
        return "incomplete" if "incomplete" in verdicts or self.waiting else "clean"

    @property
    def state(self) -> State:
        states = {suite.state for suite in self.suites}
        if self.waiting:
            states.add(State.WAITING)
        if self.unexplained_jobs or not self.suites:
            states.add(State.NEUTRAL)
        return next(state for state in State if state in states)


def _digests(concerns: Iterable[tuple[str, ...]]) -> frozenset[str]:
    return frozenset(
        hashlib.sha256("\0".join(concern).encode(errors="replace")).hexdigest()[:20]
        for concern in concerns
    )
