"""Bytes as text."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SNIFFED_BYTES = 512


def wide_encoding(data: bytes) -> str | None:
    """The UTF-16 or UTF-32 that the bytes are in, with or without a byte-order mark."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:_SNIFFED_BYTES]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 3 and min(even, odd) <= len(start) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def as_utf8(data: bytes) -> bytes:
    """For logs, which are searched as bytes. Only UTF-16 and UTF-32 are converted."""
    encoding = wide_encoding(data)
    return data.decode(encoding, "replace").encode() if encoding else data


def decode(data: bytes, legacy: str = "cp1252") -> str:
    """Trust the bytes over any declaration. `legacy` is for a file that is not UTF-8 at all."""
    if encoding := wide_encoding(data):
        return data.decode(encoding, "replace").lstrip("\ufeff")
    try:
        return data.decode().lstrip("\ufeff")
    except UnicodeDecodeError:
        has_real_utf8 = not data.decode("utf-8", "ignore").isascii()
        return data.decode("utf-8" if has_real_utf8 else legacy, "replace").lstrip("\ufeff")
