"""Making foreign text safe to show, whatever the medium."""

import re

from bot.model.masking import mask
from bot.model.text import colour_codes

_COLOUR = re.compile(colour_codes())
# Control characters, lone surrogates, and the marks that reverse the direction of text.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_BREAK = re.compile(r"[\t\n\r\x0b\x0c\x85\u2028\u2029]+")


def printable(text: str) -> str:
    """Without control characters or secrets. All text passes here before it is cut or escaped."""
    return mask(_INVISIBLE.sub("", _COLOUR.sub("", text)))


def one_line(text: str, width: int | None = None) -> str:
    """Clips in the middle, since names often differ only at their ends."""
    line = printable(_BREAK.sub(" ", text))
    if width is None or len(line) <= width:
        return line
    tail = width // 3
    return f"{line[: width - tail - 1]}…{line[len(line) - tail :]}"


def both_ends(text: str, width: int, rest: str) -> str:
    """A traceback has its error at the end, so a cut is in the middle. `rest` has it whole."""
    side = width // 2
    if (left_out := len(text) - 2 * side) <= 0:
        return text
    return f"{text[:side]}\n[… {left_out:,} characters left out: see {rest} …]\n{text[-side:]}"
