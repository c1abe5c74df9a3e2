"""Benchmark results, and what became of them between commits, platforms or a branch's runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from statistics import median
from typing import Literal, NamedTuple

from bot.model.findings import NOTE, REASONS, Finding, key_of
from bot.model.notices import Gap, Note
from bot.model.units import Better, direction, is_time, names_a_spread

MeasurementStatus = Literal["ok", "failed", "wrong", "untimed"]


class Series(NamedTuple):
    """What makes two measurements comparable from run to run."""

    platform: str
    group: str
    name: str
    case: str
    variant: str
    metric: str


@dataclass(frozen=True, slots=True)
class FailureCount:
    """How many of a benchmark's requests or checks failed."""

    failed: int
    # 0 where the file does not say.
    total: int = 0

    @property
    def are_most(self) -> bool:
        return 2 * self.failed > self.total > 0

    def __str__(self) -> str:
        return f"{self.failed:,} of {self.total:,}" if self.total else f"{self.failed:,}"


@dataclass(slots=True)
class Measurement:
    name: str
    metric: str
    value: float | None
    unit: str = ""
    better: Better | None = None
    status: MeasurementStatus = "ok"
    samples: tuple[float, ...] = ()
    case: str = ""
    variant: str = ""
    group: str = ""
    platform: str = ""
    # The file that it was read from.
    source: str = ""
    # The device or CPU, as `machine` describes it. Never a host name.
    hardware: str = ""
    # A shell command that reproduces it.
    command: str = ""
    # Why it failed or is wrong.
    detail: str = ""
    # A count that is the same on every run, such as allocations or a size.
    exact: bool = False
    # Explains or restates another metric (dispatch counts, a rate beside its time): never judged.
    context: bool = False
    # Equal for the same work in different tools, such as a gemm in BOO and in hipblaslt-bench.
    problem: str = ""
    # Of the benchmark's own code, where the tool records it. Values of two versions do not compare.
    version: str = ""
    # How many rows of a table this stands for, where a row was repeated.
    rows: int = 1
    # Set where it ran in turn with its base.
    paired: "Paired | None" = None
    # How often the code ran, where the harness chooses that so as to fill a time.
    rounds: int = 0
    # That time in seconds, where the file gives it.
    time_allowed: float = 0
    failures: FailureCount | None = None
    # It is another row's spread, though its metric's name does not say so.
    spread: bool = False
    # What sets it apart from the same series in another file, such as a request rate.
    settings: str = ""

    def __reduce__(self) -> tuple[type["Measurement"], tuple[object, ...]]:
        """Has it copied and pickled as its fields in order, which is several times faster."""
        return Measurement, _EVERY_FIELD(self)

    @property
    def is_spread(self) -> bool:
        return self.spread or names_a_spread(self.metric)

    @property
    def series(self) -> Series:
        return Series(self.platform, self.group, self.name, self.case, self.variant, self.metric)


_EVERY_FIELD = attrgetter(*(each.name for each in fields(Measurement)))


