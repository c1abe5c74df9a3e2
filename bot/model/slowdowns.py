"""A benchmark that got worse on a branch."""

from dataclasses import dataclass
from typing import Literal

from bot.model.measurements import Better, Series

Side = Literal["good", "bad", "ambiguous"]


@dataclass(frozen=True, slots=True)
class Slowdown:
    """Runs are indexes into `History.runs`. The runs between two did not measure the series."""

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
