"""Foreign text made safe to show: on one line, cut short, or for a chat."""

import re

from bot.model.masking import mask
from bot.model.text import colour_codes
from bot.render.document import Code, Link, Span, Strong, Text, spans

_COLOUR = re.compile(colour_codes())
# Control characters, lone surrogates, and the marks that reverse the direction of text.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_BREAK = re.compile(r"[\t\n\r\x0b\x0c\x85\u2028\u2029]+")
# Slack's mentions are in angle brackets. Other chats act on a bare @channel, even in code.
_CHAT_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b", "`": "'"})


def printable(text: str) -> str:
    """Removes control characters and secrets. All text passes here before it is cut or escaped."""
    return mask(_INVISIBLE.sub("", _COLOUR.sub("", text)))


def one_line(text: str, width: int | None = None) -> str:
    """Gives the text on one line, clipped in the middle, since names often differ at their ends."""
    line = printable(_BREAK.sub(" ", text))
    if width is None or len(line) <= width:
        return line
    tail = width // 3
    return f"{line[: width - tail - 1]}…{line[len(line) - tail :]}"


def both_ends(text: str, width: int, rest: str) -> str:
    """Cuts the middle out, since a traceback ends with its error. `rest` has the text whole."""
    side = width // 2
    if (left_out := len(text) - 2 * side) <= 0:
        return text
    return f"{text[:side]}\n[… {left_out:,} characters left out: see {rest} …]\n{text[-side:]}"


def chat_line(text: Text) -> str:
    """Writes a line for Slack, or for a chat that takes Slack's webhooks."""
    return "".join(map(_chat_span, spans(text)))


def _chat_span(span: Span) -> str:
    match span:
        case Code(text, width):
            return f"`{_for_chat(one_line(text, width))}`"
        case Link(text, url):
            return f"<{_for_chat(url)}|{_for_chat(text)}>" if url else ""
        case Strong(text):
            return f"*{_for_chat(text)}*"
    return _for_chat(span)


def _for_chat(text: str) -> str:
    return one_line(text).translate(_CHAT_ESCAPES)
