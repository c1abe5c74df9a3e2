"""The output of rocblas-bench, or of many of its processes one after another."""

import math
import re
from collections import Counter
from dataclasses import dataclass

import re2

from bot.formats.fields import DECIMAL, NOT_FINITE, MalformedError, number
from bot.formats.file_results import FileResults
from bot.formats.format import log_text
from bot.formats.logs import Lines
from bot.model.benchmarks import Measurement
from bot.model.masking import shortened
from bot.model.volatile import undated

# The banner is no sign, since rocblas-test prints it too.
_SIGNS = (re2.compile(rb",rocblas-(?:Gflops|GB/s)"),)
_RATES = {"rocblas-Gflops": "GFLOP/s", "rocblas-GB/s": "GB/s"}
_TIMES = ("us", "rocblas-us")
_NOT_THE_PROBLEM = ("function", "device", "cold_iters", "hot_iters", "iters")
_DEVICE = re.compile(r"Device ID \d+ : (.*)")
_COMMAND = re.compile(r"rocblas-bench +-.*")
_OPTION = re.compile(r" (?:-f|--function|-r|--precision|--a_type)[ =]+(\w+)")
_ERROR = re.compile(r"(?i)(?:rocblas |hip )?error\b|.*rocblas_status_(?!success)|memory access")
# The tool gives no verdict. This is relative, and beyond the rounding of any type.
_WRONG_FROM = 0.1


@dataclass
class _Process:
    line: int = 0
    command: str = ""
    hardware: str = ""
    error: str = ""
    has_result: bool = False


def read(lines: Lines, results: FileResults) -> None:
    process, command = _Process(), ""
    header: list[str] = []
    # The line of a header that has had no values yet.
    awaited = 0
    seen = Counter[tuple[str, str]]()
    for line_number, raw, is_whole in lines:
        line = raw.strip()
        cells = [cell.strip() for cell in line.rstrip(",").split(",")]
        if echoed := _COMMAND.search(line):
            command = echoed[0]
        elif line.startswith("Query device success"):
            _check_finished(process, results)
            process, command, header = _Process(line_number, command), "", []
        elif device := _DEVICE.match(line):
            process.hardware = process.hardware or device[1].strip()
        elif _ERROR.match(line):
            process.error = process.error or shortened(line, 300)
        elif len(cells) > 1 and not _RATES.keys().isdisjoint(cells):
            if awaited:
                results.gap(f"line {awaited}: this header has no result")
            header, awaited = cells, line_number
            process.command, command = command or process.command, ""
        elif header and _is_result(cells) and (awaited or len(cells) == len(header)):
            awaited, process.has_result = 0, True
            with results.within(f"line {line_number}"):
                rows = _rows(header, cells, is_whole, process, undated(results.stem))
                # By default the output names neither the function nor the precision.
                seen[key := (rows[0].name, rows[0].case)] += 1
                for row in rows:
                    row.case += f" #{seen[key]}" if seen[key] > 1 else ""
                    row.group, row.hardware = results.stem, process.hardware
                    results.add(row)
        elif len(cells) > 1 and not _is_result(cells) and not awaited:
            header = []
    if awaited:
        results.gap(f"line {awaited}: this header has no result")
    _check_finished(process, results)


def _is_result(cells: list[str]) -> bool:
    return len(cells) > 1 and bool(DECIMAL.fullmatch(cells[-1]) or NOT_FINITE.fullmatch(cells[-1]))


def _check_finished(process: _Process, results: FileResults) -> None:
    # Another tool's run in the same log has the same banner, so it takes an error to be sure.
    if process.error and not process.has_result:
        results.gap(f"line {process.line or 1}: rocblas-bench gave no result: {process.error}")


def _rows(
    header: list[str], cells: list[str], is_whole: bool, process: _Process, title: str
) -> list[Measurement]:
    if len(cells) != len(header):
        counts = f"{len(cells)} values for {len(header)} columns"
        raise MalformedError(f"the result is cut off or mixed with other text ({counts})")
    if not is_whole:
        raise MalformedError("the result has no line end, so it may be cut off")
    # Older versions call the CPU's time `us` too, further right.
    row = dict(reversed(list(zip(header, cells, strict=True))))
    first = min(header.index(rate) for rate in _RATES if rate in row)
    case = " ".join(f"{key}={row[key]}" for key in header[:first] if key not in _NOT_THE_PROBLEM)
    name = " ".join(_OPTION.findall(process.command)) or row.get("function") or title
    figures = [("time", key, "us") for key in _TIMES if key in row][:1]
    figures += [(key.removeprefix("rocblas-"), key, u) for key, u in _RATES.items() if key in row]
    rows = [
        Measurement(name, metric, number(row[key], key) or None, unit, case=case, context=True)
        for metric, key, unit in figures
    ]
    for each in rows:
        each.better = "lower" if each.metric == "time" else "higher"
    judged = rows[0]
    judged.context, judged.command = False, process.command
    for key in (key for key in row if key.startswith("norm_error")):
        error = number(row[key], key)
        if abs(math.inf if error is None else error) >= _WRONG_FROM:
            judged.status, judged.detail = "wrong", f"norm_error {row[key]}"
    return [judged, *(each for each in rows[1:] if each.value and judged.status == "ok")]


FORMAT = log_text("rocblas-bench", 1, _SIGNS, read)
