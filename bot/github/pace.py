"""Keeps what we create under GitHub's secondary limits, which punish those who reach them."""

import threading
from collections import deque

from bot.github.errors import RateLimitedError


class Pace:
    def __init__(self, per_minute: int, per_hour: int = 0) -> None:
        """0 is no limit."""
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
