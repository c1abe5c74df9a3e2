"""The tests of one file, whichever tool wrote it."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# Of `classname`, `name`, `time` in seconds, `file`, `line` and `hostname`, what is known, as text.
# A plain dict, since an XML parser makes 400,000 of them faster than Python makes anything else.
Case = dict[str, str]
# What it means when a name stands twice. `unclear` is a retry only within one suite, and only
# where nothing passed before a failure.
Repeats = Literal["retries", "namesakes", "unclear"]

# Both ends are kept: a traceback's cause is at one or the other.
_MAX_TEXT = 16_000
# pytest spells the escape character as "#x1B".
_COLOUR = re.compile(r"(?:\x1b|#x1B)\[[0-9;]{0,40}m")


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
    framework: str | None = None
    repeats: Repeats = "namesakes"
    # The positions in `cases` at which another suite begins.
    suite_starts: list[int] = field(default_factory=list)


def clipped(text: str) -> str:
    if "[" in text:
        text = _COLOUR.sub("", text)
    if len(text) <= _MAX_TEXT:
        return text
    half = _MAX_TEXT // 2
    return f"{text[:half]}\n[{len(text) - _MAX_TEXT:,} characters left out]\n{text[-half:]}"
