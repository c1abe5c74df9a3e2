"""Results on their way from files to a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from bot.model.benchmarks import Measurement
from bot.model.diagnosis import PytorchLog
from bot.model.manifest import Label, Manifest, Part
from bot.model.notices import Gap, GapKind, Note
from bot.model.stored import Frame
from bot.model.tests import CASES, TESTS, TIMINGS, distinct, with_every_outcome


@dataclass(frozen=True)
class Contents:
    """What one artifact holds, before anything is known of where it came from."""

    cases: Frame = field(default_factory=CASES.to_frame().clone)
    # Each JUnit file's name, with the time that it claims.
    reports: Mapping[str, float | None] = field(default_factory=dict)
    measurements: Sequence[Measurement] = ()
    versions: Mapping[str, str] = field(default_factory=dict)
    logs: Mapping[str, PytorchLog] = field(default_factory=dict)
    files: Sequence[str] = ()
    gaps: Sequence[Gap] = ()
    notes: Sequence[Note] = ()
    # The files whose tests were read from what a runner printed.
    printed: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "cases", with_every_outcome(self.cases))

    @property
    def has_results(self) -> bool:
        return bool(self.cases.height or self.measurements)

    def has_gap(self, *kinds: GapKind) -> bool:
        return any(gap.kind in kinds for gap in self.gaps)


@dataclass(frozen=True)
class ParsedArtifact:
    """An artifact, or a folder that stands for one."""

    name: str
    label: Label
    contents: Contents
    # What goes before the names of its files, when we speak of them.
    prefix: str = ""
    url: str = ""
    # How many later attempts have replaced it.
    age: int = 0
    # Any artifacts inside it have been split off already.
    split_up: bool = False
    # It is a path that the user named, so its name says nothing of what it holds.
    root: bool = False


@dataclass(frozen=True)
class JobLog:
    """A PyTorch-style log, and the job that wrote it."""

    name: str
    label: Label
    log: PytorchLog
    url: str = ""


@dataclass(frozen=True)
class Results:
    """One commit's results for one suite, on all its platforms."""

    tests: pl.DataFrame = field(default_factory=TESTS.to_frame().clone)
    timings: pl.DataFrame = field(default_factory=TIMINGS.to_frame().clone)
    # The failing tests with which a report ends, where the run may have stopped.
    last_failures: pl.DataFrame = field(default_factory=TESTS.to_frame().clone)
    # What failed in the attempts that re-runs replaced.
    earlier_failures: pl.DataFrame = field(default_factory=TESTS.to_frame().clone)
    measurements: Sequence[Measurement] = ()
    # The measurements that re-runs replaced, oldest first.
    earlier_attempts: Sequence[Sequence[Measurement]] = ()
    # Of all platforms together, and of each. A list uploaded by itself is every platform's.
    versions: Mapping[str, str] = field(default_factory=dict)
    platform_versions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    logs: Sequence[JobLog] = ()
    parts: Sequence[Part] = ()
    # Jobs that broke down. Each is a gap if a test of the baseline is absent within its bounds.
    breakdowns: Sequence[Gap] = ()
    gaps: Sequence[Gap] = ()
    notes: Sequence[Note] = ()

    @property
    def has_results(self) -> bool:
        return bool(self.tests.height or self.measurements)

    def test_groups(self) -> set[tuple[str, str]]:
        # Their rows stand together, so only the first of each run is looked at.
        platforms, groups = self.tests["platform"], self.tests["group"]
        begins = platforms.ne_missing(platforms.shift()) | groups.ne_missing(groups.shift())
        return set(zip(platforms.filter(begins), groups.filter(begins), strict=True))

    @property
    def manifest(self) -> Manifest:
        measured = frozenset((m.platform, m.group) for m in self.measurements)
        return Manifest(self.parts, frozenset(self.test_groups()), measured, self.gaps)

    def platforms(self) -> set[str]:
        return distinct(self.tests["platform"]) | {m.platform for m in self.measurements}


def on_platform(platform: str) -> str:
    """For messages, where the platform of a project with only one has no name."""
    return f" on {platform}" if platform else ""


def part_name(platform: str, group: str) -> str:
    return f"{group}{on_platform(platform)}" if group else platform or "the tests"


def in_part(platform: str, group: str) -> str:
    return f" in {group}{on_platform(platform)}" if group else on_platform(platform)
