"""The output of many hipblaslt-bench processes, one after another."""

import math
import re
import shlex
from dataclasses import dataclass, field

from bot.formats.benchmarks import gemm
from bot.formats.fields import MalformedError, number, quoted
from bot.formats.file_results import FileResults
from bot.formats.format import log_text
from bot.formats.logs import Lines
from bot.model.benchmarks import Measurement
from bot.model.masking import shortened

# rocblas-bench prints the same header, without hipBLASLt's name anywhere.
_SIGNS = (
    re.compile(rb"hipblaslt-Gflops"),
    re.compile(rb"hipBLASLt git version: .{0,99}\s.{0,99}Query device"),
    re.compile(rb"transA,transB,grouped_gemm"),
)
_HEADER = re.compile(r"(?:\[(\d+)\]:?)? ?(transA,.*)")
_DEVICE = re.compile(r"Device ID \d+ : (.*)")
# The value of each column that leaves the product a plain one.
_PLAIN = {
    "grouped_gemm": "0",
    "activation_type": "none",
    **dict.fromkeys(("scaleA", "scaleB", "scaleC", "scaleD", "amaxD"), "0"),
}
_USUAL = {"alpha": "1", "beta": "0", "compute_type": "f32_r", "swizzle_a": "0", "swizzle_b": "0"}
_FLAGS = ("transA", "transB", "batch_count", "lda", "ldb", "ldc", "ldd", "alpha", "beta")
_TYPE_FLAGS = ("a_type", "b_type", "c_type", "d_type", "compute_type", "activation_type")
_RATES = {"hipblaslt-Gflops": "GFLOP/s", "hipblaslt-GB/s": "GB/s"}


@dataclass
class _Process:
    line: int
    hardware: str = ""
    candidates: list[list[Measurement]] = field(default_factory=list)
    has_winner: bool = False
    error: str = ""
    is_unreadable: bool = False


def read(lines: Lines, results: FileResults) -> None:
    processes = [_Process(0)]
    header: list[str] = []
    for line_number, raw, is_whole in lines:
        results.check_room(len(processes) - 1)
        line, process = _as_printed(raw.strip()), processes[-1]
        if line.startswith("hipBLASLt version:"):
            processes.append(_Process(line_number))
            results.versions["hipblaslt"] = line.partition(":")[2].strip()
            header = []
        elif line.startswith("hipBLASLt git version:"):
            results.versions["hipblaslt-git"] = line.partition(":")[2].strip()
        elif match := _DEVICE.match(line):
            process.hardware = process.hardware or match[1].strip()
        elif line.startswith("Winner:"):
            process.has_winner = True
        elif line.lower().startswith("error"):
            process.error = shortened(line, 300)
        elif (match := _HEADER.match(line)) and "rocblas-" not in line:
            is_next_problem = match[1] in (None, "0") and process.candidates
            if is_next_problem and not process.has_winner:
                processes.append(_Process(line_number, process.hardware))
            processes[-1].line = processes[-1].line or line_number
            header = [_column(name) for name in match[2].split(",")]
        elif header and line[:2] in ("N,", "T,", "C,"):
            try:
                rows = _rows(header, line, is_whole, process.hardware, results.stem)
                process.candidates = [rows] if process.has_winner else [*process.candidates, rows]
            except MalformedError as error:
                results.gap(f"line {line_number}: {error}")
                process.is_unreadable = True
            process.has_winner, header = False, []
    if header and processes[-1].candidates:
        results.gap(f"line {processes.pop().line}: the output is cut off before its last result")
    _add_best(processes, results)


def _as_printed(line: str) -> str:
    # Its name ends in .csv, so the file may have been through a spreadsheet.
    if line.count(";") > 5 or line.count("\t") > 5:
        line = re.sub("[;\t]", ",", line.replace(",", "."))
    return line.replace('"', "").strip(", ")


def _add_best(processes: list[_Process], results: FileResults) -> None:
    unsolved = 0
    for process in processes:
        if process.candidates:
            for row in min(process.candidates, key=lambda rows: rows[0].value or math.inf):
                results.add(row)
        elif "NO solution found" in process.error:
            # The shape is not printed. Numbering them lets a known failure match the baseline's.
            unsolved += 1
            row = Measurement("gemm with no solution", "time", None, "us", "lower", "failed")
            row.case, row.variant, row.group = f"#{unsolved}", "hipblaslt", results.stem
            row.hardware, row.detail = process.hardware, f"line {process.line}: {process.error}"
            results.add(row)
        elif (process.line or process.error) and not process.is_unreadable:
            cause = f": {process.error}" if process.error else ""
            results.gap(f"line {process.line or 1}: hipblaslt-bench gave no result{cause}")


def _column(name: str) -> str:
    return name.strip().lower() if name.strip() in ("M", "N", "K") else name.strip()


