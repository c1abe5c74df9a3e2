"""What two runs are compared by: a row for each series, their hardware and their packages."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from bot.model.benchmarks import Measurement, Pair, Series, VersionChange
from bot.model.globs import matches
from bot.model.units import Better, convert
from bot.results.repeats import pooled

Rows = dict[Series, Measurement]
# The compilers and runtimes under test: the likeliest cause of a change, so they come first.
_FIRST = ("iree", "torch", "rocm", "triton")


def fails(row: Measurement | None) -> bool:
    return row is not None and row.status in ("failed", "wrong")


def value_in(unit: str, row: Measurement | None) -> float | None:
    """Gives a row's value in this unit, or None if it did not work or does not convert."""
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
    """Gives the rows that can get a verdict. `better` is for those with no direction."""
    found: defaultdict[Series, list[Measurement]] = defaultdict(list)
    for row in measurements:
        if row.context:
            continue
        if row.is_spread:
            row = replace(row, better=None)
        elif better and row.better is None:
            row = replace(row, better=_configured(better, row.metric, row.name))
        found[row.series].append(row)
    return {series: rows[0] if len(rows) == 1 else pooled(rows) for series, rows in found.items()}


def with_own_bases(base: Rows, head: Rows) -> tuple[Rows, Rows]:
    """Gives both sides, where a paired benchmark's base is the one that ran in turn with it."""
    own = {series: row.paired for series, row in head.items() if row.paired}
    if not own:
        return base, head
    platforms = {series.platform for series in own}
    base = {
        series: row
        for series, row in base.items()
        if series not in own and not (row.paired and series.platform in platforms)
    }
    for series, runs in own.items():
        if runs.base:
            base[series] = replace(runs.base, platform=series.platform, group=series.group)
    return base, {series: row for series, row in head.items() if not _only_on_base(row)}


def _only_on_base(row: Measurement) -> bool:
    return row.paired is not None and not row.paired.on_head


def paired(base: Rows, head: Rows) -> list[Pair]:
    """Pairs rows by series. A failure also stands for the rows that it kept from being written.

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
    """Gives for each row that the other side lacks the failure there that accounts for it."""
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


def compare_versions(base: Mapping[str, str], head: Mapping[str, str]) -> list[VersionChange]:
    """Gives the packages that differ. A run that listed none says nothing about them."""
    if not base or not head:
        return []
    differing = (name for name in {*base, *head} if base.get(name) != head.get(name))
    return [VersionChange(n, base.get(n), head.get(n)) for n in sorted(differing, key=_rank)]


def compare_platform_versions(
    base: Mapping[str, Mapping[str, str]],
    head: Mapping[str, Mapping[str, str]],
    only: Collection[str] | None = None,
) -> list[VersionChange]:
    """Gives the packages that differ, comparing each platform with itself."""
    platforms = [p for p in sorted(base.keys() & head.keys()) if only is None or p in only]
    changed = {platform: compare_versions(base[platform], head[platform]) for platform in platforms}
    found = dict.fromkeys(
        change if all(change in own for own in changed.values()) else replace(change, platform=name)
        for name, changes in changed.items()
        for change in changes
    )
    return sorted(found, key=lambda change: _rank(change.package))


def _rank(package: str) -> tuple[int, str]:
    return next((i for i, word in enumerate(_FIRST) if word in package), len(_FIRST)), package
