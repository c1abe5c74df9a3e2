"""JSON, and values out of it or out of table cells, which may be of any type."""

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from bot.model.masking import shortened

JSON_START = re.compile(r'\s*(?:\{\s*(?:["}]|\Z)|\[\s*(?:[\[\]{]|\Z))')
_SPACE = re.compile(r"\s*")
# C++ writes these, and Python's parser knows only NaN and Infinity.
_C_NAN = re.compile(r'(": ?)(?:-NaN|-?nan|-?inf)(?=\s*[,}])')
_KEY = re.compile(r'"\s*:')
_PART_OF_A_VALUE = re.compile(r"[-+.eE\d]*|tr?u?|fa?l?s?|nu?l?|Na?|-?I[nfity]*|\\?u[\da-fA-F]*")
_KEYS_NEEDED_TO_TELL = 4
_NUMBER = (int, float)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
DECIMAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
NOT_FINITE = re.compile(r"[+-]?(?:nan|inf|infinity)", re.IGNORECASE)


class BrokenJsonError(Exception):
    def __init__(self, message: str, text: str, *, is_cut: bool = False) -> None:
        super().__init__(message)
        self.is_too_short = is_cut and len(_KEY.findall(text)) < _KEYS_NEEDED_TO_TELL


class MalformedError(Exception):
    """A record that breaks its format. The reader's loop makes a gap of it."""


class Json(dict[str, Any]):
    """An object whose fields may be absent or of any type."""

    __slots__ = ()

    def text(self, key: str, otherwise: str | None = None) -> str:
        """Gives the field's text, or where it has none, that of the field `otherwise`."""
        found = text(self[key]) if key in self else ""
        return text(self.get(otherwise)) if otherwise and not found else found

    def name(self, key: str, otherwise: str | None = None) -> str:
        if not (found := text(self.get(key)) or self.text(otherwise or key)):
            raise MalformedError(f"it has no {key}")
        return found

    def number(self, key: str) -> float | None:
        if key not in self:
            raise MalformedError(f"it has no {key}")
        return number(self[key], key)

    def amount(self, key: str) -> float:
        """Gives a positive number that merely describes a result, or 0. It never raises."""
        value = self.get(key)
        return float(value) if isinstance(value, _NUMBER) and 0 < value < 1e18 else 0

    def numbers(self, key: str) -> tuple[float, ...] | None:
        return numbers(self.get(key), key)

    def listed(self, key: str) -> list[Any]:
        return listed(self.get(key), key)

    def part(self, key: str) -> "Json":
        return mapping(self.get(key))

    def parts(self, key: str) -> list["Json"]:
        return [mapping(item) for item in self.listed(key)]

    def has_parts_with(self, key: str, field: str) -> bool:
        """Tells whether `key` is a list in which some object has the field. It never raises."""
        items = self.get(key)
        return isinstance(items, list) and any(
            field in each for each in items if isinstance(each, dict)
        )


def parse_json(text: str) -> list[Any]:
    """Gives the documents that follow one another in the text.

    Nothing is kept from a broken file.
    """
    try:
        return _documents(text)
    except BrokenJsonError:
        if not _C_NAN.search(text):
            raise
    return _documents(_C_NAN.sub(r"\1NaN", text))


def _documents(text: str) -> list[Any]:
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


def records_of(documents: list[Any]) -> list[Any]:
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


def storable(value: str) -> str:
    """Gives text that any database or encoder takes, with accents and spaces in one form."""
    if value.isascii() and "\0" not in value:
        return value
    return unicodedata.normalize("NFC", _UNSTORABLE.sub("\ufffd", value)).replace("\xa0", " ")


def quoted(value: Any) -> str:
    """Gives a short form of a bad value, for a message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    written = repr(value) if isinstance(value, str) else json.dumps(value)
    return written if len(written) <= 60 else f"{shortened(written, 60)}…"


def text(value: Any) -> str:
    """Gives the value as text. Anything but text or a number counts as absent."""
    if isinstance(value, str):
        return (value if value.isascii() and "\0" not in value else storable(value)).strip()
    return json.dumps(value).removesuffix(".0") if isinstance(value, int | float) else ""


def label(value: Any) -> str:
    """Gives a parameter of any type, as part of a case."""
    if isinstance(value, dict | list):
        return storable(json.dumps(value, sort_keys=True, ensure_ascii=False))
    return text(value)


def parameters(value: Any) -> str:
    return " ".join(f"{text(key)}={label(item)}" for key, item in sorted(mapping(value).items()))


def mapping(value: Any) -> Json:
    """Gives the value as an object. Anything else counts as an empty one."""
    return value if type(value) is Json else Json(value) if isinstance(value, dict) else Json()


def listed(value: Any, what: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise MalformedError(f"{what} is {quoted(value)}, not a list")
    return value or []


def number(value: Any, what: str) -> float | None:
    """Gives the number, or None for null, NaN and infinity, which mark a failed measurement."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None:
        return None
    if isinstance(value, str):
        if DECIMAL.fullmatch(value.strip()) or NOT_FINITE.fullmatch(value.strip()):
            return number(float(value), what)
    elif isinstance(value, int) and not isinstance(value, bool):
        if value.bit_length() > 1023:
            raise MalformedError(f"{what} is too large")
        return float(value)
    raise MalformedError(f"{what} is {quoted(value)}, not a number")


def numbers(value: Any, what: str) -> tuple[float, ...] | None:
    """Gives the list's numbers, or None where any of them is not finite."""
    items = listed(value, what)
    if set(map(type, items)) == {float} and math.isfinite(sum(items)):
        return tuple(items)
    found = [number(item, f"one of {what}") for item in items]
    finite = tuple(item for item in found if item is not None)
    return finite if len(finite) == len(found) else None


def median(values: Sequence[float]) -> float:
    ordered = sorted(values)
    low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    return low if low == high else low / 2 + high / 2


def exactly(name: str) -> str:
    """Gives a filter for one benchmark. `re.escape` writes escapes that other languages refuse."""
    return "^" + re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name) + "$"
