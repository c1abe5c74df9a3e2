"""Benchmarks' history as a matrix of runs × series, and where each series got worse."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bot.compare.benchmarks.noise import Floats
from bot.compare.benchmarks.noise.arrays import log_costs, relative
from bot.compare.benchmarks.noise.rises import rises
from bot.compare.benchmarks.noise.verdict import least_height
from bot.compare.benchmarks.rows import Rows, by_series
from bot.model.benchmarks import Measurement, Series, Slowdown
from bot.model.history import PastValues
from bot.model.machines import other_hardware
from bot.model.tests import hashes
from bot.model.units import Better, convert

_KEY = (*Series._fields, "unit", "hardware")
_PUNCTUATION = re.compile(r"""[\s/:=,()\[\]{}"']+""")


def value_matrix(history: PastValues, today: Rows, wanted: Sequence[Series]) -> Floats:
    """Gives a column for each `wanted` series, with NaN where a run has nothing like `today`'s."""
    # Grouping by the key itself would copy every point's texts.
    hashed = history.points.select("run", "value", hashes(history.points, _KEY))
    tracks = hashed.with_row_index().group_by("hash").agg(pl.first("index"), "run", "value")
    firsts = history.points.select(_KEY)[tracks["index"]]
    keys = [(Series(*key[:6]), key[6], key[7]) for key in firsts.iter_rows()]
    renamed = _successors([(series, unit) for series, unit, _ in keys], today)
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
    """Gives values that are worse when larger. The detector works on ratios, so zero is missing."""
    positive = np.where(values > 0, values, np.nan)
    with np.errstate(over="ignore"):
        return np.where(np.array(higher_is_better, dtype=bool), 1 / positive, positive)


def cost_matrix(
    history: PastValues, better: Mapping[str, Better] = {}
) -> tuple[list[Measurement], Floats]:
    """Gives the latest point of every series of known direction, and its cost in each run.

    A series keeps the unit and the hardware of that point. `better` is the config's.
    """
    # Imported runs have no platform, so theirs is current only until a run of our own follows.
    run = pl.col("run")
    is_current = run == pl.when(pl.col("platform") == "").then(run.max()).otherwise(
        run.max().over("platform")
    )
    points = history.points.unique(Series._fields, keep="last")
    latest, current = latest_rows(points, better), latest_rows(points.filter(is_current), better)
    for series, _ in _successors([(s, row.unit) for s, row in latest.items()], current):
        del latest[series]

    wanted = sorted(series for series, row in latest.items() if row.better)
    values = value_matrix(history, latest, wanted)
    rows = [latest[series] for series in wanted]
    return rows, as_costs(values, [row.better == "higher" for row in rows])


def on_each_hardware(history: PastValues) -> Iterator[PastValues]:
    """Gives the points from each series' latest hardware, then from the one before, and so on."""
    points = history.points
    while points.height:
        latest = pl.col("hardware").last().over(Series._fields)
        pairs = points.select("hardware", latest=latest)
        differs = {pair: other_hardware(*pair) for pair in pairs.unique().rows()}
        other = pl.DataFrame(
            [(*p, d) for p, d in differs.items()], [*pairs.columns, "other"], orient="row"
        )
        is_other = pairs.join(other, pairs.columns, "left", maintain_order="left")["other"]
        yield replace(history, points=points.filter(~is_other))
        # One point shows nothing, and some machines have a new name in every run.
        points = points.filter(is_other).filter(pl.len().over(*Series._fields, "hardware") > 1)


def latest_rows(points: pl.DataFrame, better: Mapping[str, Better]) -> Rows:
    last = points.unique(Series._fields, keep="last").sort(Series._fields).drop("run")
    return by_series((Measurement(**point) for point in last.iter_rows(named=True)), better)


def slowdowns(
    history: PastValues, *, threshold: float | None = None, better: Mapping[str, Better] = {}
) -> list[Slowdown]:
    """Gives every step for the worse and all creep, on any hardware, by first bad run.

    `history` holds the branch's newest run too. `threshold` and `better` are the suite's.
    """
    least = None if threshold is None else least_height(threshold)
    found = []
    for own in on_each_hardware(history):
        rows, costs = cost_matrix(own, better)
        columns = zip(rows, log_costs(costs).T, strict=True)
        found += [each for row, logs in columns for each in _of_series(row, logs, least)]
    return sorted(found, key=lambda slowdown: slowdown.first_bad)


def _of_series(row: Measurement, logs: Floats, least: float | None) -> list[Slowdown]:
    assert row.better
    runs = np.flatnonzero(~np.isnan(logs)).tolist()
    sign = 1 if row.better == "lower" else -1
    return [
        Slowdown(
            series=row.series,
            kind="creep" if rise.creep else "step",
            last_good=runs[rise.last_good],
            first_bad=runs[rise.first_bad],
            confirmed_at=None if rise.confirmed is None else runs[rise.confirmed],
            returned_at=None if rise.returned is None else runs[rise.returned],
            last_measured=runs[-1],
            before=float(np.exp(sign * rise.before)),
            after=float(np.exp(sign * rise.after)),
            unit=row.unit,
            better=row.better,
            noise=float(relative(np.array(rise.noise))),
        )
        for rise in rises(logs[runs], least)
    ]


def _successors(
    past: Iterable[tuple[Series, str]], today: Rows
) -> dict[tuple[Series, str], Series]:
    """Gives for each imported series and unit the one series of today that it can only be.

    github-action-benchmark knows no platform and seldom a group, and keeps only a name and a unit.
    Where two would fit, as on two platforms, it goes unused: wrong history is worse than none.
    """
    orphans = [
        (series, unit)
        for series, unit in past
        if series not in today and not series.variant and not (series.platform and series.group)
    ]
    by_words: defaultdict[str, list[Series]] = defaultdict(list)
    for series in today if orphans else ():
        by_words[_words(series)].append(series)

    found = {}
    for series, unit in orphans:
        fitting = [
            candidate
            for candidate in by_words.get(_words(series), ())
            if series.platform in ("", candidate.platform)
            and series.group in ("", candidate.group)
            and convert(1.0, unit, today[candidate].unit) is not None
        ]
        # A series with a group was named by our own rules, so its metric must agree too.
        same_metric = [candidate for candidate in fitting if candidate.metric == series.metric]
        fitting = same_metric if same_metric or series.group else fitting
        if len(fitting) == 1:
            found[series, unit] = fitting[0]
    return found


def _words(series: Series) -> str:
    """Gives the same however a name was split into name and case."""
    return _PUNCTUATION.sub(" ", f"{series.name} {series.case}").strip()
