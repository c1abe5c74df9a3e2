"""The processes that read artifacts. This imports little, so that they can be started early."""

import atexit
import gc
import importlib
import itertools
import multiprocessing
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

# Below this, even processes that start early take longer than the reading.
PARALLEL_BYTES = 16 * 1024 * 1024
# Test reports are this repetitive.
TYPICAL_INFLATION = 12
_MOST_PROCESSES = 8
_GLANCED_FILES = 2000


def start_readers(spares_a_core: bool = False) -> ProcessPoolExecutor | None:
    """Gives a process for each core, or with `spares_a_core` one fewer. One core gets none."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # A reader starts no readers of its own.
    if not cores or cores < 2 or multiprocessing.parent_process():
        return None
    count = min(cores - spares_a_core, _MOST_PROCESSES)
    # Neither polars' threads nor a worker's survive a fork.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), initializer=_get_ready)
    for _ in range(count):
        # A pool starts a process only when it has work for one.
        pool.submit(int)
    return pool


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


def _get_ready() -> None:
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
