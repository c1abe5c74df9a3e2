"""Everything that a report is worked out from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from bot.config.schema import SuiteConfig
from bot.model.breakages import Breakage
from bot.model.ci import Run
from bot.model.diagnosis import Diagnosis, FailedJob, OpenCheck
from bot.model.findings import Acceptance, Quarantine
from bot.model.history import NO_HISTORY, PastResults, PastValues
from bot.model.manifest import Label, MeasuringJob, Place, UploadingJob
from bot.model.notices import Gap, Scope
from bot.model.report import (
    FEW_AWAITED,
    Baseline,
    NotRun,
    NotRunReason,
    Subject,
    SuiteReport,
    Unbased,
)
from bot.model.results import Results


@dataclass(frozen=True)
class Absence:
    """An artifact that a workflow usually uploads and did not, and what became of its jobs."""

    label: Label
    workflow: str
    # None where nothing explains it. A job that stopped it may still have an excuse.
    reason: NotRunReason | None = None
    # The jobs that failed, or that were skipped.
    jobs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ending:
    """What a failed job's log says of the test run that gave some results."""

    side: Literal["head", "base"]
    scope: Scope
    # None where the log does not say.
    stopped_early: bool | None


@dataclass(frozen=True)
class SuiteEvidence:
    name: str
    config: SuiteConfig
    head: Results
    base: Results = field(default_factory=Results)
    # Where `base` came from. None says that it stands for every platform, as a folder does.
    baselines: Sequence[Baseline] | None = None
    unbased: Sequence[Unbased] = ()
    # Platforms are set against each other, and there is no other commit.
    platforms_only: bool = False
    # As in `SuiteReport`.
    merged_into: str = ""
    # A manual run, which may cover part of the suite on purpose.
    partial: bool = False
    waiting: Sequence[str] = ()
    history: PastValues = NO_HISTORY
    past_failures: PastResults = field(default_factory=PastResults)
    remarks: pl.DataFrame | None = None
    acceptances: Sequence[Acceptance] = ()
    uploaders: Sequence[UploadingJob] = ()
    # `evaluate` works these out from the uploaders and the failed jobs.
    endings: Sequence[Ending] = ()
    measuring_jobs: Sequence[MeasuringJob] = ()
    quarantines: Sequence[Quarantine] = ()
    # Known flakes are run again, so one that has failed twice is no longer excused.
    reruns_flakes: bool = False
    # What the change edited, added or deleted. None where that is not known.
    changed_files: Sequence[str] | None = None
    # Likewise for the commits between the baseline and the change.
    changed_on_base: Sequence[str] | None = ()
    # By file, the markers of an expected failure that the change adds, and that no report shows.
    xfail_markers: Mapping[str, int] = field(default_factory=dict)
    absences: Sequence[Absence] = ()
    # The baseline's places for the runs that lack no artifact. No absence explains a gap there.
    owed: Collection[Place] = ()
    # The names of the head's failing tests, which are known even where `head` is left out.
    failing: Collection[str] = ()
    # Stands for all of the above but `waiting` and `acceptances`. Empty where that is not known.
    inputs: str = ""
    # What those same inputs gave before. The results are then left out.
    evaluated: SuiteReport | None = None


@dataclass(frozen=True)
class JobEvidence:
    """A failed job, or another App's failed check, before anything is said of whose fault it is."""

    job: FailedJob
    id: int = 0
    run: Run | None = None
    # Its failures on the base.
    on_base: Sequence[Diagnosis] = ()
    passes_on_base: bool = False
    # Its workflow's latest runs on the base branch, in order: whether it failed just so in each,
    # and whether the run ended green.
    earlier_runs: Sequence[tuple[bool, bool]] = ()


@dataclass(frozen=True)
class Evidence:
    subject: Subject
    suites: Sequence[SuiteEvidence]
    jobs: Sequence[JobEvidence] = ()
    waiting: Sequence[str] = ()
    warnings: Sequence[str] = ()
    breakages: Sequence[Breakage] = ()
    open_checks: Sequence[OpenCheck] = ()
    # The names of those among them that are worth waiting for.
    awaited_checks: Sequence[str] = ()
    # These three are about what belongs to none of the suites.
    gaps: Sequence[Gap] = ()
    not_run: Sequence[NotRun] = ()
    acceptances: Sequence[Acceptance] = ()
    most_awaited: int = FEW_AWAITED
