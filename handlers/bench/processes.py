"""Running a command with a time limit, and leaving none of its processes behind."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

from handlers.settings import Environment

# From Linux's prctl.h.
_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_DIE = 5


def run_command(
    words: Sequence[str],
    folder: Path,
    variables: Environment,
    streams: tuple[IO[bytes], IO[bytes]],
    seconds: float,
) -> int | None:
    """Gives the command's exit status, or None if its time ran out."""
    process = subprocess.Popen(
        words,
        cwd=folder,
        env={**variables, "PWD": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=streams[0],
        stderr=streams[1],
        start_new_session=True,
    )
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.returncode is None:
            _kill(psutil.Process(process.pid).children(recursive=True))
        # What it left in the background would disturb the next run.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def supervising() -> Iterator[None]:
    """Treats a request to end as Ctrl-C, and at the end stops the daemons that commands started.

    Until then a daemon, such as a build server, may serve several runs.
    """
    us = psutil.Process()
    others = us.children()
    endings = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in endings}
    _adopt_orphans(True)
    try:
        yield
    finally:
        ours = [child for child in us.children() if child not in others]
        for child in list(ours):
            with suppress(psutil.Error):
                ours += child.children(recursive=True)
        _kill(ours)
        psutil.wait_procs(ours, _SECONDS_TO_DIE)
        _adopt_orphans(False)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _kill(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _adopt_orphans(wanted: bool) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, int(wanted), 0, 0, 0)
