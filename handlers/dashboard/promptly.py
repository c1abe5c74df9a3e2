"""A worker can wait minutes for GitHub. A person at a page, and the thread they hold, cannot."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from bot.github.errors import UnavailableError

PATIENCE_SECONDS = 6
# A call that we have stopped waiting for goes on until its own time-outs end it.
_CALLS = threading.BoundedSemaphore(100)

Answer = TypeVar("Answer")


class TooSlowError(UnavailableError):
    pass


def promptly(call: Callable[[], Answer], seconds: float | None = None) -> Answer:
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
    if not wait([answer], seconds or PATIENCE_SECONDS).done:
        raise TooSlowError("no answer came in time")
    return answer.result()
