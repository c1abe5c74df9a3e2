"""What became of each benchmark, between two commits or between two platforms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from bot.model.findings import Finding, concern_of
from bot.model.measurements import Better, MeasurementStatus, Series
from bot.model.notices import Gap, Note
from bot.model.units import direction, is_time

Outcome = Literal[
    "regressed",
    "suspect",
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
    reason: Reason | None = None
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
    # Failed or wrong, with no baseline to say whether that is new.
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

    def having(self, *outcomes: Outcome) -> list[Change]:
        return [change for change in self.changes if change.outcome in outcomes]

    @property
    def worse(self) -> list[Change]:
        return self.having("regressed", "broken")

    @property
    def suspects(self) -> list[Change]:
        return self.having("suspect")

    @property
    def undirected(self) -> list[Change]:
        """Moved, where nothing says which way is better."""
        moved = (change for change in self.having("changed") if change.change is not None)
        return [change for change in moved if change.better is None and not change.yardstick]

    def findings(self) -> Iterator[Finding]:
        regressed = self.having("regressed")
        slowdown = "slower" if about_speed(regressed) else "regressed"
        for reason, outcome, changes in (
            ("broken", "broken", self.having("broken")),
            ("suite_slower" if self.whole_suite else slowdown, "regressed", regressed),
            ("no_baseline", "broken", self.unexcused),
            ("suspect", "", self.suspects),
            ("undirected", "", self.undirected),
        ):
            counted = {change.benchmark: change for change in changes}
            for change in changes:
                yield Finding(
                    "benchmark",
                    reason,
                    concern_of(("benchmark", outcome, *change.series)) if outcome else "",
                    count=int(counted[change.benchmark] is change),
                    ratio=change.cost_ratio if outcome == "regressed" else None,
                    noise=change.noise,
                )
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
