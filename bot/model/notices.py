"""What we have to say about the input, apart from its results."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from bot.model.findings import REASONS, Finding, concern_of

# The `about` of a file that looks like results, in a form that no reader takes.
NOT_UNDERSTOOD = "not understood"
# The `about` of an artifact whose run is over its limit.
TOO_MUCH = "over the limit for a run"
GapKind = Literal[
    # These are also the reasons of their findings.
    "absent",
    "not_started",
    "lost",
    "over_max_lost",
    "lost_file",
    "idle",
    "interrupted",
    # A download that GitHub no longer has, that it refuses for now, or that did not arrive whole.
    "expired",
    "unavailable",
    "damaged",
    "too_large",
    "gap",
]


class UserError(Exception):
    """Something that the user can mend. The message names the file or value and the cause."""


@dataclass(frozen=True, slots=True)
class Scope:
    """A part of a run's results. None leaves that bound open."""

    platform: str | None = None
    group: str | None = None
    test_file: str | None = None
    is_empty: bool = False

    @property
    def bounds(self) -> tuple[str | None, ...]:
        return self.platform, self.group, self.test_file

    def covers(self, other: "Scope") -> bool:
        """Whether all of the other lies within this one."""
        pairs = zip(self.bounds, other.bounds, strict=True)
        return not self.is_empty and all(own in (None, theirs) for own, theirs in pairs)


@dataclass(frozen=True, slots=True)
class Gap:
    """Something missing or unreadable, which makes the result incomplete.

    A result that is absent within its scope is unknown rather than removed or missed.
    """

    file: str | None
    message: str
    platform: str | None = None
    group: str | None = None
    test_file: str | None = None
    # What is wrong, in words that never change. An acceptance goes by these, not by the message.
    # Left empty, the gap is that `file` cannot be read.
    about: str = ""
    kind: GapKind = "gap"
    # Every test stays in the counts.
    hides_nothing: bool = False

    @property
    def scope(self) -> Scope:
        return Scope(self.platform, self.group, self.test_file, self.hides_nothing)

    @property
    def finding(self) -> Finding:
        # Stored acceptances have the file in this place for a gap that hides nothing.
        bounds = (self.platform, self.group, self.file if self.hides_nothing else self.test_file)
        identity = (self.about, self.file or "", *("*" if b is None else b for b in bounds))
        reason = self.kind if self.kind in REASONS else "gap"
        return Finding("gap", reason, concern_of(("gap", *identity)))


def is_hidden(scope: Scope, gaps: Iterable[Gap]) -> bool:
    """Whether one of the gaps may hide any result at all in this scope."""
    return any(gap.scope.covers(scope) for gap in gaps)


@dataclass(frozen=True, slots=True)
class Note:
    """Worth knowing, but the result is still complete."""

    file: str | None
    message: str


def and_more(count: int, noun: str = "") -> str:
    """Gives the words that end a list which leaves out so many, if it leaves out any."""
    what = f" {noun}{'' if count == 1 else 's'}" if noun else ""
    return f" and {count:,} more{what}" if count > 0 else ""
