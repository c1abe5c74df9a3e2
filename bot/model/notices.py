"""What we have to say about the input, apart from its results."""

from dataclasses import dataclass
from typing import Literal

from bot.model.findings import Finding, concern_of

# The `about` of a file that looks like results, in a form that no reader takes.
NOT_UNDERSTOOD = "not understood"
# The `test_file` of a gap that hides no test, and so keeps every test in the counts.
NO_TEST = "-"
GapKind = Literal[
    "gap", "absent", "not_started", "lost", "over_max_lost", "lost_file", "idle", "interrupted"
]


class UserError(Exception):
    """Something that the user can mend. The message names the file or value and the cause."""


@dataclass(frozen=True, slots=True)
class Gap:
    """Something missing or unreadable, which makes the result incomplete.

    `platform`, `group` and `test_file` bound what the gap may hide; None leaves that part open.
    A result that is absent within those bounds is unknown rather than removed or missed.
    """

    file: str | None
    message: str
    platform: str | None = None
    group: str | None = None
    test_file: str | None = None
    # What is wrong, in words that never change. An acceptance goes by these, not by the message.
    # Left empty, the gap is that `file` cannot be read.
    about: str = ""
    # Also the reason of its finding. `absent` results were never uploaded.
    kind: GapKind = "gap"

    @property
    def finding(self) -> Finding:
        return Finding("gap", self.kind, concern_of(("gap", *self.identity)))

    @property
    def identity(self) -> tuple[str, ...]:
        bounds = (self.platform, self.group, self.test_file)
        return (self.about, self.file or "", *("*" if part is None else part for part in bounds))

    def hides(self, platform: str, group: str) -> bool:
        """Whether it may hide any part of this group at all, which one test file's gap cannot."""
        within = self.platform in (None, platform) and self.group in (None, group)
        return within and self.test_file is None


@dataclass(frozen=True, slots=True)
class Note:
    """Worth knowing, but the result is still complete."""

    file: str | None
    message: str
