"""Large work takes its turn, so that a worker's memory has a bound. Small work never waits."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bot.model.limits import MIB

_SMALL_BYTES = 32 * MIB


class NoRoomError(Exception):
    """Other tasks hold the memory. Waiting for it would hold a thread, so the task is put off."""


class MemoryBudget:
    """Shared by the tasks of one process. A task that is alone may take any amount."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._shares: list[MemoryShare] = []
        self._lock = threading.Lock()

    @contextmanager
    def share(self) -> Iterator["MemoryShare"]:
        share = MemoryShare(self)
        try:
            yield share
        finally:
            with self._lock:
                self._shares = [other for other in self._shares if other is not share]

    def admit(self, share: "MemoryShare") -> None:
        with self._lock:
            others = [other for other in self._shares if other is not share]
            if others and share.size + sum(other.size for other in others) > self._most:
                # Given up at once, so that of two that grow together, one goes on.
                self._shares = others
                raise NoRoomError("large tasks are using the memory")
            self._shares = [*others, share]


@dataclass(eq=False)
class MemoryShare:
    budget: MemoryBudget | None = None
    size: int = 0

    def reserve(self, more: int) -> None:
        self.size += more
        if self.budget and more and self.size > _SMALL_BYTES:
            self.budget.admit(self)
