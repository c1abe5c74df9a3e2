"""The worker that `serve` runs: both ends of the tie between them."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

log = logging.getLogger(__name__)

# A little longer than the worker gives its tasks.
_STOP_SECONDS = 25
# So that a worker that cannot start is not started without a pause.
_SECONDS_BETWEEN_STARTS = 2


class WorkerChild:
    """In a process group of its own, so that its readers can be ended with it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = -float("inf")

    def has_ended(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def keep_running(self) -> None:
        if self._process and self.has_ended():
            if self._process.returncode == -signal.SIGKILL:
                log.error(
                    "the worker was killed, most likely for lack of memory, and is started again"
                )
            else:
                log.error("the worker has died, and is started again")
            self._kill()
        if not self._process and time.monotonic() > self._started_at + _SECONDS_BETWEEN_STARTS:
            command = [sys.executable, "-P", "-m", "handlers", "worker", f"--parent={os.getpid()}"]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
            self._started_at = time.monotonic()

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.terminate()

    def stop(self) -> None:
        if self._process:
            self.ask_to_stop()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)
            self._kill()

    def _kill(self) -> None:
        if self._process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None


def follow(parent: int, nice: int) -> None:
    """Ties the worker to its parent. It comes before other threads, which inherit the priority."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, parent) + nice)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        with suppress(ProcessLookupError):
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=watch, name="parent", daemon=True).start()
