"""Repeated runs of the same benchmarks, such as `1.json` and `2.json`, as one row for each."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from bot.formats.fields import median
from bot.model.benchmarks import Measurement, Series, failures_of_all
from bot.model.units import convert

_WORST_FIRST = ("wrong", "failed", "ok", "untimed")
# A number that counts runs. After any other word, as in `threads-2`, it may be a parameter.
_COUNTER = re.compile(
    r"(?:^|(?<=/)|(?<![a-z])(?:run|rep|repeat|try|attempt|trial|round|iter|iteration|sample|pairs"
    r"|bench|benchmarks?|results?|out|output|base|head|old|new|before|after)[-_. ]?)"
    r"(\d{1,4})(?![\da-z]|\.\d)",
    re.IGNORECASE,
)


def with_repeats_pooled(rows: list[Measurement]) -> list[Measurement]:
    """Pools the rows of files whose paths differ only by a count from 0 or 1."""
    sources = {row.source for row in rows}
    patterns = _patterns(sources) if len(sources) > 1 else {}
    if not patterns:
        return rows
    stems = {source: PurePosixPath(source).stem for source in patterns}
    repeats: defaultdict[tuple[str, Series, str], list[Measurement]] = defaultdict(list)
    for row in sorted((r for r in rows if r.source in patterns), key=lambda r: patterns[r.source]):
        pattern = patterns[row.source][0]
        # Some formats name the group after the file.
        if row.group == stems[row.source]:
            row = replace(row, group=PurePosixPath(pattern).stem.replace("\0", "").strip("-_. "))
        repeats[pattern, row.series, row.settings].append(row)
    # Numbered files with no benchmark in common are shards.
    repeated = {pattern for (pattern, *_), same in repeats.items() if len(same) > 1}
    return [
        *(row for row in rows if patterns.get(row.source, ("",))[0] not in repeated),
        *(pooled(same) for (pattern, *_), same in repeats.items() if pattern in repeated),
    ]


def _patterns(sources: set[str]) -> dict[str, tuple[str, int]]:
    """Gives each counted file's path with a null in place of its number, and the number."""
    counted: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for source in sorted(sources):
        for found in _COUNTER.finditer(source):
            pattern = f"{source[: found.start(1)]}\0{source[found.end(1) :]}"
            counted[pattern][source] = int(found[1])
    patterns: dict[str, tuple[str, int]] = {}
    for pattern, numbers in counted.items():
        first, *rest = sorted(numbers.values())
        if rest and first <= 1 and rest == list(range(first + 1, first + len(numbers))):
            for source, number in numbers.items():
                patterns.setdefault(source, (pattern, number))
    return patterns


def pooled(repeats: Sequence[Measurement]) -> Measurement:
    """Makes one row of a benchmark that ran several times. A failure wins; values become samples.

    Of paired runs, the last one stands, with the pairs of all.
    """
    if (last := repeats[-1]).paired:
        sittings = {
            name: values
            for row in repeats
            if row.paired and row.unit == last.unit
            for name, values in row.paired.sittings.items()
        }
        runs = replace(last.paired, sittings=sittings)
        heads = [head for _, head in runs.values] if last.status == "ok" else []
        return replace(last, value=median(heads) if heads else last.value, paired=runs)
    first = min(repeats, key=lambda row: _WORST_FIRST.index(row.status))
    converted = (
        row.value if row.unit == first.unit else convert(row.value, row.unit, first.unit)
        for row in repeats
        if row.status == "ok" and row.value is not None
    )
    values = [value for value in converted if value is not None]
    if first.status != "ok" or len(values) < 2:
        return first
    rounds, failures = max(row.rounds for row in repeats), failures_of_all(repeats)
    return replace(
        first, value=median(values), samples=tuple(values), rounds=rounds, failures=failures
    )
