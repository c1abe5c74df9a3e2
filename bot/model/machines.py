"""The machine that a benchmark ran on, as far as its file describes it."""

import re
from functools import lru_cache
from typing import NamedTuple

# What varies between drivers, or between readings, on one model.
_DECORATION = re.compile(
    r"\((?:r|tm)\)|:(?:sramecc|xnack)[+-]|@ ?[\d.]+ ?[gm]hz|\b(?:cpu|processor|\d+-core)\b|[\W_]"
)
_TRAIT = re.compile(r"(?:^|, )(\d{1,12}(?:\.\d)?) (?:[KM]iB )?(cores?|GPUs?|GHz|L\d)(?=, |$)")
# Tools write the clock of the moment, which turbo moves by up to a third.
_OTHER_CLOCK = 1.4


class _Machine(NamedTuple):
    model: str
    traits: dict[str, float]


def machine(
    model: str = "",
    *,
    cores: object = None,
    gpus: object = None,
    megahertz: object = None,
    caches: dict[int, object] | None = None,
) -> str:
    """Gives a description such as "AMD EPYC, 4 cores, 2.4 GHz", with the figures that are known.

    `caches` has the bytes of each level.
    """
    parts = [model]
    for count, noun in ((_figure(cores), "core"), (_figure(gpus), "GPU")):
        parts += [f"{count:.0f} {noun}{'s' * (count > 1)}"] if count else []
    if (clock := _figure(megahertz)) >= 100:
        parts.append(f"{clock / 1000:.1f} GHz")
    for level, size in sorted((caches or {}).items()):
        if kib := round(_figure(size) / 1024):
            parts.append(f"{kib} KiB L{level}" if kib % 1024 else f"{kib // 1024} MiB L{level}")
    return ", ".join(filter(None, parts))


def _figure(value: object) -> float:
    if isinstance(value, str) and re.fullmatch("[0-9]{1,9}", value):
        return float(value)
    return float(value) if isinstance(value, int | float) and 1 <= value < 1e12 else 0


@lru_cache(maxsize=256)
def _parsed(hardware: str) -> _Machine:
    traits = {name.removesuffix("s"): float(figure) for figure, name in _TRAIT.findall(hardware)}
    return _Machine(_DECORATION.sub("", _TRAIT.sub("", hardware).lower()), traits)


def other_hardware(one: str, other: str) -> bool:
    """Tells whether two descriptions are of different machines. What one leaves out may be any."""
    if one == other:
        return False
    ours, theirs = _parsed(one), _parsed(other)
    if ours.model and theirs.model and ours.model != theirs.model:
        return True
    for name in ours.traits.keys() & theirs.traits.keys():
        low, high = sorted((ours.traits[name], theirs.traits[name]))
        if high > low * (_OTHER_CLOCK if name == "GHz" else 1):
            return True
    return False
