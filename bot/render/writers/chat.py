"""A line for Slack, or for a chat that takes Slack's webhooks."""

from bot.render.document import Code, Link, Span, Strong, Text, spans
from bot.render.writers.plain import one_line

# Slack's mentions are in angle brackets. Other chats act on a bare @channel, even in code.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b", "`": "'"})


def chat_line(text: Text) -> str:
    return "".join(map(_written, spans(text)))


def _written(span: Span) -> str:
    match span:
        case Code(text, width):
            return f"`{_escaped(one_line(text, width))}`"
        case Link(text, url):
            return f"<{_escaped(url)}|{_escaped(text)}>" if url else ""
        case Strong(text):
            return f"*{_escaped(text)}*"
    return _escaped(span)


def _escaped(text: str) -> str:
    return one_line(text).translate(_ESCAPES)
