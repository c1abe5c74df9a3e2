"""Text as a terminal or a CI log holds it."""

import io
import re
from collections.abc import Iterator

from bot.formats.fields import storable
from bot.model.text import BUILDKITE_STAMP, JENKINS_NOTE, colour_codes, decode

# The number of a line, its text, and whether it has its line end. Only the last line may not.
Lines = Iterator[tuple[int, str, bool]]

LINE_ENDS = b"\n\r"
_COLOUR = re.compile(f"{JENKINS_NOTE}|{colour_codes()}|{BUILDKITE_STAMP}".encode())
# Actions' own prefix, the job and step that `gh run view --log` puts before it, and Jenkins's.
_TIMESTAMP = re.compile(
    r"(?:[^\t]*\t[^\t]*\t)?\ufeff?\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]?(?: |$)"
)
_LONGEST_LINE = 4000
_PIECE_BYTES = 1_000_000


def without_colour(data: bytes) -> bytes:
    # A piece at a time, since `sub` holds an object for the text between every two matches.
    if b"\x1b" not in data:
        return data
    plain, start = io.BytesIO(), 0
    while start < len(data):
        end = data.find(b"\x1b", start + _PIECE_BYTES)
        end = len(data) if end < 0 else end
        plain.write(_COLOUR.sub(b"", data[start:end]))
        start = end
    return plain.getvalue()


def text(data: bytes) -> str:
    return storable(decode(data))


def lines(data: bytes) -> Lines:
    """Decodes line by line, since a log may be huge and may mix encodings."""
    line_number = 0
    for chunk in io.BytesIO(data):
        for raw in chunk.splitlines(keepends=True):
            line_number += 1
            line = raw[:_LONGEST_LINE].rstrip(b"\r\n").replace(b"\0", b"")
            decoded = line.decode() if line.isascii() else text(line)
            if stamp := _TIMESTAMP.match(decoded):
                decoded = decoded[stamp.end() :]
            yield line_number, decoded, raw.endswith((b"\n", b"\r"))
