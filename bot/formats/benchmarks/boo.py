"""iree-boo-driver's CSV and its log."""

import math
import re
import shlex
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from bot.formats.benchmarks.gemm import boo_problem
from bot.formats.fields import MalformedError, quoted
from bot.formats.file_results import FileResults
from bot.formats.format import csv_table, log_text
from bot.formats.logs import Lines
from bot.formats.tables import Table
from bot.model.benchmarks import Measurement, MeasurementStatus
from bot.model.masking import shortened

# The default backend, and the only one whose numerics the driver checks.
CHECKED_BACKEND = "iree_boo_experimental"
_DEFAULT_ITERATIONS = 100
_ITERATIONS = re.compile(r" (?:--iter|-i)[ =]([1-9]\d{0,9})\b")
_ESCAPED_QUOTE = "'\"'\"'"
_SAFELY_QUOTED = re.compile(r"(?:[\w@%+=:,./ -]++|'[^']*+')*+", re.ASCII)
_OLDEST_TIME = "min_time_(us)"
_DISPATCH_COLUMN = "_num_dispatches"
_NOT_AVAILABLE = "N.A."
_NUMERICS_COLUMNS = 11
_UNTIMED_CELLS = (
    "untimed",
    "failed to collect timing info",
    "incomplete profiling data",
    "no timing info",
    "multiple dispatches",
)
_SIGNS = (
    re.compile(
        rb">>>(?: aten::\w{1,99} '| (?:conv|bnorm|layernorm|gemm)\w{0,9} --?\w"
        rb"|\s{1,8}Per-launch GPU mean)"
    ),
)
_COMMAND = re.compile(r">>> (aten::\S+ .*|[a-z]\w* --?\w.*)")
# Standard error lands in the middle of a line.
_INTRUDER = re.compile(r"(?:DEBUG|INFO|WARNING|ERROR) \d\d-\d\d ")
_NUMBER = r"(\d{1,20}(?:\.\d+)?(?:e[+-]?\d\d?)?)"
_MEAN = re.compile(rf"Per-launch GPU mean time \((\w+)\): {_NUMBER}us")
_DISPATCHES = re.compile(rf"Per-launch # GPU kernel dispatches \(\w+\): {_NUMBER}")
_VERDICT = re.compile(r"(?:Numerics|VERDICT): (PASS|FAIL)(?: \((.*)\))?")
_ERROR = re.compile(r"(?:>>> )?((?:[\w.]*(?:Error|Exception|Failed)|ERROR): .*|Boo op registry .*)")
_UNTIMED = re.compile(r" (?:-t|--time)[ =]0\b")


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
    # shlex is too slow for thousands of rows, so it sees only what the driver did not write.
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


def is_header(columns: list[str]) -> bool:
    return "arguments" in columns and any(
        column == _OLDEST_TIME or column.endswith(_DISPATCH_COLUMN) for column in columns
    )


def _read_csv(table: Table) -> None:
    """Reads the driver's `--csv`, in its current and older layouts."""
    results = table.results
    results.format = "boo csv"
    at = {column: index for index, column in enumerate(table.columns)}
    # The error statistics end in _mean too, so the dispatch counts say what is a backend.
    backends = [
        name.removesuffix(_DISPATCH_COLUMN) for name in at if name.endswith(_DISPATCH_COLUMN)
    ]
    means = {backend: at[f"{backend}_mean"] for backend in backends if f"{backend}_mean" in at}
    if _OLDEST_TIME in at:
        means[""] = at[_OLDEST_TIME]
    if len(means) < len(backends):
        results.gap("a backend has no column for its mean")
    has_numerics = "numerics_pass" in at
    unrecognised_op = [_NOT_AVAILABLE] * (1 + _NUMERICS_COLUMNS * has_numerics)
    unchecked = 0

    def cell(cells: list[str], column: str) -> str:
        return cells[at[column]] if column in at else ""

    def timing_of(cells: list[str], backend: str, iterations: int) -> Timing:
        mean = cells[means[backend]]
        if mean == _NOT_AVAILABLE:
            return Timing(status="failed", detail="failed to compile or run")
        if mean in _UNTIMED_CELLS:
            return Timing(status="untimed", detail=mean)
        if (microseconds := table.number(mean)) is None:
            column = table.columns[means[backend]]
            raise MalformedError(f"{column} is {quoted(mean)}, not a time")
        dispatches = table.number(cell(cells, backend + _DISPATCH_COLUMN) or "0") or 0
        return Timing(
            microseconds,
            dispatches_per_launch=dispatches / iterations if math.isfinite(dispatches) else None,
            # Drivers that check numerics mark lost events themselves.
            has_several_kernels=not has_numerics and cell(cells, f"{backend}_min")[:2] == "un",
        )

    def numerics_of(cells: list[str]) -> Numerics | None:
        verdict = cell(cells, "numerics_pass")
        if verdict == "PASS":
            return Numerics("ok")
        if verdict in (_NOT_AVAILABLE, "") and (verdict or not has_numerics):
            return None
        if verdict != "FAIL":
            raise MalformedError(f"numerics_pass is {quoted(verdict)}, not PASS, FAIL or N.A.")
        largest = cell(cells, "boo_vs_ref_max")
        if largest == _NOT_AVAILABLE:
            return Numerics("failed", "the numerics check could not run")
        detail = f"numerics failed: largest error {largest}"
        detail += f", PyTorch's {cell(cells, 'pytorch_vs_ref_max')}"
        if cell(cells, "structured_test") == "FAIL":
            detail += "; the structured test failed"
        return Numerics("wrong", detail)

    def read_row(cells: list[str]) -> None:
        nonlocal unchecked
        if table.width > 2 and list(filter(None, cells[1:])) == unrecognised_op and cells[0]:
            failure = Timing(status="failed", detail="the driver does not know this command")
            add(command_of(cells[0]), dict.fromkeys(means, failure), None, results)
            return
        table.check_width(cells)
        command = command_of(cell(cells, "arguments"))
        if not command.name:
            raise MalformedError("its arguments are empty")
        timings = {backend: timing_of(cells, backend, command.iterations) for backend in means}
        numerics = numerics_of(cells)
        unchecked += has_numerics and numerics is None
        add(command, timings, numerics, results)

    times = [at[name] for name in at if name.endswith(("_min", "_stddev"))]
    table.each([*means.values(), *times], read_row)
    if unchecked:
        results.note(f"the numerics checker itself failed on {unchecked} of the commands")


