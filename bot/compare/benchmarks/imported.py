"""Finding today's series in history imported from github-action-benchmark.

That file knows no platform or group, and keeps only a name and a unit for each result.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from bot.compare.benchmarks.rows import Rows
from bot.model.measurements import Series
from bot.units import convert

_PUNCTUATION = re.compile(r"""[\s/:=,()\[\]{}"']+""")


def is_imported(series: Series) -> bool:
    return not series.group and not series.variant


def successors(past: Iterable[tuple[Series, str]], today: Rows) -> dict[tuple[Series, str], Series]:
    """For each imported series and unit, the one series of today that it can only be.

    Where two would fit, as on two platforms, it goes unused: wrong history is worse than none.
    """
    orphans = [
        (series, unit) for series, unit in past if is_imported(series) and series not in today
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
            and convert(1.0, unit, today[candidate].unit) is not None
        ]
        fitting = [c for c in fitting if c.metric == series.metric] or fitting
        if len(fitting) == 1:
            found[series, unit] = fitting[0]
    return found


def _words(series: Series) -> str:
    """The same however a name was split into name and case."""
    return _PUNCTUATION.sub(" ", f"{series.name} {series.case}").strip()
