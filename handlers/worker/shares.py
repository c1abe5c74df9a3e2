"""No installation holds every thread of a queue."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# Each queue has this many threads more than one installation may hold.
SPARE_THREADS = 1
# For so long a task may keep the spare thread, in the hope that one of its own kind ends.
_PATIENCE_SECONDS = 0.25


class Shares:
    def __init__(self, threads: Mapping[str, int]) -> None:
        """By queue, how many one installation may hold."""
        self._most = threads
        self._held: Counter[tuple[str, int]] = Counter()
        self._changed = threading.Condition()

    @property
    def threads(self) -> int:
        return sum(most + SPARE_THREADS for most in self._most.values())

    @contextmanager
    def taken(self, queue: str, installation_id: int) -> Iterator[bool]:
        """False if the installation has its share already."""
        key = queue, installation_id
        with self._changed:
            granted = self._changed.wait_for(
                lambda: self._held[key] < self._most[queue], _PATIENCE_SECONDS
            )
            self._held[key] += granted
        try:
            yield granted
        finally:
            with self._changed:
                self._held[key] -= granted
                self._changed.notify_all()
