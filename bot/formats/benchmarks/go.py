"""`go test -bench`, as text or with `-json`."""

import re
import shlex
from dataclasses import dataclass, field
from functools import lru_cache

import re2

from bot.formats import logs
from bot.formats.fields import MalformedError, exactly, number, quoted
from bot.formats.file_results import FileResults
from bot.formats.format import log_text
from bot.model.benchmarks import Measurement
from bot.model.limits import check_items
from bot.model.machines import machine
from bot.model.units import direction

_SIGNS = (
    re2.compile(rb"Benchmark\S*[ \t]+\d+[ \t]+(?:[-+\d.e]+|NaN) \S"),
    re.compile(rb"--- FAIL: Benchmark"),
    re.compile(rb"goarch: \w{1,20}\s.{0,99}pkg: "),
)
_NAME = re.compile(r"(Benchmark(?![a-z])\S*)(.*)")
_RESULT = re.compile(r"\s*\d+\s+(?:[-+]?\d\S*|NaN|[+-]Inf)\s+[^\s\d]\S*(?:\s|$)")
_VERDICT = re.compile(r"--- (FAIL|SKIP): (Benchmark(?![a-z])\S*)")
_CRASH = re.compile(r"panic: |fatal error: |signal: |\*\*\* Test killed")
_PROCESSORS = re.compile(r"-\d+$")
_USUAL_UNITS = ("ns/op", "MB/s", "B/op", "allocs/op")


@dataclass
class _Package:
    path: str = ""
    cpu: str = ""
    rows: list[Measurement] = field(default_factory=list)
    # A benchmark whose name is printed, and whose result is not yet.
    running: str = ""
    is_explained: bool = False


def read_output(data: bytes, results: FileResults) -> None:
    """Reads the benchmarks in what the events of `go test -json` say was printed."""
    if any(sign.search(data) for sign in _SIGNS):
        check_items(data, logs.LINE_ENDS, "lines", results.limits)
        read(logs.lines(data), results)


def read(lines: logs.Lines, results: FileResults) -> None:
    results.tool = "go"
    packages = [_Package()]
    declared: dict[str, list[str]] = {}
    troubles, held = [], 0
    for line_number, raw, is_whole in lines:
        line, package = raw.strip(), packages[-1]
        held -= len(package.rows)
        try:
            if line.startswith("pkg: "):
                if not _is_unlabelled(package):
                    packages.append(_Package())
                packages[-1].path = line[5:].strip()
                _check_finished(package)
            elif line.startswith("cpu: "):
                package.cpu = line[5:].strip()
            elif line.startswith("Unit ") and len(words := line.split()) > 2:
                declared.setdefault(words[1], []).extend(words[2:])
            elif line.startswith(("ok ", "ok\t", "FAIL\t", "FAIL ")):
                packages.append(_Package())
                if _is_unlabelled(package):
                    package.path = line.split()[1]
                if line.startswith("FAIL") and not package.is_explained:
                    raise MalformedError(f"benchmarks may not have run: {quoted(line)}")
                _check_finished(package)
            else:
                _read_line(line, is_whole, package)
        except MalformedError as error:
            troubles.append(f"line {line_number}: {error}")
        held += len(package.rows)
        results.check_room(held)
    if packages[-1].running:
        troubles.append(f"the output is cut off during {quoted(packages[-1].running)}")
    if any(package.rows or package.running or package.cpu for package in packages):
        results.gaps += troubles
    for package in packages:
        _add(package, declared, results)


def _is_unlabelled(package: _Package) -> bool:
    # Go prints `pkg:` only once a benchmark works, so failures may come before it.
    return not package.path and all(map(_is_verdict, package.rows))


def _is_verdict(row: Measurement) -> bool:
    return row.detail.startswith("---")


def _check_finished(package: _Package) -> None:
    if name := package.running:
        package.running = ""
        raise MalformedError(f"{quoted(name)} has no result")


