"""Where in the project's own code a crash happened."""

import re
from collections.abc import Iterator
from itertools import dropwhile, islice

from bot.triage.lines import read_lines

_STACK_LINES = 400
# Python's fault handler, gdb and the sanitizers, Go, and Rust. Each lists the innermost first.
_FRAME = re.compile(
    r'File "(?P<python>[^"]+)", line \d+ in |#\d+ .*\s(?:at )?(?P<native>\S+\.\w+):\d+'
    r"|^\s+(?:at )?(?P<other>\S+\.(?:go|rs)):\d+"
)
_NOT_OURS = re.compile(
    r"(?:site|dist)-packages|[/\\][Ll]ib[/\\](?:python|\w+\.py)|^<|^/usr/|^/opt/(?:rocm|conda)|/_deps/"
    r"|/go/(?:[\d.]+/\w+/)?src/|/pkg/mod/|^/rustc/|\.cargo/|sysdeps/|libsanitizer/|compiler-rt/"
    r"|^\./nptl/|/bin/pytest$|third[_-]party/"
)


def own_frame(log: bytes, crash: int, end: int) -> str | None:
    """`crash` is where the crash is announced."""
    lines = [line.text for line in islice(read_lines(log, crash, end), _STACK_LINES)]
    crashed = list(dropwhile(lambda line: "Current thread" not in line, lines))
    return next(_own_frames(crashed or lines), None)


def _own_frames(lines: list[str]) -> Iterator[str]:
    for line in lines:
        if (frame := _FRAME.search(line)) and not _NOT_OURS.search(frame[frame.lastgroup or 0]):
            yield line
