"""What the programs of nccl-tests and rccl-tests print, such as all_reduce_perf."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass, field

import re2

from bot.formats.fields import DECIMAL, MalformedError, number, quoted
from bot.formats.file_results import FileResults
from bot.formats.format import log_text
from bot.formats.logs import Lines
from bot.model.benchmarks import Measurement
from bot.model.machines import machine
from bot.model.masking import shortened
from bot.model.volatile import undated

_SIGNS = (re2.compile(rb"size +count +type .{0,60}algbw +busbw|nThread \d+ nGpus \d+ minBytes"),)
# What mpirun and srun put before a rank's lines.
_RANK_TAG = re.compile(r"\[\d+, ?\d+\] ?<std\w+>:| *\d+: ")
# With NCCL_DEBUG set, the library's own lines land in the middle of a row.
_DEBUG = re2.compile(r"[A-Za-z][\w.-]*:\d+:\d+ \[\d+\] .*|[NR]CCL version .*")
_PROGRAM = re.compile(r"Collective test starting: (?:\S*/)?(\S+)|\b([a-z_]{1,30}_perf) +-")
_START = re.compile(r"nThread (\d{1,6}) nGpus (\d{1,6}) minBytes")
_DEVICE = re.compile(r"#\s+Rank +\d+ .{0,300}? device +\d+ \[[^\]]*\] (.+)")
_ROW = re.compile(r"\d+ +\d+ +[a-z]\w*")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[ T][\d:]+")
_FAILURE = re.compile(r"Test (?:[NR]CCL|CUDA|HIP) failure.*")
_END = re.compile(r"Out of bounds values *: *(\d+)")
_TIMES = ("time", "cputime")


@dataclass
class _Run:
    line: int
    program: str = ""
    # Of one process.
    gpus: int = 0
    devices: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    # The cells of a row that other text has interrupted.
    begun: list[str] = field(default_factory=list)
    rows: list[Measurement] = field(default_factory=list)
    # Older versions give each row's largest error, and count the wrong values only at the end.
    errors: list[tuple[float, Measurement]] = field(default_factory=list)
    failure: str = ""
    ended: bool = False


def read(lines: Lines, results: FileResults) -> None:
    runs: list[_Run] = []
    program, held = "", 0
    for line_number, raw, _ in lines:
        line = raw[tag.end() :] if (tag := _RANK_TAG.match(raw)) else raw
        line = (_DEBUG.sub("", line) if "CCL " in line else line).strip()
        words = line.lstrip("# ").split()
        is_header = words[:3] == ["size", "count", "type"] and "busbw" in words
        start = _START.search(line)
        if start or (is_header and (not runs or runs[-1].columns)):
            held += 1 + (len(runs[-1].rows) if runs else 0)
            runs.append(_Run(line_number, program, int(start[1]) * int(start[2]) if start else 0))
            program = ""
        if is_header:
            runs[-1].columns = [word for word in words if word != "timestamp"]
        elif named := _PROGRAM.search(line):
            program = named[1] or named[2]
        elif runs and not runs[-1].ended:
            with results.within(f"line {line_number}"):
                _read_line(line, runs[-1])
            results.check_room(held + len(runs[-1].rows))
    _add(runs, results)


def _read_line(line: str, run: _Run) -> None:
    cells = _TIMESTAMP.sub("", line).split()
    if device := _DEVICE.match(line):
        run.devices.append(device[1])
    elif failure := _FAILURE.search(line):
        run.failure = run.failure or shortened(failure[0], 200)
    elif end := _END.search(line):
        run.ended = True
        if end[1].strip("0"):
            _mark_wrong(run)
        _begin_row(run, [])
    elif run.columns and _ROW.match(line):
        _begin_row(run, cells)
    elif run.begun and cells and all(cell == "N/A" or DECIMAL.match(cell) for cell in cells):
        run.begun += cells
        _finish_row(run)


def _begin_row(run: _Run, cells: list[str]) -> None:
    unfinished, run.begun = run.begun, cells
    _finish_row(run)
    if unfinished:
        raise MalformedError(f"the row of {quoted(unfinished[0])} bytes is mixed with other text")


def _finish_row(run: _Run) -> None:
    columns, cells = run.columns, run.begun
    if columns[3:4] == ["redop"] and cells[3:] and not cells[3][0].isalpha():
        # Some versions leave it blank for a collective that reduces nothing.
        cells = [*cells[:3], "none", *cells[3:]]
    if not cells or len(cells) < len(columns):
        return
    run.begun = []
    if len(cells) > len(columns):
        raise MalformedError(f"the row of {quoted(cells[0])} bytes is mixed with other text")
    starts = [index for index, column in enumerate(columns) if column in _TIMES]
    problem = dict(zip(columns, cells, strict=True))
    parts = [f"size={cells[0]}", cells[2], problem.get("redop", ""), f"root={problem.get('root')}"]
    case = " ".join(part for part in parts if part not in ("", "none", "root=-1", "root=None"))
    for start, place in zip(starts, ("out-of-place", "in-place"), strict=False):
        figures = dict(zip(columns[start + 1 : start + 4], cells[start + 1 :], strict=False))
        time = Measurement("", f"{place} time", number(cells[start], "time"), "us", "lower")
        time.case, time.command = case, _command(run, problem)
        run.rows.append(time)
        check = figures.get("#wrong") or figures.get("error", "N/A")
        size = 0 if check == "N/A" else number(check.rstrip("*"), "its check")
        if "#wrong" in figures and size != 0:
            time.status, time.detail = "wrong", f"values out of bounds: {check}"
        elif "error" in figures:
            run.errors.append((float("inf") if size is None else size, time))
        if time.status == "ok" and (rate := number(figures.get("busbw"), "busbw")) is not None:
            metric = f"{place} bus bandwidth"
            run.rows.append(
                Measurement("", metric, rate, "GB/s", "higher", case=case, context=True)
            )


def _command(run: _Run, problem: dict[str, str]) -> str:
    """Gives the command for one row, unless the run needed a launcher such as mpirun."""
    if not run.program or not run.gpus or len(run.devices) != run.gpus:
        return ""
    size, operation = problem["size"], problem.get("redop", "none")
    words = [run.program, "-b", size, "-e", size, "-g", str(run.gpus), "-d", problem["type"]]
    words += [] if operation == "none" else ["-o", operation]
    return shlex.join(
        words + ([] if problem.get("root", "-1") == "-1" else ["-r", problem["root"]])
    )


def _mark_wrong(run: _Run) -> None:
    """Marks the rows that are furthest off, if the run found wrong values and no row owns up."""
    if any(row.status == "wrong" for row in run.rows):
        return
    largest = max((error for error, _ in run.errors), default=0)
    worst = [row for error, row in run.errors if error >= largest / 10]
    for row in worst or [row for row in run.rows if not row.context]:
        row.status, row.detail = "wrong", "values out of bounds"


def _add(runs: list[_Run], results: FileResults) -> None:
    seen = Counter[str]()
    for run in runs:
        # Two runs may differ in what the output does not show, so they are never repeats.
        name = run.program or undated(results.stem)
        seen[name] += 1
        name += f" #{seen[name]}" if seen[name] > 1 else ""
        hardware = machine(next(iter(run.devices), ""), gpus=len(run.devices))
        for row in run.rows:
            row.name, row.group, row.hardware = name, results.stem, hardware
            results.add(row)
        if not (run.ended and run.rows):
            cause = f": {run.failure}" if run.failure else ""
            results.gap(
                f"line {run.line}: this run of {quoted(name)} stopped before its end{cause}"
            )


FORMAT = log_text("nccl-tests", 1, _SIGNS, read)