def _read_line(line: str, is_whole: bool, package: _Package) -> None:
    if verdict := _VERDICT.search(line):
        row = Measurement(verdict[2], "time", None, "ns/op", "lower", detail=verdict[0])
        row.status = "failed" if verdict[1] == "FAIL" else "untimed"
        package.rows.append(row)
        package.running = ""
        package.is_explained |= verdict[1] == "FAIL"
    elif _CRASH.match(line) or (package.running and "\tpanic: " in line):
        package.running, package.is_explained = "", True
        raise MalformedError(f"the run stopped early: {quoted(line)}")
    elif match := _NAME.fullmatch(line):
        name, rest = match.groups()
        previous, package.running = package.running, ""
        if _RESULT.match(rest):
            package.rows += _rows(name, rest, is_whole)
        elif "\t" in rest or (not is_whole and not rest.strip(" .0123456789")):
            # What the benchmark prints comes between its name and its result.
            package.running = name
        if previous and previous != name:
            raise MalformedError(f"{quoted(previous)} has no result")
    elif package.running and _RESULT.match(line) and "/" in line:
        name, package.running = package.running, ""
        package.rows += _rows(name, line, is_whole)


def _rows(name: str, result: str, is_whole: bool) -> list[Measurement]:
    iterations, *words = result.split()
    is_part = any(usual.startswith(words[-1]) and usual != words[-1] for usual in _USUAL_UNITS)
    if len(words) % 2 or (is_part and not is_whole):
        raise MalformedError(f"the result of {quoted(name)} is cut off or mixed with other text")
    rows = []
    for figure, unit in zip(words[::2], words[1::2], strict=True):
        value = number(figure, f"{unit} of {quoted(name)}")
        row = Measurement(name, "time" if unit == "ns/op" else unit, value, unit, direction(unit))
        if not iterations.strip("0"):
            row.status, row.detail = "failed", "no iterations"
        row.exact, row.context = unit == "allocs/op", unit == "MB/s" and "ns/op" in words
        if unit == "ns/op" and iterations.isascii():
            row.rounds = int(iterations[:18])
        rows.append(row)
    return rows


def _add(package: _Package, declared: dict[str, list[str]], results: FileResults) -> None:
    # GOMAXPROCS is the suffix that all results share. Any other is part of a name, or from -cpu.
    timed = [row.name for row in package.rows if not _is_verdict(row)]
    suffixes = {_suffix(name) for name in timed or [row.name for row in package.rows]}
    shared = suffixes.pop() if len(suffixes) == 1 else ""
    hardware = package.cpu and machine(package.cpu, cores=shared[1:])
    parents = {row.name.rpartition("/")[0] for row in package.rows}
    for row in package.rows:
        full_name = row.name.removesuffix(shared)
        if _is_verdict(row) and full_name in parents:
            continue
        row.name, _, row.case = full_name.partition("/")
        row.group, row.hardware = package.path or results.stem, hardware
        for setting in declared.get(row.unit, ()):
            row.exact |= setting == "assume=exact"
            if setting in ("better=higher", "better=lower"):
                row.better = "higher" if setting == "better=higher" else "lower"
        row.command = _command(row.name, row.case, package.path, shared)
        results.add(row)


def _suffix(name: str) -> str:
    return match[0] if (match := _PROCESSORS.search(name[-8:])) else ""


# A benchmark's metrics and samples follow one another.
@lru_cache(1)
def _command(function: str, case: str, package: str, shared_suffix: str) -> str:
    name = f"{function}/{case}" if case else function
    # A function's name has no hyphen, so that suffix is from -cpu. After a case, it may not be.
    cpu = "" if shared_suffix or case else _suffix(name)
    pattern = "/".join(map(exactly, name.removesuffix(cpu).split("/")))
    words = ["go", "test", "-run", "^$", "-bench", pattern, "-benchmem"]
    return shlex.join([*words, *(["-cpu", cpu[1:]] if cpu else []), package or "./..."])


FORMAT = log_text("Go benchmarks", 3, _SIGNS, read)