def _rows(
    header: list[str], line: str, is_whole: bool, hardware: str, group: str
) -> list[Measurement]:
    cells = [cell.strip().replace("fp16_r", "f16_r") for cell in line.split(",")]
    if len(cells) != len(header):
        counts = f"{len(cells)} values for {len(header)} columns"
        raise MalformedError(f"the result is cut off or mixed with other text ({counts})")
    row = dict(zip(header, cells, strict=True))
    if "us" not in row:
        raise MalformedError("its header has no column 'us'")
    microseconds = number(row["us"], "us")
    if not is_whole and not _agrees_with_rate(row, microseconds):
        raise MalformedError("the result is cut off")
    name = _problem(row)
    unusual = {key: row[key] for key, usual in _USUAL.items() if row.get(key, usual) != usual}
    unusual |= {key: row[key] for key in ("ldc", "ldd") if row.get(key, row["m"]) != row["m"]}
    if row.get("rotating_buffer", "0") != "0":
        unusual["rotating_buffer"] = row["rotating_buffer"]
    case = " ".join(f"{key}={value}" for key, value in unusual.items())

    def measured(metric: str, value: float | None, unit: str) -> Measurement:
        made = Measurement(name, metric, value, unit, "higher", case=case, context=True)
        made.variant, made.group, made.hardware = "hipblaslt", group, hardware
        return made

    time = measured("time", microseconds if (microseconds or 0) > 0 else None, "us")
    time.better, time.context, time.problem, time.command = "lower", False, name, _command(row)
    if "failed" in (row.get("atol"), row.get("rtol")):
        time.status, time.detail = "wrong", f"norm_error {row.get('norm_error', 'unknown')}"
    if time.status != "ok" or time.value is None:
        return [time]
    rates = [(key, unit, number(row[key], key)) for key, unit in _RATES.items() if key in row]
    return [time, *(measured(key[10:], value, unit) for key, unit, value in rates if value)]


def _integer(row: dict[str, str], key: str, default: int | None = None) -> int:
    if key not in row and default is not None:
        return default
    if not re.fullmatch(r"[0-9]{1,18}", row.get(key, "")):
        raise MalformedError(f"{key} is {quoted(row.get(key, ''))}, not a whole number")
    return int(row[key])


def _agrees_with_rate(row: dict[str, str], microseconds: float | None) -> bool:
    """Tells whether the last number of a file without a line end has all its digits."""
    rate = number(row.get("hipblaslt-Gflops"), "hipblaslt-Gflops")
    work = 2 * math.prod(_integer(row, key, 1) for key in ("m", "n", "k", "batch_count"))
    return not rate or math.isclose(work / rate / 1e3, microseconds or 0, rel_tol=0.01)


def _problem(row: dict[str, str]) -> str:
    m, n, k = (_integer(row, key) for key in "mnk")
    output_type = row.get("d_type", "")

    def operand(side: str, rows: int, columns: int) -> gemm.Operand:
        is_plain = row.get(f"trans{side.upper()}") == "N"
        leading = _integer(row, f"ld{side}", rows if is_plain else columns)
        strides = (1, leading) if is_plain else (leading, 1)
        dtype = row.get(f"{side}_type", output_type)
        return gemm.Operand(dtype, *strides, _integer(row, f"stride_{side}", 0))

    a, b = operand("a", m, k), operand("b", k, n)
    has_bias = row.get("bias_vector", "0") != "0"
    parts = [gemm.problem(m, n, k, _integer(row, "batch_count", 1), a, b, bias=has_bias)]
    parts += [f"{key}={row[key]}" for key, plain in _PLAIN.items() if row.get(key, plain) != plain]
    if output_type not in ("", a.type, b.type):
        parts.append(f"d_type={output_type}")
    return " ".join(parts)


def _command(row: dict[str, str]) -> str:
    """Gives the row's command, unless it has options whose flags differ between versions."""
    if any(row.get(key, "0") != "0" for key in (*_PLAIN, "swizzle_a") if key not in _TYPE_FLAGS):
        return ""
    strides = [f"stride_{side}" for side in "abcd" if row.get("batch_count", "1") != "1"]
    row = dict.fromkeys(_TYPE_FLAGS[:3], row.get("d_type", "")) | row
    words = ["hipblaslt-bench", "-m", row["m"], "-n", row["n"], "-k", row["k"]]
    for key in (*_FLAGS, *strides, *_TYPE_FLAGS):
        if row.get(key, "none") not in ("", "none"):
            words += [f"--{key}", row[key]]
    if row.get("bias_vector", "0") != "0":
        words.append("--bias_vector")
    return shlex.join(words)


FORMAT = log_text("hipblaslt-bench", 1, _SIGNS, read)
