"""Telling a slow download from a stalled one. A time-out alone lets a trickle go on for ever."""

import time
from collections.abc import Iterable, Iterator

from bot.github.errors import UnavailableError

STALL_SECONDS = 10.0
# In that time. At this rate a megabyte takes over two minutes.
_LEAST_BYTES = 64 * 1024


class StalledError(UnavailableError):
    pass


def unless_stalled(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The chunks must be handed on as they come, however small."""
    since, received = time.monotonic(), 0
    for chunk in chunks:
        received += len(chunk)
        if received < _LEAST_BYTES and time.monotonic() - since > STALL_SECONDS:
            raise StalledError("the download has stalled")
        yield chunk
        if received >= _LEAST_BYTES:
            since, received = time.monotonic(), 0
