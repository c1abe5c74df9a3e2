"""Whether the bot can do its work. Only a write shows a full disk or a locked database."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from bot.store.repositories import Store
from bot.store.workers import DISK_FULL, Workers
from handlers import logs

log = logging.getLogger(__name__)

# GitHub gives a delivery 10 s.
_PATIENCE_SECONDS = 5
# Anyone may ask, so asking often must not mean writing often.
_FRESH_SECONDS = 2
# A worker repeats its complaint with each heartbeat.
_COMPLAINT_LASTS = timedelta(seconds=6)


class _Probe:
    """One try at a time, in a thread of its own, so that one that hangs holds no request up."""

    def __init__(self, problem: str, attempt: Callable[[], None]) -> None:
        self._problem, self._attempt = problem, attempt
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._began, self._passed = -float("inf"), False
        self._ended.set()

    def start(self) -> None:
        with self._lock:
            if self._ended.is_set() and time.monotonic() > self._began + _FRESH_SECONDS:
                self._ended.clear()
                self._began = time.monotonic()
                threading.Thread(target=self._run, name="probe", daemon=True).start()

    def problem(self) -> str | None:
        in_time = self._ended.wait(max(self._began + _PATIENCE_SECONDS - time.monotonic(), 0))
        return None if in_time and self._passed else self._problem

    def _run(self) -> None:
        try:
            self._attempt()
            self._passed = True
        # The S3 client panics on some addresses, and a panic is no Exception.
        except BaseException as error:
            log.warning("%s: %s", self._problem, logs.first_line(error))
            self._passed = False
        finally:
            self._ended.set()


class Health:
    def __init__(self, store: Store) -> None:
        self._workers = workers = Workers(store.db)
        self._database = _Probe(
            "the database cannot be written", lambda: workers.tick("health", datetime.now(UTC))
        )
        self._store = _Probe("the result store cannot be written", store.blobs.probe)

    def of_webhook(self) -> str | None:
        """What keeps events from being accepted, if anything."""
        self._database.start()
        return self._database.problem()

    def of_all(self) -> str | None:
        self._store.start()
        return self.of_webhook() or self._store.problem() or self._of_disks()

    def _of_disks(self) -> str | None:
        last = self._workers.last_tick(DISK_FULL)
        is_full = last is not None and last > datetime.now(UTC) - _COMPLAINT_LASTS
        return "a worker's disk cannot be written" if is_full else None
