"""gunicorn, inside our own process, which also keeps a worker running."""

import errno
import os
import socket
import time
from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from bot.model.notices import UserError
from handlers import logs
from handlers.worker.supervision import WorkerChild

# Most of them only wait their turn. The dashboard may hold 160, which leaves some for webhooks.
_THREADS = 200
_STOP_SECONDS = 20
# Load balancers reuse an idle connection for up to 90 s, and fail if we have just closed it.
_IDLE_SECONDS = 100
# The web child of a server that was killed needs a moment to notice and let go of the port.
_PORT_SECONDS = 2


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    deadline = time.monotonic() + _PORT_SECONDS
    while True:
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                cause = (error.strerror or str(error)).partition(" (while")[0]
                raise UserError(f"cannot listen on {host}:{port}: {cause}") from None
            if time.monotonic() > deadline:
                raise UserError(
                    f"port {port} is in use on {host}. Choose another with --port or PORT."
                ) from None
            time.sleep(0.1)


def serve(
    create_app: Callable[[], Any], listener: socket.socket, worker: WorkerChild | None
) -> None:
    master = os.getpid()
    try:
        _Master(_Application(create_app, listener), worker).run()
    finally:
        # gunicorn's children leave through here too.
        if worker and os.getpid() == master:
            worker.stop()


class _Application(BaseApplication):  # type: ignore[misc]
    """The app is made after the fork, which neither polars nor a connection would survive."""

    def __init__(self, create_app: Callable[[], Any], listener: socket.socket) -> None:
        self._create_app = create_app
        self._bind = f"fd://{listener.detach()}"
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self._bind,
            "workers": 1,
            "threads": _THREADS,
            "worker_class": "gthread",
            "graceful_timeout": _STOP_SECONDS,
            "keepalive": _IDLE_SECONDS,
            "control_socket_disable": True,
            "loglevel": "warning",
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return self._create_app()


class _Master(Arbiter):  # type: ignore[misc]
    """Its own loop watches the worker, since a thread beside its forks would not be safe."""

    def __init__(self, application: _Application, worker: WorkerChild | None) -> None:
        super().__init__(application)
        self._worker = worker
        logs.adopt("gunicorn.error")

    def manage_workers(self) -> None:
        super().manage_workers()
        if self._worker:
            self._worker.keep_running()

    def reap_workers(self) -> None:
        # gunicorn would take our child's exit status too, and keep it to itself.
        if self._worker:
            self._worker.has_ended()
        super().reap_workers()

    def stop(self, graceful: bool = True) -> None:
        if self._worker:
            self._worker.ask_to_stop()
        super().stop(graceful)
