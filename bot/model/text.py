"""Bytes as text, and the codes that colour it.

A library that guesses encodings will not do here. Logs are cut off mid-character and hold stray
bytes, which makes it refuse UTF-16 and take UTF-8 for cp1252, and it reads `5 µs` as UTF-16.
"""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SNIFFED_BYTES = 512
# Jenkins hides its own notes in the lines of a log's file.
JENKINS_NOTE = r"\x1b\[8mha:[\w+/=]*\x1b\[0m"
# Buildkite begins each line of a log with this.
BUILDKITE_STAMP = r"\x1b_bk;[^\x07\n]{0,200}\x07"


def colour_codes(*spellings: str) -> str:
    """Gives the pattern of a terminal's codes. `spellings` are patterns that stand for ESC."""
    escape = "|".join([r"\x1b", *spellings])
    # Stricter than a terminal, so that a code which was cut short takes no `</tag` with it.
    return rf"(?:{escape})(?:\[[0-9:;=>?]{{0,40}}[ !$]?[@A-Za-z~]|[()][A-Z0-9])"


# pytest spells the escape character as "#x1B".
_COLOUR = re.compile(colour_codes("#x1B"))


def uncoloured(text: str) -> str:
    """Gives what a test report says without its colour codes."""
    # A single character is found twenty times as fast as several.
    is_coloured = "\x1b" in text or ("#" in text and "#x1B" in text)
    return _COLOUR.sub("", text) if is_coloured else text


def wide_encoding(data: bytes) -> str | None:
    """Gives the UTF-16 or UTF-32 that the bytes are in, with or without a byte-order mark."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:_SNIFFED_BYTES]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 3 and min(even, odd) <= len(start) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def as_utf8(data: bytes) -> bytes:
    """Gives bytes that can be searched as ASCII. Only UTF-16 and UTF-32 are converted."""
    encoding = wide_encoding(data)
    return data.decode(encoding, "replace").encode() if encoding else data


def decode(data: bytes, legacy: str = "cp1252") -> str:
    """Gives the text in the encoding that the bytes show, whatever the file declares."""
    if encoding := wide_encoding(data):
        return data.decode(encoding, "replace").lstrip("\ufeff")
    return decode_narrow(data, legacy).lstrip("\ufeff")


def decode_narrow(data: bytes, legacy: str = "cp1252") -> str:
    """Gives the text of UTF-8, even if it is damaged, or else of the `legacy` encoding."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        has_real_utf8 = not data.decode("utf-8", "ignore").isascii()
        return data.decode("utf-8" if has_real_utf8 else legacy, "replace")
