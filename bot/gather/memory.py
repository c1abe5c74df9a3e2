"""Large work takes its turn, so that a worker's memory has a bound. Small work never waits."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from bot.model.limits import MIB

# For each byte of zipped reports, as `benchmarks/big_push.py` measures: with the tables that are
# made of them, and when only the report on them is loaded.
TO_EVALUATE, TO_REUSE = 40, 12
_SMALL_BYTES = 32 * MIB
# A task that has been put off for this long goes before any that has not begun.
_PATIENCE = timedelta(minutes=1)
# One that has not asked again for this long has gone to another worker.
_GONE = timedelta(seconds=20)


class NoRoomError(Exception):
    """Other tasks hold the memory. Waiting for it would hold a thread, so the task is put off."""


class MemoryBudget:
    """Shared by the tasks of one process. A task that is alone may take any amount."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._held: dict[str, int] = {}
        # When each task was first and last put off, the longest waiting first.
        self._put_off: dict[str, tuple[datetime, datetime]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def share(self, task: str, now: datetime) -> Iterator["MemoryShare"]:
        try:
            yield MemoryShare(partial(self._admit, task, now))
        finally:
            with self._lock:
                # One that was refused holds nothing, and keeps its place.
                if self._held.pop(task, None):
                    self._put_off.pop(task, None)

    def _admit(self, task: str, now: datetime, size: int) -> None:
        with self._lock:
            self._put_off = {t: at for t, at in self._put_off.items() if now - at[1] < _GONE}
            # Given up at once, so that of two that grow together, one goes on.
            has_begun = self._held.pop(task, None)
            is_full = self._held and size + sum(self._held.values()) > self._most
            if is_full or (not has_begun and self._overdue(now) not in (None, task)):
                since, _ = self._put_off.get(task, (now, now))
                self._put_off[task] = since, now
                raise NoRoomError("large tasks are using the memory")
            self._held[task] = size

    def _overdue(self, now: datetime) -> str | None:
        waiting = (t for t, (since, _) in self._put_off.items() if now - since > _PATIENCE)
        return next((task for task in waiting if task not in self._held), None)


@dataclass
class MemoryShare:
    # Told the share's size as it grows.
    admit: Callable[[int], None] | None = None
    size: int = 0

    def reserve(self, more: int) -> None:
        self.size += more
        if self.admit and more and self.size > _SMALL_BYTES:
            self.admit(self.size)
