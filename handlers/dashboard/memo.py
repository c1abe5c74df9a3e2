"""A few recent answers, kept for a short while."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo:
    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        # Oldest first.
        self._kept: dict[Hashable, tuple[float, Any]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """An answer's age counts from when it was asked for, however long it took to come."""
        now = time.monotonic()
        with self._lock:
            kept = self._kept.get(key)
        if kept and now < kept[0]:
            value: Value = kept[1]
            return value
        value = compute()
        with self._lock:
            fresh = [(k, v) for k, v in self._kept.items() if k != key and now < v[0]]
            self._kept = dict([*fresh, (key, (now + self._seconds, value))][-self._most :])
        return value
