"""One benchmark result."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Better = Literal["lower", "higher"]
MeasurementStatus = Literal["ok", "failed", "wrong", "untimed"]


class Series(NamedTuple):
    """What makes two measurements comparable from run to run."""

    platform: str
    group: str
    name: str
    case: str
    variant: str
    metric: str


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
    # The device or CPU model, where the file names one. Never a host name.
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

    @property
    def series(self) -> Series:
        return Series(self.platform, self.group, self.name, self.case, self.variant, self.metric)


class Pair(NamedTuple):
    series: Series
    base: Measurement | None
    head: Measurement | None
