"""The web process takes the webhooks too, so pages get only some of its threads."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any

from werkzeug import Response
from werkzeug.exceptions import ServiceUnavailable

# Of the server's eight threads. A page that waits for its turn holds one too.
ADMITTED = 5
# Each may have a large report's tables in memory.
_WORKING = 2
_RETRY_SECONDS = 2

View = Callable[..., Response]


class Turnstile:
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
