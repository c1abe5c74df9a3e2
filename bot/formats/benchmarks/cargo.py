"""`cargo bench` with libtest's output, which criterion and bencher can print too."""

import re
import shlex

from bot.formats.fields import number, quoted
from bot.formats.file_results import FileResults
from bot.formats.format import log_text
from bot.formats.logs import Lines
from bot.model.benchmarks import Measurement
from bot.model.units import dimension, direction

_SIGNS = (re.compile(rb"bench: {1,40}\d"), re.compile(rb"error: bench failed"))
_TARGET = re.compile(r"Running .*deps[/\\](\w+)-[0-9a-f]+")
_TEST = re.compile(r"test (.+?) \.\.\.(?: (.*))?")
_RESULT = re.compile(r"bench: +(\d[\d,]*(?:\.\d+)?) (\S+) \(\+/- ", re.ASCII)


def target_in(line: str) -> str | None:
    return match[1] if (match := _TARGET.match(line)) else None


def add_by_target(rows: list[tuple[str, Measurement]], results: FileResults) -> None:
    """Adds the rows, naming their executables where two have a benchmark of one name."""
    targets: dict[str, set[str]] = {}
    for target, row in rows:
        targets.setdefault(row.name, set()).add(target)
    for target, row in rows:
        row.group, row.case = results.stem, target if len(targets[row.name]) > 1 else ""
        row.command = shlex.join(["cargo", "bench", "--", row.name.removesuffix("...")])
        results.add(row)


def read(lines: Lines, results: FileResults) -> None:
    rows: list[tuple[str, Measurement]] = []
    # A test that fails prints the same line, so these count only once the run proves a benchmark's.
    failures: list[tuple[str, Measurement]] = []
    target = name = ""
    opened_at, is_of_benchmarks, is_explained = 0, False, False
    for line_number, raw, _ in lines:
        results.check_room(len(rows) + len(failures))
        line = raw.strip()
        if found := target_in(line):
            target = found
        if re.fullmatch(r"running \d+ tests?", line):
            if opened_at and is_of_benchmarks:
                results.gap(f"line {opened_at}: this run of benchmarks stopped before its end")
            opened_at, is_of_benchmarks, failures = line_number, False, []
        elif line.startswith("test result:"):
            opened_at = 0
        elif line.startswith("error: bench failed"):
            is_of_benchmarks, opened_at = True, 0
            if not is_explained and not failures and not results.gaps:
                results.gap(f"line {line_number}: cargo bench failed, so results may be missing")
        elif match := _TEST.fullmatch(line):
            name, line = match[1].strip(), match[2] or ""
        if name and line.startswith("bench:"):
            is_of_benchmarks = True
            if result := _RESULT.match(line):
                value, unit = number(result[1].replace(",", ""), "bench"), result[2]
                rows.append(
                    (target, Measurement(name, dimension(unit), value, unit, direction(unit)))
                )
            else:
                results.gap(f"line {line_number}: the result of {quoted(name)} is cut off")
            name = ""
        elif name and line == "FAILED":
            failed = Measurement(name, "time", None, "ns/iter", "lower", "failed", detail="FAILED")
            failures.append((target, failed))
            name = ""
        if is_of_benchmarks and failures:
            rows += failures
            failures, is_explained = [], True
    if opened_at and is_of_benchmarks:
        results.gap(f"line {opened_at}: this run of benchmarks stopped before its end")
    add_by_target(rows, results)


FORMAT = log_text("cargo bench", 1, _SIGNS, read)
