"""Units as tools and people spell them: conversion, direction and display."""

import math
import re
from functools import lru_cache
from typing import Literal, NamedTuple

Better = Literal["lower", "higher"]

_SECONDS = {
    spelling: scale
    for scale, spellings in {
        1e-12: "ps picosecond picoseconds",
        1e-9: "ns nsec nanos nanosecond nanoseconds",
        1e-6: "us usec micros microsecond microseconds",
        1e-3: "ms msec millis millisecond milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hour hours",
    }.items()
    for spelling in spellings.split()
}
_PREFIXES = {
    "": 1.0,
    "k": 1e3,
    "m": 1e6,
    "g": 1e9,
    "t": 1e12,
    "p": 1e15,
    "kilo": 1e3,
    "mega": 1e6,
    "giga": 1e9,
    "tera": 1e12,
    "ki": 2.0**10,
    "mi": 2.0**20,
    "gi": 2.0**30,
    "ti": 2.0**40,
}
_PREFIXED = re.compile(rf"({'|'.join(_PREFIXES)})(b|byte|bit|flop|op|elem|item|hz)s?")
_SYNONYMS = {
    "b": "byte",
    "percent": "%",
    "x": "×",
    "operation": "op",
    "operations": "op",
    "allocs": "alloc",
    "allocations": "alloc",
    "requests": "req",
    "tokens": "tok",
}
_PER_CALL = ("op", "iter", "iteration", "call")
_RATE_WORDS = re.compile(r"[qrft]ps|[kmg]?hz|iops")
_HIGHER = re.compile(
    r"\b(speedup|throughput|bandwidth|[kmgtp]?flops|[qrft]ps|per sec(ond)?|accuracy|passrate"
    r"|compression ratio)\b"
)
_LOWER = re.compile(
    r"\b(latency|time|duration|elapsed|runtime|ttft|tpot|itl|instructions?|cycles|allocs"
    r"|allocations|mem|memory|rss|(file|binary|code) size)\b"
)
# Words that turn a metric around: more free memory is good, more errors per second is not.
_GAIN = re.compile(r"\b(free mem(ory)?|mem(ory)? free|avail(able)?|saved|savings?|reduction$)\b")
_FAULT = re.compile(r"\b(errors?|failures?|loss)\b")
SPREAD_WORDS = (
    "std ?dev|stdev|std ?err(?:or)?|standard (?:deviation|error)|std|sd|deviation|variance|sigma"
    "|iqr|mad|cv|rsd|rme|spread|margin of error"
)
_SPREAD = re.compile(rf"\b(?:{SPREAD_WORDS})\b")
_TIME_STEPS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9), ("ps", 1e-12))
_DECIMAL_STEPS = (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1.0))
_BINARY_STEPS = (("Ti", 2.0**40), ("Gi", 2.0**30), ("Mi", 2.0**20), ("Ki", 2.0**10), ("", 1.0))


class _Unit(NamedTuple):
    kind: str
    per: str
    scale: float
    per_call: bool = False


def _simple(word: str) -> tuple[str, float]:
    lower = word.lower()
    if lower in _SECONDS:
        return "s", _SECONDS[lower]
    if match := _PREFIXED.fullmatch(lower):
        is_bits = re.fullmatch("[KMGT]i?b", word)
        return "bit" if is_bits else _SYNONYMS.get(match[2], match[2]), _PREFIXES[match[1]]
    return _SYNONYMS.get(lower, lower), 1.0


@lru_cache(maxsize=1024)
def _parse(unit: str) -> _Unit:
    spelled = re.sub("[µμ]", "u", unit).replace(" per ", "/").replace(" ", "")
    # As in `ms.`, `(ms)` and `ops/sec.`
    spelled = re.sub(r"\.(?=/)", "", spelled).strip(".,;:()[]")
    top, _, bottom = re.sub(r"(?<=[bB])ps$", "/s", spelled).partition("/")
    kind, scale = _simple(top)
    if kind == "flop" and not bottom:
        return _Unit(kind, "s", scale)
    if not bottom or bottom.lower() in _PER_CALL:
        return _Unit(kind, "", scale, per_call=bool(bottom))
    per, per_scale = _simple(bottom)
    if per == "s" and re.fullmatch("[kKMG]?S", top):
        kind, scale = "sample", _PREFIXES[top[:-1].lower()]
    return _Unit(kind, per, scale / per_scale)


