"""Finding today's series in history imported from github-action-benchmark.

That file knows no platform and seldom a group, and keeps only a name and a unit for each result.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from bot.compare.benchmarks.rows import Rows
from bot.model.benchmarks import Series
from bot.model.units import convert

_PUNCTUATION = re.compile(r"""[\s/:=,()\[\]{}"']+""")


def successors(past: Iterable[tuple[Series, str]], today: Rows) -> dict[tuple[Series, str], Series]:
    """For each imported series and unit, the one series of today that it can only be.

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
    """The same however a name was split into name and case."""
    return _PUNCTUATION.sub(" ", f"{series.name} {series.case}").strip()