@dataclass(frozen=True, slots=True)
class Paired:
    """The other side of a benchmark that `paritybot bench` ran, and the values of both."""

    base: Measurement | None = None
    # By the id of a call of `paritybot bench`: the base's and the head's value in each pair.
    sittings: dict[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    threshold: float | None = None
    # False where only the base has this benchmark.
    on_head: bool = True

    @property
    def values(self) -> list[tuple[float, float]]:
        return [pair for pairs in self.sittings.values() for pair in pairs]


def failures_of_all(repeats: Sequence[Measurement]) -> FailureCount | None:
    """Gives the requests or checks that failed in all of a benchmark's runs together."""
    if not (counts := [row.failures for row in repeats if row.failures]):
        return None
    return FailureCount(sum(each.failed for each in counts), sum(each.total for each in counts))


class Pair(NamedTuple):
    series: Series
    base: Measurement | None
    head: Measurement | None


Outcome = Literal[
    "regressed",
    "suspect",
    "unsettled",
    "improved",
    "unchanged",
    "changed",
    "broken",
    "fixed",
    "still_failing",
    "added",
    "removed",
]
# What raised or lowered a verdict, beyond the size of the change.
Reason = Literal[
    "reference_slowed",
    "is_reference",
    "within_spread",
    "confirmed",
    "not_repeated",
    "beyond_machine",
    "disturbed",
    "spread",
]
_SPEED_METRICS = ("speedup", "throughput", "latency", "time")
# Where only a slowdown larger than this would fail the median benchmark, silence says nothing.
_BLIND_ABOVE = 0.5


@dataclass(frozen=True, slots=True)
class Change:
    platform: str
    group: str
    name: str
    case: str
    variant: str
    metric: str
    # Of `base`, `head` and `recent` alike.
    unit: str
    base: float | None
    head: float | None
    # head / base - 1. None where base is 0, or a side is absent or did not work.
    change: float | None
    outcome: Outcome
    better: Better | None = None
    # The head's, where it has this row.
    status: MeasurementStatus | None = None
    # A shell command that reproduces it.
    command: str = ""
    # Why it failed, or what else changed with it. May hold text from the artifact.
    detail: str = ""
    # A `Reason`. For a failure, a key of `REASONS` where it is not the usual one for its outcome.
    reason: str | None = None
    # Measured only so that other variants can be read against it, as the `reference` is.
    yardstick: bool = False
    # The baseline ran on another kind of machine.
    other_hardware: bool = False
    # The usual run-to-run noise and the smallest slowdown that would have been `regressed`,
    # as fractions. None where history did not judge it.
    noise: float | None = None
    detectable: float | None = None
    # The last runs, oldest first and ending with the head. Kept only for rows that moved.
    recent: tuple[float, ...] = ()
    # Why it failed on the base, where that is another error.
    base_detail: str = ""
    # From paired runs: how many pairs, and the 95% interval of `change` if they are enough for one.
    pairs: int | None = None
    low: float | None = None
    high: float | None = None
    # The logarithm of how many times worse the head was in each pair. Not kept if `unchanged`.
    by_pair: tuple[float, ...] = ()
    # The head's, where any of its requests or checks failed.
    failures: FailureCount | None = None

    @property
    def series(self) -> Series:
        return Series(self.platform, self.group, self.name, self.case, self.variant, self.metric)

    @property
    def benchmark(self) -> tuple[str, ...]:
        """Equal for the several metrics of one benchmark."""
        return (self.platform, self.group, self.name, self.case, self.variant)

    @property
    def cost_ratio(self) -> float | None:
        """Above 1 where the head is worse, whichever way the metric points."""
        if self.better is None or not self.base or not self.head or min(self.base, self.head) < 0:
            return None
        return self.head / self.base if self.better == "lower" else self.base / self.head

    @property
    def could_hide(self) -> float | None:
        """Gives the largest slowdown within its interval, as a fraction."""
        if self.low is None or self.high is None:
            return None
        worst = {"lower": self.high, "higher": -self.low, None: max(self.high, -self.low)}
        return max(worst[self.better], 0)

    @property
    def may_be_a_spike(self) -> bool:
        """Tells whether it is a noisy benchmark's slowdown that only one attempt has shown.

        One attempt cannot tell a record spike from a slowdown, and most false alarms are those.
        """
        return self.outcome == "regressed" and bool(self.noise) and self.reason != "confirmed"

    @property
    def lacks_a_direction(self) -> bool:
        """Tells whether it would be judged, if anything said which way is better."""
        return self.better is None and not self.yardstick and self.reason != "spread"

    @property
    def is_speed(self) -> bool:
        """Whether worse means slower. More memory is worse, but it is not slower."""
        named = any(word in self.metric.lower() for word in _SPEED_METRICS)
        if self.better == "lower":
            return is_time(self.unit) or (not self.unit and named)
        return self.better == "higher" and (direction(self.unit) == "higher" or named)


def about_speed(changes: Sequence[Change]) -> bool:
    """Whether each of these benchmarks changed in speed."""
    return {c.benchmark for c in changes} == {c.benchmark for c in changes if c.is_speed}


@dataclass(frozen=True, slots=True)
class VersionChange:
    """None is a package that this side does not have."""

    package: str
    base: str | None
    head: str | None
    # Empty where it changed so on every platform.
    platform: str = ""


@dataclass(frozen=True, slots=True)
class BenchmarkComparison:
    changes: tuple[Change, ...] = ()
    gaps: tuple[Gap, ...] = ()
    notes: tuple[Note, ...] = ()
    # Failed or wrong, with no evidence of whose fault that is.
    unexcused: tuple[Change, ...] = ()
    # How many benchmarks worked but have no baseline.
    without_baseline: int = 0
    threshold: float | None = None
    # How many runs before the baseline had results for these benchmarks.
    history_runs: int = 0
    # The suite slowed as a whole, so its `regressed` rows are one finding.
    whole_suite: bool = False
    # Within the head run, by yardstick: each variant under test (`head`) against it (`base`).
    against: dict[str, tuple[Change, ...]] = field(default_factory=dict)
    # Where the machine changed: the platform, the baseline's machine and this run's.
    machines: tuple[tuple[str, str, str], ...] = ()

    def having(self, *outcomes: Outcome) -> list[Change]:
        return [change for change in self.changes if change.outcome in outcomes]

    @property
    def worse(self) -> list[Change]:
        return self.having("regressed", "broken")

    @property
    def suspects(self) -> list[Change]:
        return self.having("suspect")

    @property
    def unsettled(self) -> list[Change]:
        """Gives the paired benchmarks that are shown to be neither worse nor as before."""
        return [change for change in self.having("unsettled") if not change.yardstick]

    @property
    def slowed(self) -> list[Change]:
        return self.having("regressed", "suspect")

    @property
    def undirected(self) -> list[Change]:
        """Moved, where nothing says which way is better."""
        moved = (change for change in self.having("changed") if change.base is not None)
        return [change for change in moved if change.lacks_a_direction]

    @property
    def failures(self) -> dict[str, list[Change]]:
        """Gives the failing benchmarks by reason, but for those that fail just as on the base."""
        found: dict[str, list[Change]] = {}
        for usual, changes in (
            ("broken", self.having("broken")),
            ("no_baseline", self.unexcused),
            ("", self.having("still_failing")),
        ):
            for change in changes:
                if reason := change.reason or usual:
                    found.setdefault(reason, []).append(change)
        return found

    def findings(self) -> Iterator[Finding]:
        regressed = self.having("regressed")
        slowdown = "slower" if about_speed(regressed) else "regressed"
        for reason, kind, changes in (
            *((reason, "benchmark", own) for reason, own in self.failures.items()),
            ("suite_slower" if self.whole_suite else slowdown, "slowdown", regressed),
            ("suspect", "", self.suspects),
            ("undirected", "", self.undirected),
        ):
            row, counted = REASONS[reason], {change.benchmark: change for change in changes}
            for change in changes:
                yield Finding(
                    "benchmark",
                    reason,
                    "" if row.effect == NOTE else key_of(kind, change.series),
                    count=int(counted[change.benchmark] is change),
                    ratio=change.cost_ratio if kind == "slowdown" else None,
                    noise=change.noise,
                    rerun="suspects" if change.may_be_a_spike else row.rerun,
                    item=(change.platform, change.name),
                )
        if unsettled := self.unsettled:
            hidden = [size for change in unsettled if (size := change.could_hide) is not None]
            size_in_words = f"up to {math.ceil(max(hidden, default=0) * 100)}%"
            detail = size_in_words if len(hidden) == len(unsettled) else "any size"
            count = len({change.benchmark for change in unsettled})
            yield Finding("benchmark", "unsettled", count=count, detail=detail)
        limits = [change.detectable for change in self.changes if change.detectable is not None]
        if limits and median(limits) > _BLIND_ABOVE:
            yield Finding("benchmark", "too_noisy", detail=f"{median(limits):.0%}")


@dataclass(frozen=True, slots=True)
class PlatformComparison:
    """Context, never a gate. In each change, `base` is the reference platform's value."""

    reference: str = ""
    changes: tuple[Change, ...] = ()

    def may_be_hidden(self, change: Change, gaps: Sequence[Gap]) -> bool:
        """Whether one side lacks this benchmark, and a gap may be why."""
        platform = {"removed": change.platform, "added": self.reference}.get(change.outcome)
        # The two sides' groups need not have one name, so any gap on that side counts.
        return platform is not None and any(gap.platform in (None, platform) for gap in gaps)


Side = Literal["good", "bad", "ambiguous"]


@dataclass(frozen=True, slots=True)
class Slowdown:
    """A benchmark that got worse on a branch.

    Runs are indexes into `PastValues.runs`. The runs between two did not measure the series.
    """

    series: Series
    # Creep has no culprit: `last_good` is the run it is compared with, 30 or 100 values earlier,
    # and `first_bad` the run at which it showed.
    kind: Literal["step", "creep"]
    last_good: int
    first_bad: int
    # The later run that showed it to be more than a spike.
    confirmed_at: int | None
    # The first run back at the old level.
    returned_at: int | None
    # Runs after this one lack the series, which is no sign that it was mended.
    last_measured: int
    # The levels, in `unit`.
    before: float
    after: float
    unit: str
    better: Better
    # Of one run, as a fraction: 0.02 is ±2%.
    noise: float

    @property
    def confirmed(self) -> bool:
        return self.confirmed_at is not None

    @property
    def change(self) -> float:
        """As in `Change`: negative for a rate that fell."""
        return self.after / self.before - 1

    @property
    def factor(self) -> float:
        """How many times worse, whichever way is better."""
        return max(self.after / self.before, self.before / self.after)
