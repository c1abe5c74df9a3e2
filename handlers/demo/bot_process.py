"""The real server as a child process, pointed at the stand-in."""

import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bot.model.notices import UserError
from bot.store.database import Database
from handlers.demo.standin.hub import Hub
from handlers.queue import Queue
from handlers.settings import process_variables, storage_urls

# Whatever the user has set for a real server must not reach this one.
_NOT_INHERITED = ("GITHUB_", "PARITYBOT_", "DATABASE_URL", "AWS_", "PORT")
_START_SECONDS = 60
# Below those that the system hands out, one of which it could give away before the server is up.
_PORTS = range(20_000, 32_000)


@dataclass(frozen=True)
class RunningBot:
    url: str
    environment: Mapping[str, str]
    process: subprocess.Popen[bytes]
    queue: Queue

    def settle(self, seconds: float = 600) -> None:
        """Wait until every task that is due has been done."""
        self.wait_for(lambda: not self.queue.backlog(), seconds)

    def wait_for(self, condition: Callable[[], object], seconds: float) -> None:
        _wait_for(self.process, condition, seconds)


def free_port(wanted: int = 0) -> int:
    for port in () if wanted else random.SystemRandom().sample(_PORTS, 20):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    try:
        with socket.create_server(("127.0.0.1", wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise UserError(f"port {wanted} cannot be used: {os.strerror(error.errno or 0)}") from None


def bot_environment(hub: Hub, folder: Path, port: int, extra: Mapping[str, str]) -> dict[str, str]:
    inherited = {k: v for k, v in process_variables().items() if not k.startswith(_NOT_INHERITED)}
    return {
        **inherited,
        **hub.environment(),
        "NO_PROXY": "127.0.0.1,localhost",
        "no_proxy": "127.0.0.1,localhost",
        "PORT": str(port),
        "PARITYBOT_DATA_DIR": str(folder),
        "PARITYBOT_PUBLIC_URL": f"http://127.0.0.1:{port}",
        "PARITYBOT_GRACE_SECONDS": "0",
        "PARITYBOT_LOG_LEVEL": "warning",
        "PARITYBOT_SWEEP_SECONDS": "0",
        "PARITYBOT_WORKER_NICE": "0",
        # An S3 client that lacks credentials would otherwise ask a cloud's metadata address.
        "AWS_METADATA_ENDPOINT": hub.url,
        **extra,
    }


@contextmanager
def running_bot(
    hub: Hub,
    folder: Path,
    port: int = 0,
    extra: Mapping[str, str] | None = None,
    worker: bool = True,
) -> Iterator[RunningBot]:
    port = free_port(port)
    env = bot_environment(hub, folder, port, extra or {})
    command = [sys.executable, "-m", "handlers", "serve", *([] if worker else ["--no-worker"])]
    process = subprocess.Popen(command, env=env, cwd=folder, stdout=sys.__stderr__)
    db, earlier_url = Database(storage_urls(env)[0]), hub.webhook_url
    try:
        _wait_for(process, lambda: _listens(port), _START_SECONDS)
        hub.webhook_url = f"http://127.0.0.1:{port}/webhook"
        yield RunningBot(f"http://127.0.0.1:{port}", env, process, Queue(db))
    finally:
        hub.webhook_url = earlier_url
        process.terminate()
        process.wait()
        db.engine.dispose()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _wait_for(
    process: subprocess.Popen[bytes], condition: Callable[[], object], seconds: float
) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if process.poll() is not None:
            raise UserError(f"the server stopped, with status {process.returncode}")
        if time.monotonic() > deadline:
            raise UserError(f"the server did not finish within {seconds:.0f} s")
        time.sleep(0.03)
