"""A branch's past: its trusted runs, which of them count, and what was read from them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from operator import attrgetter
from typing import Literal

import polars as pl

from bot.model.benchmarks import Measurement, Series
from bot.model.tests import IDENTITY, KEY, STATUS

# How many runs count. The noise detector learns nothing more from a longer past, and creep is
# measured against the level of 100 runs ago.
TEST_RUNS, BENCHMARK_RUNS, BREAKAGE_RUNS = 50, 100, 150
UNDATED = datetime.fromtimestamp(0, UTC)

POINT_SCHEMA = pl.Schema(
    {
        **dict.fromkeys((*Series._fields, "unit", "better", "hardware"), pl.String()),
        "value": pl.Float64(),
    }
)
# Each test that failed in a run, if only at first.
FAILURES = pl.Schema(dict.fromkeys([*IDENTITY, "fingerprint", "error"], pl.String))
# How a test did in one run. `run` counts from the oldest. A pull request has its number instead.
PAST_RESULTS = pl.Schema(
    {
        **FAILURES,
        "status": STATUS,
        "flaky": pl.Boolean(),
        "seconds": pl.Float64(),
        "path": pl.String(),
        "run": pl.Int32(),
        # Equal for the runs of one line.
        "line": pl.Int32(),
        "sha": pl.String(),
        "url": pl.String(),
        "pull_request": pl.Int64(),
    }
)
# What people wrote into an earlier status CSV.
REMARKS = pl.Schema(dict.fromkeys([*KEY, "reason", "assignee", "comments"], pl.String))

ItemKind = Literal["test", "parity", "benchmark", "slowdown", "creep", "job"]
# A breakage names its runs, and is stored without these fields of theirs.
_UNSTORED = {"exclude": True}


@dataclass(frozen=True, order=True, slots=True)
class Item:
    """Something that has a history, and can break: a test, a benchmark or a job."""

    kind: ItemKind
    # A test's identity, a benchmark's series, or a job's workflow and name.
    key: tuple[str, ...]

    @property
    def platform(self) -> str:
        return "" if self.kind == "job" else self.key[0]

    @property
    def place(self) -> tuple[str, ...]:
        """Its platform and group, or a job's workflow."""
        return self.key[:1] if self.kind == "job" else self.key[:2]

    @property
    def names(self) -> tuple[str, ...]:
        """What it is called in that place. All of a benchmark's metrics have the same names."""
        return self.key[1:] if self.kind == "job" else self.key[2:5]

    @property
    def name(self) -> str:
        return self.names[-1 if self.kind in ("test", "parity") else 0]

    def on(self, platform: str) -> "Item":
        return Item(self.kind, (platform, *self.key[1:]))


@dataclass(frozen=True)
class PastRun:
    """One suite's share of a trusted run, or an entry of imported history."""

    sha: str
    # 0 for what was imported.
    run_id: int = 0
    created_at: datetime = UNDATED
    url: str = ""
    workflow: str = ""
    # A nightly or manual run, which is reported by itself.
    standalone: bool = False
    # We saw it end, and did not come upon it while filling in the past.
    live: bool = False

    # The platforms that have tests, and those that have benchmarks.
    tested: Sequence[str] = field(default=(), compare=False, metadata=_UNSTORED)
    measured: Sequence[str] = field(default=(), compare=False, metadata=_UNSTORED)
    has_failures: bool = field(default=False, compare=False, metadata=_UNSTORED)
    # By platform and package.
    versions: Mapping[str, Mapping[str, str]] = field(
        default_factory=dict, compare=False, metadata=_UNSTORED
    )
    # Where its results are, and its `RunFacts`. Each is new whenever it is written again.
    folder: str = field(default="", compare=False, metadata=_UNSTORED)
    facts_folder: str = field(default="", compare=False, metadata=_UNSTORED)

    @property
    def line(self) -> tuple[str, bool]:
        """Runs of one line run the same things. A workflow may run more by night than on a push."""
        return self.workflow, self.standalone


