"""Telling one machine from another by the names that drivers and kernels give them."""

import re
from functools import lru_cache

# What varies between drivers, or between readings, on one model.
_DECORATION = re.compile(
    r"\((?:r|tm)\)|:(?:sramecc|xnack)[+-]|@ ?[\d.]+ ?[gm]hz|\b(?:cpu|processor|\d+-core)\b|[\W_]"
)


@lru_cache(maxsize=256)
def _model(hardware: str) -> str:
    return _DECORATION.sub("", hardware.lower())


def differs(one: str, other: str) -> bool:
    """Hardware that is not named may be any."""
    return bool(one and other) and one != other and _model(one) != _model(other)
