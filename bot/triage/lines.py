"""The lines of a log that are worth judging, without splitting all of a huge one."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from bot.model.text import BUILDKITE_STAMP, JENKINS_NOTE, colour_codes, decode_narrow
from bot.triage.rules import sieve

TAIL_LINES = 2500
# Before the tail, each slice of the log gives its first hits, so that noise in one place
# cannot use up the whole allowance.
_SLICES = 60
_HITS_PER_SLICE = 12
_LINES_AFTER_HIT = 3
_LONGEST_LINE = 1000
_REDRAWN_BYTES = 4000

# Some saved logs spell the escape character as "^[".
_UNSEEN = re.compile(
    "|".join(
        [JENKINS_NOTE, colour_codes(r"\^\["), BUILDKITE_STAMP, r"[\x00-\x08\x0b-\x1f\x7f\ufeff]"]
    )
)
_PREFIX = re.compile(
    r"(?:(?:[^\t]*\t[^\t]*\t)?\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]? ?|\d\d:\d\d:\d\d  )?"
    r"(?:##\[(error|warning|notice)\])?"
)
_RED = re.compile(rb"\[(?:\d\d?;)*(?:31|91|41)(?:;\d\d?)*m")
_ECHOED_SCRIPT = re.compile(rb"Z (?:\x1b|\^\[)\[36;1m")


class Line(NamedTuple):
    offset: int
    text: str
    tag: str = ""
    """What Actions marked it as: error, warning or notice."""
    red: bool = False
    follows: bool = True
    """False when lines were passed over just before this one."""


class Sample(NamedTuple):
    lines: list[Line]
    complete: bool
    """False when there were more error-like lines than we read."""


def sample(log: bytes, start: int, end: int, tail_lines: int = TAIL_LINES) -> Sample:
    """Gives a range's last lines, and before them the error-like ones with their neighbours."""
    tail = _lines_back(log, start, end, tail_lines)
    lines: list[Line] = []
    complete = True
    position = start
    for number in range(1, _SLICES + 1):
        limit = line_end(log, start + (tail - start) * number // _SLICES, tail)
        for _ in range(_HITS_PER_SLICE):
            found = sieve().search(log, position, limit) if position < limit else None
            if found is None:
                break
            first = _lines_back(log, position, line_end(log, found.start(), tail), 2)
            position = found.start()
            for _ in range(1 + _LINES_AFTER_HIT):
                position = line_end(log, position, tail)
            lines += _passage(log, first, position)
        else:
            complete = False
        position = max(position, limit)
    return Sample(lines + _passage(log, tail, end), complete)


def read_lines(log: bytes, start: int, end: int) -> Iterator[Line]:
    """Leaves out blank lines, and the script that Actions echoes before it runs it."""
    while start < end:
        stop = line_end(log, start, end)
        for raw in _parts(log, start, stop):
            if (line := clean(raw, start)).text and not _ECHOED_SCRIPT.search(raw):
                yield line
        start = stop


def clean(raw: bytes, offset: int = 0) -> Line:
    text, red = decode_narrow(raw), False
    if not text.isprintable() or "^[" in text:
        text, red = _UNSEEN.sub("", text), _RED.search(raw) is not None
    prefix = _PREFIX.match(text)
    assert prefix is not None
    return Line(offset, text[prefix.end() :].rstrip(), prefix[1] or "", red)


def line_at(log: bytes, offset: int) -> Line:
    start = line_start(log, offset)
    return next(read_lines(log, start, line_end(log, offset, len(log))), Line(start, ""))


def line_start(log: bytes, offset: int) -> int:
    return log.rfind(b"\n", 0, offset) + 1


def line_end(log: bytes, offset: int, end: int) -> int:
    return log.find(b"\n", offset, end) + 1 or end


def lines_matching(log: bytes, pattern: Any, start: int, end: int) -> Iterator[Line]:
    while start < end and (found := pattern.search(log, start, end)):
        start = line_end(log, found.start(), end)
        first = max(line_start(log, found.start()), found.start() - _LONGEST_LINE // 2)
        yield from read_lines(log, first, start)


def _passage(log: bytes, start: int, end: int) -> list[Line]:
    lines = list(read_lines(log, start, end))
    return [lines[0]._replace(follows=False), *lines[1:]] if lines else []


def _lines_back(log: bytes, start: int, end: int, count: int) -> int:
    for _ in range(count):
        end = log.rfind(b"\n", start, max(start, end - 1)) + 1
        if end <= start:
            return start
    return end


def _parts(log: bytes, start: int, stop: int) -> list[bytes]:
    # A progress bar redraws its line after each CR, and an error can follow on that line.
    if stop - start <= _LONGEST_LINE:
        return log[start:stop].splitlines()[-6:]
    ending = log[max(start, stop - _REDRAWN_BYTES) : stop].splitlines()
    if len(ending) > 1:
        return [part[:_LONGEST_LINE] for part in ending[1:][-20:]]
    head = log[start : start + _LONGEST_LINE]
    if sieve().search(head) or not (found := sieve().search(ending[0])):
        return [head]
    # Start after a space, so that no secret loses the part by which it is recognised.
    first = ending[0].find(b" ", max(0, found.start() - 100), found.start()) + 1 or found.start()
    return [head, "…".encode() + ending[0][first : first + _LONGEST_LINE]]
