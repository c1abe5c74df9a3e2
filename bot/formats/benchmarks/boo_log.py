"""iree-boo-driver's `--verbose` output."""

import re
from dataclasses import dataclass, field

from bot.formats.benchmarks import boo
from bot.formats.fields import quoted
from bot.formats.file_results import FileResults
from bot.formats.format import log_text
from bot.formats.logs import Lines
from bot.model.masking import shortened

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


@dataclass
class _Case:
    line: int
    command: boo.Command
    timings: dict[str, boo.Timing] = field(default_factory=dict)
    numerics: boo.Numerics | None = None
    error: str = ""
    lost_profiles: list[str] = field(default_factory=list)
    kernels: int = 0
    dispatches: float | None = None
    in_numerics: bool = False
    numerics_error: str = ""


def read(lines: Lines, results: FileResults) -> None:
    results.format = "boo log"
    cases: list[_Case] = []
    for line_number, line, is_whole in lines:
        if match := _COMMAND.search(line):
            results.check_room(len(cases))
            if not is_whole:
                results.gap(f"line {line_number}: the log is cut off")
                break
            cases.append(_Case(line_number, boo.command_of(_INTRUDER.split(match[1])[0].strip())))
        elif cases:
            _read_line(line.strip(), cases[-1])
        elif _MEAN.search(line):
            results.gap(f"line {line_number}: a time with no command before it")
    backends = dict.fromkeys(backend for case in cases for backend in case.timings)
    for case in cases:
        absent = [name for name in backends or [boo.CHECKED_BACKEND] if name not in case.timings]
        failure = _why_untimed(case, len(absent))
        is_unchecked = case.numerics is None and len(cases) > 1 and cases[-2].numerics is not None
        is_open = bool(absent) and (failure is None or failure.status == "failed")
        if case is cases[-1] and case.numerics is None and (is_open or is_unchecked):
            results.unfinished = case.command.name
            results.gap(f"line {case.line}: the log ends during {quoted(case.command.name)}")
            failure = failure or boo.Timing(status="failed", detail="the log has no result for it")
            if is_unchecked:
                case.numerics = boo.Numerics("failed", "the log has no numerics verdict for it")
        failure = failure or boo.Timing(status="failed", detail="failed to compile or run")
        boo.add(case.command, case.timings | dict.fromkeys(absent, failure), case.numerics, results)


def _read_line(line: str, case: _Case) -> None:
    if "num_dispatches=" in line:
        case.kernels += 1
    elif match := _DISPATCHES.search(line):
        case.dispatches = float(match[1])
    elif match := _MEAN.search(line):
        timing = boo.Timing(float(match[2]), dispatches_per_launch=case.dispatches)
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
            case.numerics = boo.Numerics("ok")
        elif case.numerics_error:
            case.numerics = boo.Numerics("failed", case.numerics_error)
        else:
            reasons = f": {match[2]}" if match[2] else ""
            case.numerics = boo.Numerics("wrong", f"numerics failed{reasons}")
    elif match := _ERROR.fullmatch(line):
        if case.in_numerics and line.startswith("ERROR:"):
            case.numerics_error = f"the numerics check could not run: {line[6:300].strip()}"
        elif not case.in_numerics:
            case.error = shortened(match[1], 300)


def _why_untimed(case: _Case, absent_backends: int) -> boo.Timing | None:
    """Standard error is not in step with the results, so an error may be a neighbour's."""
    if case.lost_profiles and len(case.lost_profiles) >= absent_backends:
        return boo.Timing(status="untimed", detail=case.lost_profiles[-1])
    if case.error:
        return boo.Timing(status="failed", detail=f"nearby in the log: {case.error}")
    if _UNTIMED.search(case.command.name):
        return boo.Timing(status="untimed", detail="untimed")
    return None


FORMAT = log_text("iree-boo-driver log", 2, _SIGNS, read)
