"""How many of a benchmark's requests or checks failed, under whatever names a file counts them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from bot.model.benchmarks import FailureCount, Measurement
from bot.model.units import dimension, words_of

_THINGS = "requests|reqs|prompts|queries|checks"
_WORDS = {
    "failed": "failed|failures|fails|errors|errored|(?:error|failure|fail)(?= count)",
    "worked": "completed|successful|succeeded|successes|passed|passes",
    "total": f"attempted|total|{_THINGS}",
}
_NAMES = {
    role: re.compile(
        rf"(?:(?:n|num|number of|total) )?(?:(?:{_THINGS}) )?(?:{words})(?: (?:{_THINGS}))?"
        r"(?: count)?"
    )
    for role, words in _WORDS.items()
}
# For a file that has only names, as in "checkout / failed requests".
_ENDING = re.compile(rf"(?:^|[\W_])((?:(?:{_THINGS})[ _])?(?:failed|failures|errors)\w*(?: \w+)?)$")
_COUNTS = ("value", "count", "req", "reqs", "errors", "failures", "checks")


@lru_cache(maxsize=1024)
def _role(name: str) -> str | None:
    words = words_of(name[:60])
    return next((role for role, names in _NAMES.items() if names.fullmatch(words)), None)


def failures_in(figures: Mapping[str, Any]) -> FailureCount | None:
    """Gives the count that figures such as `failed`, `completed` and `num_prompts` come to."""
    found: dict[str, int] = {}
    for name, value in figures.items():
        is_count = type(value) in (int, float) and 0 <= value < 1e15 and value == int(value)
        if is_count and (role := _role(name)):
            found.setdefault(role, int(value))
    failed, worked, total = map(found.get, _WORDS)
    if failed is not None:
        if worked is not None:
            # What was neither done nor counted as failed was lost.
            total = max(total or 0, failed + worked)
            failed = total - worked
        return FailureCount(failed, total if total and total >= failed else 0)
    if worked is not None and total and total >= worked:
        return FailureCount(total - worked, total)
    return None


def count_failures(rows: Sequence[Measurement]) -> None:
    """Gives each benchmark's rows the failures that one of its own metrics counts."""
    figures: defaultdict[tuple[str, ...], dict[str, float | None]] = defaultdict(dict)
    counting = {unit for unit in {row.unit for row in rows} if dimension(unit) in _COUNTS}
    for row in (row for row in rows if row.unit in counting) if counting else ():
        if _role(row.metric):
            figures[row.series[:5]][row.metric] = row.value
        elif row.metric in _COUNTS and (ending := _ENDING.search(row.name[-60:].lower())):
            figures[row.series[:5]][ending[1]] = row.value
    counts = {benchmark: failures_in(own) for benchmark, own in figures.items()}
    for row in rows if counts else ():
        row.failures = row.failures or counts.get(row.series[:5])
