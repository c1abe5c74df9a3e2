"""Reading artifacts, on several cores once there is enough to read."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from bot.artifacts.allowance import Allowance
from bot.artifacts.archives import ARCHIVE_SUFFIXES, Entry, open_entries
from bot.artifacts.pool import (
    PARALLEL_BYTES,
    TO_WIN_THE_START_BACK,
    TYPICAL_INFLATION,
    in_turn,
    start_readers,
)
from bot.formats.contents import Part, ReadOptions, combined, read_part
from bot.formats.source import File
from bot.model.globs import file_captures
from bot.model.limits import MIB, Limits
from bot.model.notices import Gap
from bot.model.results import Contents

_PART_BYTES = 8 * MIB
# One reading keeps the cores busy, so a second beside it would only take more memory.
_EVERY_CORE = threading.Lock()

Progress = Callable[[float], None]


@dataclass(frozen=True)
class _Batch:
    artifact: int
    entries: list[Entry]
    budget: int
    work: int
    options: ReadOptions


def read_artifacts(
    artifacts: Sequence[Sequence[Entry]],
    options: ReadOptions,
    progress: Progress | None = None,
    pool: Executor | None = None,
    *,
    allowances: Sequence[Allowance] = (),
    stays_free: bool = False,
) -> list[Contents]:
    """Gives each one's contents, telling `progress` the share done. It shuts `pool` down.

    `allowances` has each artifact's. Without them, all share one.
    """
    allowances = allowances or [Allowance(options.limits)] * len(artifacts)
    batches = [p for i, entries in enumerate(artifacts) for p in _parts(i, entries, options)]
    # Largest first, so that no core is left with a long tail.
    order = sorted(range(len(batches)), key=lambda i: -batches[i].work)
    total, done = sum(batch.work for batch in batches), 0
    wanted = ((i, batches[i]) for i in order if not allowances[batches[i].artifact].is_spent)
    read = {}
    with _readers([batch.work for batch in batches], pool, stays_free) as readers:
        for index, part in in_turn(_read, wanted, readers, stays_free=stays_free):
            if not (allowance := allowances[batches[index].artifact]).is_spent:
                read[index] = replace(part, contents=allowance.admit(part.contents))
            done += batches[index].work
            if progress:
                progress(done / max(total, 1))
    by_artifact: list[list[Part]] = [[] for _ in artifacts]
    for index in sorted(read):
        by_artifact[batches[index].artifact].append(read[index])
    return [
        allowance.refusal() if allowance.is_spent else combined(parts)
        for allowance, parts in zip(allowances, by_artifact, strict=True)
    ]


def _work(entry: Entry, limits: Limits) -> int:
    inflation = TYPICAL_INFLATION if entry.name.endswith(ARCHIVE_SUFFIXES) else 1
    return entry.bytes_to_read(limits) * inflation + 1


def _parts(artifact: int, entries: Sequence[Entry], options: ReadOptions) -> Iterator[_Batch]:
    # Only XML is split up: benchmark formats can span files.
    entries = [e for e in entries if e.name.endswith(ARCHIVE_SUFFIXES) or _wanted(e.name, options)]
    batches: list[list[Entry]] = [[e for e in entries if not e.name.endswith(".xml")]]
    work = [sum(_work(entry, options.limits) for entry in batches[0])]
    for entry in entries:
        if entry.name.endswith(".xml"):
            if work[-1] >= _PART_BYTES:
                batches.append([])
                work.append(0)
            batches[-1].append(entry)
            work[-1] += _work(entry, options.limits)
    budgets = _budgets(batches, work, options.limits) if entries else []
    for batch, budget, own in zip(batches, budgets, work, strict=False):
        yield _Batch(artifact, batch, budget, own, options)


def _budgets(batches: list[list[Entry]], work: list[int], limits: Limits) -> list[int]:
    """Gives each batch's declared size, while that lasts.

    What is left is for archives inside them.
    """
    budgets, left = [], limits.inflated_bytes
    for batch in batches:
        budgets.append(min(left, sum(entry.bytes_to_read(limits) for entry in batch)))
        left -= budgets[-1]
    return [budget + left * own // sum(work) for budget, own in zip(budgets, work, strict=True)]


def _wanted(name: str, options: ReadOptions) -> bool:
    return not options.files or file_captures(options.files, name) is not None


@contextmanager
def _readers(work: list[int], pool: Executor | None, stays_free: bool) -> Iterator[Executor | None]:
    # A server reads elsewhere to stay responsive. A command gains only once it wins the start back,
    # on what others read while it reads the largest part.
    shared = sum(work) - (0 if stays_free else max(work, default=0))
    least = PARALLEL_BYTES * (1 if pool or stays_free else TO_WIN_THE_START_BACK)
    worthwhile = len(work) > 1 and shared >= least
    with _EVERY_CORE if worthwhile else nullcontext():
        pool = pool or (start_readers() if worthwhile else None)
        try:
            yield pool if worthwhile else None
        finally:
            if pool:
                pool.shutdown(wait=False, cancel_futures=True)


def _read(part: _Batch) -> Part:
    files: Iterator[File | Gap] = open_entries(part.entries, part.options.limits, part.budget)
    wanted = (f for f in files if isinstance(f, Gap) or _wanted(f.name, part.options))
    return read_part(wanted, part.options)
