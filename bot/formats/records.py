"""The tests of one file, whichever tool wrote it."""

from dataclasses import dataclass, field
from typing import NamedTuple

# Of `classname`, `name`, `time` in seconds, `file`, `line` and `hostname`, what is known, as text.
# A plain dict, since an XML parser makes 400,000 of them faster than Python makes anything else.
Case = dict[str, str]


class Outcome(NamedTuple):
    status: str
    flaky: bool = False
    kind: str | None = None
    message: str | None = None
    text: str | None = None


@dataclass
class FileTests:
    cases: list[Case] = field(default_factory=list)
    # By position in `cases`. A test that is not here passed.
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    # The time that the whole run claims.
    seconds: float | None = None
