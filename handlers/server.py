"""gunicorn, inside our own process."""

from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication

_THREADS = 8


class WebServer(BaseApplication):  # type: ignore[misc]
    """The app is made after the fork, which neither polars nor a connection would survive."""

    def __init__(self, create_app: Callable[[], Any], host: str, port: int) -> None:
        self._create_app = create_app
        self._bind = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self._bind,
            "workers": 1,
            "threads": _THREADS,
            "worker_class": "gthread",
            "control_socket_disable": True,
            "loglevel": "warning",
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return self._create_app()