@dataclass
class _Case:
    line: int
    command: Command
    timings: dict[str, Timing] = field(default_factory=dict)
    numerics: Numerics | None = None
    error: str = ""
    lost_profiles: list[str] = field(default_factory=list)
    kernels: int = 0
    dispatches: float | None = None
    in_numerics: bool = False
    numerics_error: str = ""


def _read_log(lines: Lines, results: FileResults) -> None:
    """Reads the driver's `--verbose` output."""
    results.format = "boo log"
    cases: list[_Case] = []
    for line_number, line, is_whole in lines:
        if match := _COMMAND.search(line):
            results.check_room(len(cases))
            if not is_whole:
                results.gap(f"line {line_number}: the log is cut off")
                break
            cases.append(_Case(line_number, command_of(_INTRUDER.split(match[1])[0].strip())))
        elif cases:
            _read_line(line.strip(), cases[-1])
        elif _MEAN.search(line):
            results.gap(f"line {line_number}: a time with no command before it")
    backends = dict.fromkeys(backend for case in cases for backend in case.timings)
    for case in cases:
        absent = [name for name in backends or [CHECKED_BACKEND] if name not in case.timings]
        failure = _why_untimed(case, len(absent))
        is_unchecked = case.numerics is None and len(cases) > 1 and cases[-2].numerics is not None
        is_open = bool(absent) and (failure is None or failure.status == "failed")
        if case is cases[-1] and case.numerics is None and (is_open or is_unchecked):
            results.unfinished = case.command.name
            results.gap(f"line {case.line}: the log ends during {quoted(case.command.name)}")
            failure = failure or Timing(status="failed", detail="the log has no result for it")
            if is_unchecked:
                case.numerics = Numerics("failed", "the log has no numerics verdict for it")
        failure = failure or Timing(status="failed", detail="failed to compile or run")
        add(case.command, case.timings | dict.fromkeys(absent, failure), case.numerics, results)


def _read_line(line: str, case: _Case) -> None:
    if "num_dispatches=" in line:
        case.kernels += 1
    elif match := _DISPATCHES.search(line):
        case.dispatches = float(match[1])
    elif match := _MEAN.search(line):
        timing = Timing(float(match[2]), dispatches_per_launch=case.dispatches)
        timing.has_several_kernels = case.kernels > 1
        case.timings[match[1]] = timing
        case.kernels, case.dispatches = 0, None
    elif "FAILED TO COLLECT TIMING INFO" in line:
        case.lost_profiles.append("failed to collect timing info")
    elif "dispatches per launch is fractional" in line:
        case.lost_profiles.append("incomplete profiling data")
        case.kernels = 0
    elif line.startswith("=== ") and line.endswith(" ==="):
        case.in_numerics = True
    elif match := _VERDICT.search(line):
        if match[1] == "PASS":
            case.numerics = Numerics("ok")
        elif case.numerics_error:
            case.numerics = Numerics("failed", case.numerics_error)
        else:
            reasons = f": {match[2]}" if match[2] else ""
            case.numerics = Numerics("wrong", f"numerics failed{reasons}")
    elif match := _ERROR.fullmatch(line):
        if case.in_numerics and line.startswith("ERROR:"):
            case.numerics_error = f"the numerics check could not run: {line[6:300].strip()}"
        elif not case.in_numerics:
            case.error = shortened(match[1], 300)


def _why_untimed(case: _Case, absent_backends: int) -> Timing | None:
    # Standard error is not in step with the results, so an error may be a neighbour's.
    if case.lost_profiles and len(case.lost_profiles) >= absent_backends:
        return Timing(status="untimed", detail=case.lost_profiles[-1])
    if case.error:
        return Timing(status="failed", detail=f"nearby in the log: {case.error}")
    if _UNTIMED.search(case.command.name):
        return Timing(status="untimed", detail="untimed")
    return None


TABLE = csv_table("iree-boo-driver CSV", 1, is_header, _read_csv)
LOG = log_text("iree-boo-driver log", 2, _SIGNS, _read_log)
