"""JSON and JSON lines, and what to say when they are broken."""

import json
import re
from typing import Any

START = re.compile(r'\s*(?:\{\s*(?:["}]|\Z)|\[\s*(?:[\[\]{]|\Z))')
_SPACE = re.compile(r"\s*")
# C++ writes these, and Python's parser knows only NaN and Infinity.
_C_NAN = re.compile(r'(": ?)(?:-NaN|-?nan|-?inf)(?=\s*[,}])')
_KEY = re.compile(r'"\s*:')
_PART_OF_A_VALUE = re.compile(r"[-+.eE\d]*|tr?u?|fa?l?s?|nu?l?|Na?|-?I[nfity]*|\\?u[\da-fA-F]*")
_KEYS_NEEDED_TO_TELL = 4


class BrokenJsonError(Exception):
    def __init__(self, message: str, text: str, *, is_cut: bool = False) -> None:
        super().__init__(message)
        self.is_too_short = is_cut and len(_KEY.findall(text)) < _KEYS_NEEDED_TO_TELL


def parse(text: str) -> list[Any]:
    """The documents that follow one another in the text. Nothing is kept from a broken file."""
    if "-NaN" in text or "nan" in text or "inf" in text:
        text = _C_NAN.sub(r"\1NaN", text)
    text = text.rstrip("\0 \t\r\n")
    decoder = json.JSONDecoder()
    documents = []
    position = 0
    try:
        while (position := _after_space(text, position)) < len(text):
            document, position = decoder.raw_decode(text, position)
            documents.append(document)
    except json.JSONDecodeError as error:
        raise _explained(error, text) from None
    except RecursionError:
        raise BrokenJsonError("the JSON is nested too deeply", text) from None
    except ValueError:
        raise BrokenJsonError("the JSON holds a number with too many digits", text) from None
    return documents


def records_in(documents: list[Any]) -> list[Any]:
    return [record for one in documents for record in (one if isinstance(one, list) else [one])]


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _explained(error: json.JSONDecodeError, text: str) -> BrokenJsonError:
    if error.msg.startswith("Unterminated") or _PART_OF_A_VALUE.fullmatch(text, error.pos):
        last_line = text.count("\n") + 1
        return BrokenJsonError(f"line {last_line}: the JSON is cut off", text, is_cut=True)
    found = text[error.pos : error.pos + 40].partition("\n")[0]
    cause = f"not valid JSON at {found!r}" if found else "a line of JSON is cut off"
    return BrokenJsonError(f"line {error.lineno}: {cause}", text)
