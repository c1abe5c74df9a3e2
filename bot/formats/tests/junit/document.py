"""What a JUnit file holds, before its writer's habits are taken into account."""

from dataclasses import dataclass, field
from xml.parsers import expat

from bot.formats.records import Cases, Outcome

Attributes = dict[str, str]
# A tag, its attributes, and its text in pieces. A class would take four times as long to make.
Child = tuple[str, Attributes, list[str]]


@dataclass
class Document:
    cases: Cases = field(default_factory=Cases)
    # By position in `cases`.
    children: dict[int, list[Child]] = field(default_factory=dict)
    # By position, the plain cases that were skipped. These have no `children`.
    skips: dict[int, Outcome] = field(default_factory=dict)
    # By position, what a test printed. Only for those that CTest marks as failed.
    outputs: dict[int, list[str]] = field(default_factory=dict)
    # From each position in `cases` onwards, the attributes of the suites around them.
    suites: list[tuple[int, Attributes]] = field(default_factory=list)
    # The suites that no other `testsuite` holds, whose counters and times may be added up.
    outer_suites: list[Attributes] = field(default_factory=list)
    root: Attributes | None = None
    error: expat.ExpatError | None = None