@dataclass(frozen=True)
class Window:
    """Which past runs count. Each line has its own share, so that a busy one crowds out none."""

    most: int
    # By platform, the time before which runs count. A platform that it lacks has none.
    before: Mapping[str, datetime] | None = None
    # The workflows whose lines have their own share. None is all of them.
    workflows: Collection[str] | None = None
    # Every run from this time on counts too, and a third as many as `most` before it.
    back_to: datetime | None = None

    def tested(self, runs: Sequence[PastRun]) -> list[PastRun]:
        """Gives the runs whose tests count, each with only the platforms that count."""
        return [replace(run, tested=own) for run, own in self._chosen(runs, attrgetter("tested"))]

    def measured(self, runs: Sequence[PastRun]) -> list[PastRun]:
        """Gives the same for benchmarks."""
        chosen = self._chosen(runs, attrgetter("measured"))
        return [replace(run, measured=own) for run, own in chosen]

    def every(self, runs: Sequence[PastRun]) -> list[PastRun]:
        """Gives the runs that count, whatever they hold."""
        return [run for run, _ in self._chosen(runs, lambda _: [""])]

    def _chosen(
        self, runs: Sequence[PastRun], platforms_of: Callable[[PastRun], Sequence[str]]
    ) -> list[tuple[PastRun, list[str]]]:
        """Both `runs` and the answer are oldest first."""
        taken, older, chosen = Counter[object](), Counter[object](), []
        for run in reversed(runs):
            has_share = run.workflow and (self.workflows is None or run.workflow in self.workflows)
            platforms = []
            for platform in self._in_time(run, platforms_of(run)):
                share = (run.line, platform) if has_share else platform
                if taken[share] < self.most or (self.back_to and older[share] < self.most // 3):
                    platforms.append(platform)
                    taken.update({share, platform})
                    older.update(
                        {share, platform} if run.created_at < (self.back_to or UNDATED) else ()
                    )
            if platforms:
                chosen.append((run, platforms))
        return chosen[::-1]

    def _in_time(self, run: PastRun, platforms: Sequence[str]) -> Sequence[str]:
        if self.before is None:
            return platforms
        # Imported history names no platform.
        otherwise = UNDATED if run.run_id else min(self.before.values())
        return [each for each in platforms if run.created_at < self.before.get(each, otherwise)]


@dataclass(frozen=True, eq=False)
class PastResults:
    """How some tests did in the runs that covered them."""

    # Oldest first. The rows' `run` is an index into these.
    runs: Sequence[PastRun] = ()
    rows: pl.DataFrame = field(default_factory=PAST_RESULTS.to_frame)
    # Those whose files are gone. Here `has_failures` says that one of these tests may have failed.
    lost: Sequence[PastRun] = ()


@dataclass(frozen=True, eq=False)
class PastValues:
    """What the benchmarks measured. A run may hold only some platforms."""

    # Oldest first.
    runs: Sequence[PastRun]
    # The columns of `POINT_SCHEMA`, and `run`, an index into `runs`.
    points: pl.DataFrame
    lost: Sequence[PastRun] = ()


def past_rows(*parts: pl.DataFrame) -> pl.DataFrame:
    """Gives one table of `PAST_RESULTS`, from parts that may each lack some columns."""
    whole = pl.concat([PAST_RESULTS.to_frame(), *parts], how="diagonal_relaxed")
    return whole.select(PAST_RESULTS.names()).cast(PAST_RESULTS)


def history_points(measurements: Iterable[Measurement]) -> pl.DataFrame:
    """Gives the measurements that are worth remembering: those that worked and can be judged."""
    kept = [m for m in measurements if m.status == "ok" and not m.context and m.value is not None]
    kept = [m for m in kept if not (m.failures and m.failures.are_most)]
    columns = {column: list(map(attrgetter(column), kept)) for column in POINT_SCHEMA}
    return pl.DataFrame(columns, POINT_SCHEMA, strict=False)


def history_of(runs: Sequence[tuple[PastRun, pl.DataFrame]]) -> PastValues:
    frames = [points for _, points in runs] or [POINT_SCHEMA.to_frame()]
    index = pl.concat(pl.repeat(run, len(points), eager=True) for run, points in enumerate(frames))
    return PastValues(tuple(run for run, _ in runs), pl.concat(frames).with_columns(run=index))


NO_HISTORY = PastValues((), pl.DataFrame(schema={**POINT_SCHEMA, "run": pl.Int32()}))
