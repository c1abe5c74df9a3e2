"""Limits on our pace and on a download's slowness, and the ETags that spare the rate limit."""

import pickle
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from bot.github.errors import RateLimitedError, UnavailableError

STALL_SECONDS = 10.0
# In that time. At this rate a megabyte takes over two minutes.
_LEAST_BYTES = 64 * 1024


class Pace:
    """Keeps what we create under GitHub's secondary limits, which punish those who reach them."""

    def __init__(self, per_minute: int, per_hour: int = 0) -> None:
        # 0 is no limit.
        self._windows: dict[int, deque[float]] = {
            seconds: deque(maxlen=most)
            for seconds, most in ((60, per_minute), (3600, per_hour))
            if most
        }
        self._lock = threading.Lock()

    def take(self, now: float) -> None:
        with self._lock:
            waits = [
                times[0] + seconds - now
                for seconds, times in self._windows.items()
                if len(times) == times.maxlen
            ]
            if (wait := max(waits, default=0)) > 0:
                raise RateLimitedError(wait)
            for times in self._windows.values():
                times.append(now)


class StalledError(UnavailableError):
    pass


def unless_stalled(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Gives the chunks, and raises if they trickle, which a time-out alone would let go on.

    They must be handed on as they come, however small.
    """
    since, received = time.monotonic(), 0
    for chunk in chunks:
        received += len(chunk)
        if received < _LEAST_BYTES and time.monotonic() - since > STALL_SECONDS:
            raise StalledError("the download has stalled")
        yield chunk
        if received >= _LEAST_BYTES:
            since, received = time.monotonic(), 0


_BYTES = 32 * 1024 * 1024
# About what an entry's key, ETag and bookkeeping take.
_ENTRY_BYTES = 500


@dataclass(frozen=True)
class Kept:
    etag: str
    packed: bytes

    def value(self) -> Any:
        return pickle.loads(zlib.decompress(self.packed))


class ETags:
    """Holds what was made of an answer: a page of runs is 1.3 MB, and what we use of it 5 KB."""

    def __init__(self) -> None:
        self._kept = LRUCache[object, Kept](_BYTES, lambda kept: len(kept.packed) + _ENTRY_BYTES)
        self._lock = threading.Lock()

    def get(self, key: object) -> Kept | None:
        with self._lock:
            return self._kept.get(key)

    def keep(self, key: object, etag: str, value: object) -> None:
        kept = Kept(etag, zlib.compress(pickle.dumps(value), 1))
        if len(kept.packed) < _BYTES // 2:
            with self._lock:
                self._kept[key] = kept
