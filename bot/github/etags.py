"""Answers to confirm by their ETags, which costs nothing of the rate limit."""

import pickle
import threading
import zlib
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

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
