"""Mending what test runners write that XML forbids."""

import codecs
import re
from collections.abc import Callable

from bot.model.limits import LimitError
from bot.model.text import decode

_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding=["']([\w.-]{1,40})["']""")
_DECLARATION = re.compile(r"\A<\?xml[^>]{0,200}\?>")
_COLOUR = re.compile(r"(?:\x1b|&#0*27;|&#[xX]0*1[bB];)\[[0-9;?]{0,40}[A-Za-z]")
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]+")
_REFERENCE = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)(?:#(\d{1,10});|#x([0-9a-fA-F]{1,8});)?")
_CDATA = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
_MOST_REPAIRS = 2_000_000


def repaired(data: bytes) -> bytes:
    """UTF-8 without illegal characters. It never closes a tag, so a cut-off file stays so."""
    left = _MOST_REPAIRS

    def mend(pattern: re.Pattern[str], by: str | Callable[[re.Match[str]], str], text: str) -> str:
        nonlocal left
        text, made = pattern.subn(by, text, count=left)
        if (left := left - made) <= 0:
            raise LimitError("not read: too much of it is not valid XML")
        return text

    text = mend(_ILLEGAL, "", mend(_COLOUR, "", decode(data, _declared_encoding(data))))
    body = text.lstrip()
    lines_before = "\n" * text.count("\n", 0, len(text) - len(body))
    parts = _CDATA.split(lines_before + _DECLARATION.sub("", body))
    parts[::2] = [mend(_REFERENCE, _legal_reference, part) for part in parts[::2]]
    return "".join(parts).encode()


def _declared_encoding(data: bytes) -> str:
    declared = _DECLARED.match(data)
    try:
        name = codecs.lookup(declared[1].decode()).name if declared else "utf-8"
        usable = not name.startswith(("utf", "ascii")) and b"<a>".decode(name, "replace") == "<a>"
    except (LookupError, ValueError):
        usable = False
    return name if usable else "cp1252"


def _legal_reference(found: re.Match[str]) -> str:
    decimal, hexadecimal = found.groups()
    if not (decimal or hexadecimal):
        return "&amp;"
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return "" if code > 0x10FFFF or _ILLEGAL.match(chr(code)) else found[0]
