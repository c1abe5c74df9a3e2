"""The tests that only passed or were skipped, taken out of a report a column at a time.

They are nearly all of a large report, and expat's calls for each cost three times as much. Only
what reads as it is written is taken: a test with an entity, a character outside ASCII or any other
child stays in the report. A mark is left for each run, so that expat can tell where it stood.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress, pairwise

from bot.formats.records import Cases, Column, Outcome
from bot.formats.tests.junit.outcomes import skip_outcome
from bot.model.limits import MIB

MARK = "paritybot.plain-cases"
# A report is held up to four more times while it is taken apart.
_LARGEST = 32 * MIB
# Printable, without `"`, `&` and `<`.
_VALUE = r"([ !#-%'-;=-~]*+)"
# Likewise without `&`, `<` and `>`, and with tabs and line feeds.
_TEXT = r"([\t\n -%'-;=?-~]*+)"
_SPACE = r"[ \t\r\n]*+"
# `(?:x|)` is faster than `(?:x)?`.
_SKIP = rf'<(skipped)(?: type="{_VALUE}"|)(?: message="{_VALUE}"|)(?:>{_TEXT}</skipped>| ?/>)'
_ENDING = rf"(?: />|/>|>{_SPACE}(?:</testcase>|{_SKIP}{_SPACE}</testcase>)){_SPACE}"
_START_TAG = re.compile(rb'<testcase((?: [a-z_]{1,20}="[^"<]*+"){1,12}+) ?/?>')
_ATTRIBUTE = re.compile(rb' (\w+)="[^"]*"')


@dataclass
class SplitReport:
    # The report, with a mark in place of each run of plain cases.
    rest: bytes
    runs: list[slice] = field(default_factory=list)
    plain: Cases = field(default_factory=Cases)
    # For each plain case, its child's tag or None. `skips` has an outcome for each tag.
    child_tags: Column = field(default_factory=list)
    skips: list[Outcome] = field(default_factory=list)


def take_plain_cases(data: bytes) -> SplitReport | None:
    """Those whose attributes are the first test's, in the same order."""
    if len(data) > _LARGEST or b"<testsuite" not in data or not (first := _START_TAG.search(data)):
        return None
    names = tuple(map(bytes.decode, _ATTRIBUTE.findall(first[1])))
    # An attribute that stands twice is for expat to refuse.
    if len(set(names)) < len(names):
        return None
    pattern = _plain_case(names)
    # Latin-1 gives every byte back as it was.
    pieces, step = pattern.split(data.decode("latin-1")), pattern.groups + 1
    if not (count := len(pieces) // step):
        return None
    ends = [0, *compress(range(1, count), pieces[step::step]), count]
    rest = f"<{MARK}/>".join([pieces[end * step] for end in ends])
    # The report has such a mark of its own.
    if rest.count(MARK) >= len(ends):
        return None
    columns = {name: pieces[at::step] for at, name in enumerate(names, 1)}
    child_tags = pieces[len(names) + 1 :: step]
    skips = [
        skip_outcome(pieces[at], pieces[at + 1], pieces[at + 2])
        for at in compress(range(len(names) + 2, len(pieces), step), child_tags)
    ]
    runs = [slice(start, end) for start, end in pairwise(ends)]
    return SplitReport(rest.encode("latin-1"), runs, Cases(count, columns), child_tags, skips)


@lru_cache(64)
def _plain_case(names: tuple[str, ...]) -> re.Pattern[str]:
    """No group reads past a `<`, so a search takes linear time."""
    attributes = "".join(f' {name}="{_VALUE}"' for name in names)
    return re.compile(f"<testcase{attributes}{_ENDING}")
