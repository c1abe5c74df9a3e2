"""The processes that read artifacts. This imports little, so that they can be started early."""

import atexit
import gc
import importlib
import itertools
import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import suppress
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from typing import TypeVar

from bot.model.notices import UserError

# Below this, even processes that start early take longer than the reading.
PARALLEL_BYTES = 16 * 1024 * 1024
# Those that start only once they are needed need so many times as much.
TO_WIN_THE_START_BACK = 4
# Test reports are this repetitive.
TYPICAL_INFLATION = 12
_MOST_PROCESSES = 8
_GLANCED_FILES = 2000

Given = TypeVar("Given")
Result = TypeVar("Result")


class ReaderKilledError(UserError):
    def __init__(self) -> None:
        super().__init__("a process that reads results was killed, most likely for lack of memory")


def start_readers() -> ProcessPoolExecutor | None:
    """Gives a process for each core but the caller's own. One core gets none."""
    # A reader starts no readers of its own.
    if not (count := _spare_cores()) or multiprocessing.parent_process():
        return None
    # Neither polars' threads nor a worker's survive a fork.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), initializer=_get_ready)
    for _ in range(count):
        # A pool starts a process only when it has work for one.
        pool.submit(int)
    return pool


def in_turn(
    read: Callable[[Given], Result],
    jobs: Iterable[tuple[int, Given]],
    pool: Executor | None,
    *,
    stays_free: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Gives each job's number and result, in order. Unlike `map`, it lets few results pile up.

    The caller reads beside the pool, unless it `stays_free` for other work.
    """
    if pool is None:
        yield from ((number, read(job)) for number, job in jobs)
        return
    jobs, room = iter(jobs), 2 * max(_spare_cores(), 1)
    waiting: deque[tuple[int, Future[Result]]] = deque()
    try:
        while True:
            own = None if stays_free else next(jobs, None)
            free = room - sum(not future.done() for _, future in waiting)
            handed = [(n, pool.submit(read, job)) for n, job in itertools.islice(jobs, free)]
            if own:
                waiting.append((own[0], done := Future[Result]()))
                done.set_result(read(own[1]))
            waiting += handed
            if not waiting:
                return
            if not own or len(waiting) > 2 * room:
                wait([waiting[0][1]])
            while waiting and waiting[0][1].done():
                number, future = waiting.popleft()
                yield number, future.result()
    except BrokenExecutor:
        raise ReaderKilledError from None


def _spare_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min((cores or 1) - 1, _MOST_PROCESSES)


def readers_for(paths: Iterable[Path]) -> ProcessPoolExecutor | None:
    """Gives readers if the paths look large, to load their libraries while we load ours."""
    return start_readers() if are_large(paths, PARALLEL_BYTES) else None


def are_large(paths: Iterable[Path], least_bytes: int) -> bool:
    sizes = itertools.islice(_sizes(paths), _GLANCED_FILES)
    return any(total >= least_bytes for total in itertools.accumulate(sizes))


def _sizes(paths: Iterable[Path]) -> Iterator[int]:
    for path in paths:
        inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        for file in itertools.chain([path], inside):
            with suppress(OSError):
                yield file.stat().st_size * (TYPICAL_INFLATION if file.suffix == ".zip" else 1)


def _end_with_parent() -> None:
    """Ends a reader whose parent was killed, which would otherwise hold its memory for good."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _get_ready() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.disable()
    # Its memory is wanted as soon as it is done, so the collections at exit are left out.
    atexit.register(gc.freeze)
    # Every reader waits for the process that hands out the work and takes the results.
    with suppress(AttributeError, OSError):
        os.nice(5)
    # There is a process for each core already.
    os.environ["POLARS_MAX_THREADS"] = "1"  # noqa: TID251
    importlib.import_module("bot.artifacts.read")
    import polars as pl

    # Faster than polars' own pickling. Compressing costs less than the pipe's copies of the rest.
    ForkingPickler.register(
        pl.DataFrame,
        lambda df: (pl.read_ipc_stream, (df.write_ipc_stream(None, compression="lz4").getvalue(),)),
    )
