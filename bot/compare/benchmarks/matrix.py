"""History as a matrix of runs × series, each column in one unit and from one kind of machine."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from bot.compare.benchmarks.imported import successors
from bot.compare.benchmarks.noise import Floats
from bot.compare.benchmarks.rows import Rows, by_series, other_hardware
from bot.model.benchmarks import Measurement, Series
from bot.model.history import History
from bot.model.units import Better, convert

_KEY = (*Series._fields, "unit", "hardware")


def value_matrix(history: History, today: Rows, wanted: Sequence[Series]) -> Floats:
    """A column for each `wanted` series of `today`, with NaN where a run has nothing comparable."""
    tracks = history.points.group_by(_KEY).agg("run", "value")
    keys = [(Series(*key[:6]), key[6], key[7]) for key in tracks.select(_KEY).iter_rows()]
    renamed = successors([(series, unit) for series, unit, _ in keys], today)
    column_of = {series: column for column, series in enumerate(wanted)}

    columns, scales = [], []
    for series, unit, machine in keys:
        series = renamed.get((series, unit), series)
        row = today[series] if series in column_of else None
        usable = row and not other_hardware(machine, row.hardware)
        columns.append(column_of.get(series))
        scales.append(convert(1.0, unit, row.unit) if row and usable else None)

    points = (
        tracks.select(
            "run",
            "value",
            column=pl.Series(columns, dtype=pl.Int32),
            scale=pl.Series(scales, dtype=pl.Float64),
            is_own=pl.Series([series in today for series, _, _ in keys], dtype=pl.Boolean),
        )
        .drop_nulls("scale")
        # Written last, a series' own point wins over one that only seemed to be its past.
        .sort("is_own")
        .explode("run", "value")
        .with_columns(pl.col("value") * pl.col("scale"))
        .filter(pl.col("value").is_finite())
    )
    values = np.full((len(history.runs), len(wanted)), np.nan)
    values[points["run"].to_numpy(), points["column"].to_numpy()] = points["value"].to_numpy()
    return values


def as_costs(values: Floats, higher_is_better: Sequence[bool]) -> Floats:
    """Positive and worse when larger. The detector works on ratios, so zero counts as missing."""
    positive = np.where(values > 0, values, np.nan)
    with np.errstate(over="ignore"):
        return np.where(np.array(higher_is_better, dtype=bool), 1 / positive, positive)


def cost_matrix(
    history: History, better: Mapping[str, Better] = {}
) -> tuple[list[Measurement], Floats]:
    """The latest point of every series of known direction, and its cost in each of `history.runs`.

    A series keeps the unit and the hardware of that point. `better` is the config's.
    """
    # Imported runs have no platform, so theirs is current only until a run of our own follows.
    run = pl.col("run")
    is_current = run == pl.when(pl.col("platform") == "").then(run.max()).otherwise(
        run.max().over("platform")
    )
    points = history.points.unique(Series._fields, keep="last")
    latest, current = _rows(points, better), _rows(points.filter(is_current), better)
    for series, _ in successors([(s, row.unit) for s, row in latest.items()], current):
        del latest[series]

    wanted = sorted(series for series, row in latest.items() if row.better)
    values = value_matrix(history, latest, wanted)
    rows = [latest[series] for series in wanted]
    return rows, as_costs(values, [row.better == "higher" for row in rows])


def _rows(points: pl.DataFrame, better: Mapping[str, Better]) -> Rows:
    return by_series((Measurement(**p) for p in points.drop("run").iter_rows(named=True)), better)
