"""The web process takes the webhooks too, so pages get only some of its threads and time."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from functools import wraps
from typing import Any, TypeVar

from cachetools import TLRUCache
from werkzeug import Response
from werkzeug.exceptions import ServiceUnavailable

from bot.github.errors import UnavailableError

# Of the server's eight threads. A page that waits for its turn holds one too.
ADMITTED = 5
# Each may have a large report's tables in memory.
_WORKING = 2
_RETRY_SECONDS = 2

View = Callable[..., Response]
TIMEOUT_SECONDS = 6
# A call that we have stopped waiting for goes on until its own time-outs end it.
_CALLS = threading.BoundedSemaphore(100)

Answer = TypeVar("Answer")


class RequestLimit:
    def __init__(self) -> None:
        self._places = threading.BoundedSemaphore(ADMITTED)
        self.working = threading.BoundedSemaphore(_WORKING)

    def admitting(self, view: View) -> View:
        @wraps(view)
        def admitted(**parts: Any) -> Response:
            if not self._places.acquire(blocking=False):
                raise ServiceUnavailable("The dashboard is busy.", retry_after=_RETRY_SECONDS)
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


class TooSlowError(UnavailableError):
    pass


def with_timeout(call: Callable[[], Answer], seconds: float | None = None) -> Answer:
    """Gives the call's answer, unless it takes longer than a person at a page can wait."""
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)
        finally:
            _CALLS.release()

    if not _CALLS.acquire(blocking=False):
        raise TooSlowError("too many calls are still unanswered")
    # A daemon, so that it cannot hold up the server's shutdown.
    threading.Thread(target=run, daemon=True).start()
    if not wait([answer], seconds or TIMEOUT_SECONDS).done:
        raise TooSlowError("no answer came in time")
    return answer.result()


class Cache:
    """A few recent answers, kept for a short while."""

    def __init__(self, most: int, seconds: float) -> None:
        # An answer's age counts from when it was asked for, however long it took to come.
        self._kept: TLRUCache[Hashable, tuple[float, Any]] = TLRUCache(
            most, lambda _, kept, now: kept[0] + seconds
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Answer]) -> Answer:
        with self._lock:
            kept = self._kept.get(key)
        if kept is None:
            kept = time.monotonic(), compute()
            with self._lock:
                self._kept[key] = kept
        value: Answer = kept[1]
        return value
