"""One row per series, and each head row paired with its baseline."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import median

from bot.model.benchmarks import Measurement, Pair, Series
from bot.model.globs import matches
from bot.model.units import Better, convert

Rows = dict[Series, Measurement]
_WORST_FIRST = ("wrong", "failed", "ok", "untimed")


def fails(row: Measurement | None) -> bool:
    return row is not None and row.status in ("failed", "wrong")


def value_in(unit: str, row: Measurement | None) -> float | None:
    """None unless the row worked and its value can be put in that unit."""
    if row is None or row.status != "ok" or row.value is None:
        return None
    value = row.value if row.unit == unit else convert(row.value, row.unit, unit)
    return value if value is not None and math.isfinite(value) else None


def relative_change(base: float | None, head: float | None) -> float | None:
    if not base or head is None:
        return None
    return head / base - 1 if math.isfinite(head / base) else None


def _configured(better: Mapping[str, Better], metric: str, name: str) -> Better | None:
    found = (
        way for text in (metric, name) for glob, way in better.items() if matches([glob], text)
    )
    return next(found, None)


def by_series(measurements: Iterable[Measurement], better: Mapping[str, Better] = {}) -> Rows:
    """The rows that can get a verdict, with `better` for those whose files give no direction."""
    found: defaultdict[Series, list[Measurement]] = defaultdict(list)
    for row in measurements:
        if row.context:
            continue
        if better and row.better is None:
            row = replace(row, better=_configured(better, row.metric, row.name))
        found[row.series].append(row)
    return {series: rows[0] if len(rows) == 1 else _merged(rows) for series, rows in found.items()}


def _merged(repeats: list[Measurement]) -> Measurement:
    """A benchmark that ran twice in one run: a failure wins, and values become samples."""
    first = min(repeats, key=lambda row: _WORST_FIRST.index(row.status))
    values = [value for row in repeats if (value := value_in(first.unit, row)) is not None]
    if first.status != "ok" or not values:
        return first
    return replace(first, value=median(values), samples=tuple(values))


def paired(base: Rows, head: Rows) -> list[Pair]:
    """Rows pair by series. A failure also stands for the rows that it kept from being written.

    A benchmark that crashes reports no metrics, and often no variant or case either.
    """
    head_for = _stand_ins(base, head)
    base_for = _stand_ins(head, base)
    standing_in = {id(row) for row in (*head_for.values(), *base_for.values())}
    pairs = []
    for series in {**head, **base}:
        before = base.get(series) or base_for.get(series)
        after = head.get(series) or head_for.get(series)
        if (before and after) or id(before or after) not in standing_in:
            pairs.append(Pair(series, before, after))
    return pairs


def _stand_ins(rows: Rows, other: Rows) -> Rows:
    """For each of `rows` that the other side lacks, the failure there that accounts for it."""
    failures: defaultdict[tuple[str, ...], list[Measurement]] = defaultdict(list)
    for series, row in other.items():
        if fails(row):
            failures[series[:5]].append(row)
    found = {}
    for series in rows.keys() - other.keys() if failures else ():
        candidates = (
            failure
            for case in (series.case, "")
            for variant in (series.variant, "")
            for failure in failures.get((*series[:3], case, variant), ())
            # A failure on both sides does not explain why a working row came or went.
            if fails(rows[series]) or not fails(rows.get(failure.series))
        )
        if failure := next(candidates, None):
            found[series] = failure
    return found