def convert(value: float, unit: str, to: str) -> float | None:
    """None where the units measure different things, or the result is too large for a float."""
    if unit == to:
        return value
    source, target = _parse(unit), _parse(to)
    if (source.kind, source.per) != (target.kind, target.per):
        return None
    # Rounding keeps 1.02 ms equal to 1020 us.
    converted = value * (source.scale / target.scale)
    if source.scale != target.scale:
        converted = float(f"{converted:.15g}")
    return converted if math.isfinite(converted) else None


@lru_cache(maxsize=1024)
def is_time(unit: str) -> bool:
    return _parse(unit)[:2] == ("s", "")


@lru_cache(maxsize=1024)
def dimension(unit: str) -> str:
    """A name that all spellings and scales of a unit share: 'time', 'size', 'req/s'."""
    kind, per, _, _ = _parse(unit)
    return f"{kind}/{per}" if per else {"s": "time", "byte": "size", "": "value"}.get(kind, kind)


def is_known(unit: str) -> bool:
    """Whether a word found in a metric's name is a unit."""
    parsed = _parse(unit)
    return parsed.kind in ("s", "byte", "flop", "%") or parsed.per == "s"


def words_of(name: str) -> str:
    """Gives a name such as `ttftStd_ms` in lower case, with spaces between its words."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


@lru_cache(maxsize=1024)
def names_a_spread(metric: str) -> bool:
    """Tells whether a metric says how far the samples scatter, as `std_ttft_ms` does."""
    return bool(_SPREAD.search(words_of(metric)))


@lru_cache(maxsize=1024)
def direction(unit: str, metric: str = "") -> Better | None:
    """Times and costs per call are better lower, rates higher. Failing that, the metric's name."""
    parsed = _parse(unit)
    words = re.sub(r"[\W_]+", " ", metric.lower())
    if _GAIN.search(words) or names_a_spread(metric):
        return None
    if parsed.kind == "s":
        return None if parsed.per == "s" else "lower"
    if _FAULT.search(f"{words} {parsed.kind}"):
        return None
    if parsed.per == "s" or _RATE_WORDS.fullmatch(parsed.kind):
        return "higher"
    if parsed.per_call or parsed.kind in ("cycles", "instructions", "alloc"):
        return "lower"
    if _HIGHER.search(words):
        return "higher"
    return "lower" if _LOWER.search(words) else None


def _digits(value: float) -> str:
    if 999.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def _on_scale(amount: float, steps: tuple[tuple[str, float], ...]) -> str:
    label, size = next((step for step in steps if abs(amount) >= step[1] * 0.9995), steps[-1])
    return f"{_digits(amount / size)} {label}"


def shown(value: float, unit: str) -> str:
    """Three digits on a human scale: '312 µs', '1.42 GB/s', '2.4×'."""
    kind, per, scale, per_call = _parse(unit)
    amount = value * scale
    if kind in ("×", "%") and not per:
        return _digits(value) + kind
    if amount and math.isfinite(amount):
        if (kind, per) == ("s", ""):
            return _on_scale(amount, _TIME_STEPS)
        if kind == "byte" and per in ("", "s"):
            steps = _BINARY_STEPS if "iB" in unit else _DECIMAL_STEPS
            return _on_scale(amount, steps) + ("B/s" if per else "B/op" if per_call else "B")
        if (kind, per) == ("flop", "s"):
            return _on_scale(amount, _DECIMAL_STEPS) + "FLOP/s"
    return f"{_digits(value)} {unit}".rstrip()
