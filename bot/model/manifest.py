"""What a run holds, in brief: enough to choose a baseline, and to tell what a later run lacks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.model.ci import Job, Run
from bot.model.notices import Gap, Note

# A platform and a group.
Place = tuple[str, str]
# An `UploadingJob` names at most this many failures.
MOST_NAMES = 1000


@dataclass(frozen=True)
class Label:
    """What an artifact's name says about it."""

    platform: str = ""
    group: str = ""
    shard: int | None = None
    shards: int | None = None
    job: int | None = None
    attempt: int | None = None
    pytorch: bool = False

    @property
    def slot(self) -> "Label":
        """The label that every attempt at this shard shares."""
        return replace(self, job=None, attempt=None)

    @property
    def slice(self) -> str:
        if self.shard is None:
            return ""
        return f"{self.shard}/{self.shards}" if self.shards else str(self.shard)


@dataclass(frozen=True)
class Part:
    """One artifact of a run."""

    label: Label
    name: str = ""
    # The same on every run. Empty where the name says nothing, or the label says all.
    stable_name: str = ""
    has_results: bool = False
    # The names of a few of its tests and benchmarks, by which a renamed artifact is known.
    samples: tuple[str, ...] = ()
    files_with_tests: frozenset[str] = frozenset()
    other_files: frozenset[str] = frozenset()


@dataclass(frozen=True)
class UploadingJob:
    job: Job
    label: Label
    # What fails in the artifact.
    failures: frozenset[str]
    # No other failed job could have written it.
    alone: bool
    # Its log was read for failures, which are in the report too.
    logged: bool = False
    # The names of all that failed there, if only at first or inside another test.
    went_wrong: frozenset[str] = frozenset()
    # Their classes and files.
    places: frozenset[str] = frozenset()
    # Checksums of the lines of the first few of those failures.
    said: frozenset[int] = frozenset()


@dataclass(frozen=True)
class MeasuringJob:
    run: Run
    job: Job
    platform: str
    benchmarks: frozenset[str]


@dataclass(frozen=True)
class Manifest:
    """The results of one suite in one run, or in all the runs of a commit."""

    # Every artifact that arrived, readable or not.
    parts: Sequence[Part] = ()
    tested: frozenset[Place] = frozenset()
    measured: frozenset[Place] = frozenset()
    gaps: Sequence[Gap] = ()

    # The rest is set only in the manifest of one run's artifacts, which a report is planned from.
    # The platforms that their names give, but for mere lists of packages.
    uploaded: frozenset[str] = frozenset()
    # By such a platform, a checksum for each benchmark.
    benchmarks: Mapping[str, set[int]] = field(default_factory=dict)
    # The names of the failing tests.
    failing: frozenset[str] = frozenset()
    uploaders: Sequence[UploadingJob] = ()
    measuring_jobs: Sequence[MeasuringJob] = ()
    # On the artifacts that were passed over.
    notes: Sequence[Note] = ()

    @property
    def platforms(self) -> set[str]:
        """Those that have results."""
        return {platform for platform, _ in self.tested | self.measured}

    @property
    def labels(self) -> set[Label]:
        return {part.label for part in self.parts}

    @property
    def uploads(self) -> dict[Label, str]:
        """By slot, the names of the artifacts that hold results."""
        return {part.label.slot: part.name for part in self.parts if part.has_results}
