"""Benchmark results of the runs before the baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

import polars as pl

from bot.model.benchmarks import Measurement, Series

POINT_SCHEMA = pl.Schema(
    {
        **dict.fromkeys((*Series._fields, "unit", "better", "hardware"), pl.String()),
        "value": pl.Float64(),
    }
)


@dataclass(frozen=True, slots=True)
class PastRun:
    sha: str
    run_id: int | None
    created_at: datetime | None
    url: str = ""
    # 0 where it is not known.
    workflow_id: int = 0


@dataclass(frozen=True, slots=True)
class LostRun:
    """A run that was remembered, and whose files are gone."""

    sha: str
    platforms: tuple[str, ...]
    # Tests failed in it, and nothing says any more which, or how.
    hides_failures: bool = False


@dataclass(frozen=True, eq=False)
class History:
    """Oldest first, and without the baseline. A run may hold only some platforms.

    `points` has the columns of `history_points`, and `run`, an index into `runs`.
    """

    runs: tuple[PastRun, ...]
    points: pl.DataFrame
    lost: tuple[LostRun, ...] = ()


def history_points(measurements: Iterable[Measurement]) -> pl.DataFrame:
    """What is worth remembering of one run: the results that worked and can be judged."""
    kept = [m for m in measurements if m.status == "ok" and not m.context and m.value is not None]
    columns = {column: list(map(attrgetter(column), kept)) for column in POINT_SCHEMA}
    return pl.DataFrame(columns, POINT_SCHEMA, strict=False)


def history_of(runs: Sequence[tuple[PastRun, pl.DataFrame]]) -> History:
    frames = [points for _, points in runs] or [POINT_SCHEMA.to_frame()]
    index = pl.concat(pl.repeat(run, len(points), eager=True) for run, points in enumerate(frames))
    return History(tuple(run for run, _ in runs), pl.concat(frames).with_columns(run=index))


NO_HISTORY = History((), pl.DataFrame(schema={**POINT_SCHEMA, "run": pl.Int32()}))
