"""What we found. The state is derived from the parts, never assigned."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Literal

import polars as pl

from bot.model.benchmarks import BenchmarkComparison, PlatformComparison, VersionChange
from bot.model.breakages import Breakage
from bot.model.caching import cached_property
from bot.model.diagnosis import FailedJob, OpenCheck
from bot.model.findings import (
    NONE,
    NOTE,
    REASONS,
    Acceptance,
    Finding,
    Quarantine,
    Rerun,
    State,
    Verdict,
    Waiver,
    concern_of,
    key_of,
    state_of,
    verdict_of,
    waived,
)
from bot.model.notices import Gap, Note
from bot.model.parity import Parity
from bot.model.results import JobLog
from bot.model.stored import Frame, LargeFrame
from bot.model.tests import KEY, STATUS, TESTS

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
NotRunReason = Literal[
    "stopped_by_a_job", "optional_results", "skipped_by_filter", "skipped_jobs", "not_applicable"
]
CHANGES = pl.Schema(
    {
        **TESTS,
        "change": pl.String(),
        # What sets it apart from the others in its list. For a failure, a key of `REASONS`.
        "reason": pl.String(),
        "reference_status": STATUS,
        # It no longer runs, or is now expected to fail, and has not merely moved.
        "switched_off": pl.Boolean(),
        # Set where the name changes from run to run.
        "lasting_name": pl.String(),
        # For a test that holds several failures, the name of one that is new.
        "new_part": pl.String(),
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
# The reason of a failing test that has none of its own.
USUAL_REASONS: dict[TestChange, str] = {
    "new_failures": "new_failure",
    "unexcused": "no_baseline",
    "known_flaky": "known_flake",
    "still_failing": "same_on_base",
}
FEW_AWAITED = 2


@dataclass(frozen=True)
class Subject:
    """What a report is about. Everything is empty for files on a disk."""

    repo: str = ""
    sha: str = ""
    branch: str = ""
    pull_request: int | None = None
    # These two are set for a nightly or manual run, which is reported by itself.
    run_id: int | None = None
    workflow: str = ""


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
class TestComparison:
    # The columns of `CHANGES`, some of which a report of version 1 lacks.
    changes: Frame
    # The head's tests, by status.
    totals: dict[str, int]
    # Only stored reports have these: untouched files whose tests no longer ran. They are gaps now.
    lost_files: tuple[str, ...] = ()
    # Of the tests that are here, failing or not.
    quarantines: tuple[Quarantine, ...] = ()
    # The tests that became much slower, if any did, with `seconds` and `base_seconds`.
    slower: Frame | None = None
    # By file, the markers of an expected failure that only the change's diff shows.
    xfail_markers: dict[str, int] = field(default_factory=dict)

    @cached_property
    def rows(self) -> pl.DataFrame:
        return pl.concat([CHANGES.to_frame(), self.changes], how="diagonal_relaxed")

    def having(self, change: TestChange) -> pl.DataFrame:
        return self.rows.filter(self.rows["change"] == change)

    def because(self, reason: str) -> pl.DataFrame:
        return self.rows.filter(self.rows["reason"] == reason)

    def count(self, change: TestChange) -> int:
        return int((self.changes["change"] == change).sum())

    def findings(self, suite: str) -> Iterator[Finding]:
        finding = partial(Finding, "test", suite=suite)
        stable = pl.coalesce("lasting_name", "name")
        renamed = pl.when(pl.col("class") == pl.col("name")).then(stable).otherwise("class")
        told = [name for name, reason in REASONS.items() if reason.effect != NONE]
        usual = pl.col("change").replace_strict(USUAL_REASONS, default=None)
        failures = self.rows.with_columns(pl.col("reason").fill_null(usual))
        for reason, name, *test in (
            failures.filter(pl.col("reason").is_in(told))
            .select("reason", "name", "platform", "group", "file", renamed.alias("class"), stable)
            .rows()
        ):
            row = REASONS[reason]
            key = "" if row.effect == NOTE else key_of("test", test)
            waiver: Waiver | None = "quarantine" if reason == "quarantined" else None
            yield finding(reason, key, waived_by=waiver, rerun=row.rerun, item=(test[0], name))
        how = pl.when(pl.col("change") == "removed").then("change").otherwise("status")
        off = self.rows.filter("switched_off").select(*KEY, how=how.cast(pl.String)).unique()
        for reason, count in off["how"].value_counts().rows():
            yield finding(reason, count=count)
        if self.xfail_markers:
            yield finding("xfailed", count=sum(self.xfail_markers.values()))
        if self.lost_files:
            yield finding("lost_file_noted", count=len(self.lost_files))


@dataclass(frozen=True)
class NotRun:
    """Results that are absent for a known reason."""

    reason: NotRunReason
    # Such as "tests on rocm".
    what: str
    # The jobs that failed, or that were skipped.
    jobs: tuple[str, ...] = ()
    # The gaps that this explains, and that are not reported.
    gaps: tuple[Gap, ...] = ()

    @property
    def finding(self) -> Finding:
        return Finding("gap", self.reason, detail=self.what)


@dataclass(frozen=True)
class Unbased:
    """A workflow that has results for a pull request, and none on the base to compare them with."""

    workflow: str
    branch: str
    platforms: tuple[str, ...]
    # It did run there, at or before the pull request's base.
    has_run: bool
    # It is another CI's pipeline.
    is_sent: bool = False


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
    not_run: tuple[NotRun, ...] = ()
    notes: tuple[Note, ...] = ()
    baselines: tuple[Baseline, ...] = ()
    # The platforms that should have had a baseline.
    without_baseline: tuple[str, ...] = ()
    unbased: tuple[Unbased, ...] = ()
    waiting: tuple[str, ...] = ()
    advisory: bool = False
    acceptances: tuple[Acceptance, ...] = ()
    # Stands for all that it was worked out from, but `waiting` and `acceptances`.
    inputs: str = ""
    # The commit of the base branch that Actions merged a pull request into, to test it.
    merged_into: str = ""
    # The slowest tests, files and shards. Only the dashboard reads it.
    times: LargeFrame | None = field(default=None, compare=False)

    def test_count(self, change: TestChange) -> int:
        return self.tests.count(change) if self.tests else 0

    @property
    def has_results(self) -> bool:
        benchmarks = self.benchmarks
        measured = benchmarks.changes or benchmarks.without_baseline or benchmarks.unexcused
        return bool(measured or self.measured or self.parity or (self.tests and self.tests.totals))

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        others = (replace(finding, suite=self.name) for finding in self._other_findings())
        own = chain(self.tests.findings(self.name) if self.tests else (), others)
        return tuple(waived(finding, self.acceptances, self.advisory) for finding in own)

    def _other_findings(self) -> Iterator[Finding]:
        yield from self.parity.findings(has_base=bool(self.tests)) if self.parity else ()
        yield from self.benchmarks.findings()
        yield from (gap.finding for gap in self.gaps)
        yield from (each.finding for each in self.not_run)
        broken = sum(own.get("failed", 0) + own.get("wrong", 0) for own in self.measured.values())
        if broken:
            yield Finding("benchmark", "unjudged", count=broken)
        if self.without_baseline:
            yield Finding("gap", "without_baseline")

    def __post_init__(self) -> None:
        # The first release's acceptances named a gap by its wording, and not by its key.
        gaps = self.gaps if self.acceptances else ()
        keys = [(concern_of(("gap", g.file or "", g.message)), g.finding.key) for g in gaps]
        acceptances = tuple(
            replace(
                each, concerns=each.concerns | {key for old, key in keys if old in each.concerns}
            )
            for each in self.acceptances
        )
        object.__setattr__(self, "acceptances", acceptances)

    @property
    def verdict(self) -> Verdict:
        return verdict_of((each.own_effect for each in self.findings), bool(self.waiting))

    @cached_property
    def state(self) -> State:
        return State.WAITING if self.waiting else state_of(self.findings)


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
    # `/parity rerun` would find a job to run again.
    can_rerun: bool = False
    open_checks: tuple[OpenCheck, ...] = ()
    # These three are about what belongs to none of the suites.
    gaps: tuple[Gap, ...] = ()
    not_run: tuple[NotRun, ...] = ()
    acceptances: tuple[Acceptance, ...] = ()
    # For showing it after its verdict was taken back: the words that replace its headline.
    withdrawn: str = ""
    # While more than this is awaited, it tells only what is wrong, and so seldom changes.
    most_awaited: int = FEW_AWAITED

    @cached_property
    def own_findings(self) -> tuple[Finding, ...]:
        """Those that belong to no suite."""
        findings = [
            *(finding for job in self.jobs if (finding := job.finding)),
            *(check.finding for check in self.open_checks),
            *(gap.finding for gap in self.gaps),
            *(each.finding for each in self.not_run),
        ]
        return tuple(waived(finding, self.acceptances) for finding in findings)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (*(each for suite in self.suites for each in suite.findings), *self.own_findings)

    @property
    def concerns(self) -> dict[str, list[str]]:
        """By suite, the keys of all that can be accepted."""
        keys: dict[str, set[str]] = {suite.name: set() for suite in self.suites}
        for finding in (each for each in self.findings if each.key):
            keys.setdefault(finding.suite, set()).add(finding.key)
        return {suite: sorted(own) for suite, own in keys.items()}

    @property
    def still_broken(self) -> tuple[Breakage, ...]:
        return () if self.subject.pull_request else self.breakages

    @property
    def unexplained_jobs(self) -> list[FailedJob]:
        return [job for job in self.jobs if not job.explained]

    @property
    def all_gaps(self) -> list[Gap]:
        return [*(gap for suite in self.suites for gap in suite.gaps), *self.gaps]

    @property
    def all_waiting(self) -> list[str]:
        return list(dict.fromkeys([*self.waiting, *(w for s in self.suites for w in s.waiting)]))

    @property
    def verdict(self) -> Verdict:
        """What was found, whether or not it was waived."""
        return verdict_of((each.own_effect for each in self.findings), bool(self.all_waiting))

    @cached_property
    def state(self) -> State:
        if self.all_waiting:
            return State.WAITING
        state = state_of(self.findings)
        is_clear = self.suites and not self.still_broken
        return State.NEUTRAL if state == State.SUCCESS and not is_clear else state
