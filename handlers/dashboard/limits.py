"""The web process takes the webhooks too, so pages get only some of its threads and time."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import wraps
from typing import Any, TypeVar

from cachetools import TLRUCache
from werkzeug import Response
from werkzeug.exceptions import ServiceUnavailable

from bot.github.errors import UnavailableError

# A request that waits for its turn holds one of the server's 200 threads.
WAITING_PAGES, WAITING_DOWNLOADS = 100, 60
# Each may have a large report's tables in memory.
WORKING_PAGES, WORKING_DOWNLOADS = 2, 1
WAIT_SECONDS = 30
_RETRY_SECONDS = 2

View = Callable[..., Response]
TIMEOUT_SECONDS = 6
# A call that we have stopped waiting for goes on until its own time-outs end it.
_CALLS = threading.BoundedSemaphore(200)

Answer = TypeVar("Answer")


class BusyError(ServiceUnavailable):
    description = "The dashboard is busy."

    def __init__(self) -> None:
        super().__init__(retry_after=_RETRY_SECONDS)


class RequestLimit:
    """Admits so many requests of one kind, and does the work of a few at a time."""

    def __init__(self, admitted: int, working: int) -> None:
        self._places = threading.BoundedSemaphore(admitted)
        # Threads of its own, since each thread keeps the memory that it has once used.
        self._workers = ThreadPoolExecutor(working)

    def admitting(self, view: View) -> View:
        @wraps(view)
        def admitted(**parts: Any) -> Response:
            if not self._places.acquire(blocking=False):
                raise BusyError
            try:
                response = view(**parts)
            except BaseException:
                self._places.release()
                raise
            # A download holds its thread until the last byte is sent.
            if response.is_streamed:
                response.call_on_close(self._places.release)
            else:
                self._places.release()
            return response

        return admitted

    def in_turn(self, work: Callable[[], Answer]) -> Answer:
        """Does a request's work after that of those which came before it."""
        turn = self._workers.submit(copy_context().run, work)
        if not wait([turn], WAIT_SECONDS).done and turn.cancel():
            raise BusyError
        return turn.result()


class TooSlowError(UnavailableError):
    pass


def with_timeout(call: Callable[[], Answer], seconds: float | None = None) -> Answer:
    """Gives the call's answer, unless it takes longer than a person at a page can wait."""
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            _settle(answer, call)
        finally:
            _CALLS.release()

    if not _CALLS.acquire(blocking=False):
        raise TooSlowError("too many calls are still unanswered")
    # A daemon, so that it cannot hold up the server's shutdown.
    threading.Thread(target=run, daemon=True).start()
    if not wait([answer], seconds or TIMEOUT_SECONDS).done:
        raise TooSlowError("no answer came in time")
    return answer.result()


def _settle(answer: Future[Answer], call: Callable[[], Answer]) -> None:
    try:
        answer.set_result(call())
    # A panic in polars is no `Exception`, and somebody waits for this answer.
    except BaseException as error:
        answer.set_exception(error)


class Cache:
    """A few recent answers, kept for a short while. Those who ask at once share one answer."""

    def __init__(self, most: int, seconds: float) -> None:
        # An answer's age counts from when it was asked for, however long it took to come.
        self._kept: TLRUCache[Hashable, tuple[float, Future[Any]]] = TLRUCache(
            most, lambda _, kept, now: kept[0] + seconds
        )
        self._coming: dict[Hashable, tuple[float, Future[Any]]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Answer]) -> Answer:
        own: Future[Answer] = Future()
        with self._lock:
            entry = self._kept.get(key) or self._coming.setdefault(key, (time.monotonic(), own))
        if entry[1] is own:
            _settle(own, compute)
            with self._lock:
                del self._coming[key]
                if not own.exception():
                    self._kept[key] = entry
        value: Answer = entry[1].result()
        return value
