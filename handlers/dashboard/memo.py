"""A few recent answers, kept for a short while."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import TLRUCache

Value = TypeVar("Value")


class Memo:
    def __init__(self, most: int, seconds: float) -> None:
        # An answer's age counts from when it was asked for, however long it took to come.
        self._kept: TLRUCache[Hashable, tuple[float, Any]] = TLRUCache(
            most, lambda _, kept, now: kept[0] + seconds
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._lock:
            kept = self._kept.get(key)
        if kept is None:
            kept = time.monotonic(), compute()
            with self._lock:
                self._kept[key] = kept
        value: Value = kept[1]
        return value
