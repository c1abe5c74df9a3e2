"""What iree-boo-driver's CSV and its log have in common."""

import re
import shlex
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from bot.formats.benchmarks.gemm import boo_problem
from bot.formats.file_results import FileResults
from bot.model.benchmarks import Measurement, MeasurementStatus

# The default backend, and the only one whose numerics the driver checks.
CHECKED_BACKEND = "iree_boo_experimental"
_DEFAULT_ITERATIONS = 100
_ITERATIONS = re.compile(r" (?:--iter|-i)[ =]([1-9]\d{0,9})\b")
_ESCAPED_QUOTE = "'\"'\"'"
_SAFELY_QUOTED = re.compile(r"(?:[\w@%+=:,./ -]++|'[^']*+')*+", re.ASCII)


class Command(NamedTuple):
    name: str
    quoted: str
    problem: str
    iterations: int


class Numerics(NamedTuple):
    status: MeasurementStatus
    detail: str = ""


@dataclass(slots=True)
class Timing:
    microseconds: float | None = None
    status: MeasurementStatus = "ok"
    detail: str = ""
    dispatches_per_launch: float | None = None
    has_several_kernels: bool = False


@lru_cache(maxsize=4096)
def command_of(arguments: str) -> Command:
    """shlex is too slow for thousands of rows, so it sees only what the driver did not write."""
    marked = arguments.replace(_ESCAPED_QUOTE, "\0")
    if _SAFELY_QUOTED.fullmatch(marked):
        name = marked.replace("'", "").replace("\0", "'")
    else:
        try:
            words = shlex.split(arguments)
        except ValueError:
            words = arguments.split()
        name, arguments = " ".join(words), shlex.join(words)
    name = " ".join(name.split())
    counts = _ITERATIONS.findall(name)
    iterations = int(counts[-1]) if counts else _DEFAULT_ITERATIONS
    return Command(name, arguments, boo_problem(name), iterations)


def add(
    command: Command,
    timings: dict[str, Timing],
    numerics: Numerics | None,
    results: FileResults,
) -> None:
    def row_of(backend: str, metric: str, value: float | None, unit: str = "") -> Measurement:
        return Measurement(command.name, metric, value, unit, variant=backend, group=results.stem)

    for backend, timing in timings.items():
        row = row_of(backend, "time", timing.microseconds, "us")
        row.better, row.problem = "lower", command.problem
        row.status, row.detail = _judged(timing)
        flags = f"--backend={backend} " if backend else ""
        is_checked = backend == CHECKED_BACKEND and row.status != "failed"
        if numerics and numerics.status != "ok" and is_checked:
            row.status, row.detail = numerics
            flags += "--verify-numerics "
        row.command = f"iree-boo-driver {flags}{command.quoted}"
        results.add(row)
        if row.status == "ok" and timing.dispatches_per_launch:
            count = row_of(backend, "dispatches", timing.dispatches_per_launch)
            count.better, count.exact, count.context = "lower", True, True
            results.add(count)
    if numerics and CHECKED_BACKEND not in timings:
        row = row_of(CHECKED_BACKEND, "numerics", 1.0 if numerics.status == "ok" else None)
        row.better, row.exact = "higher", True
        row.status, row.detail = numerics
        row.command = f"iree-boo-driver --verify-numerics {command.quoted}"
        results.add(row)


def _judged(timing: Timing) -> tuple[MeasurementStatus, str]:
    if timing.microseconds is not None and timing.microseconds <= 0:
        return "failed", f"its time is {timing.microseconds:g}"
    # Drivers before February 2026 did not notice lost events, which make such a total too small.
    if timing.has_several_kernels and (timing.dispatches_per_launch or 0) % 1:
        return "untimed", "incomplete profiling data"
    return timing.status, timing.detail
