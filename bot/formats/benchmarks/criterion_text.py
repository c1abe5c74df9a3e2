"""What criterion prints by default."""

import re

from bot.formats.benchmarks import cargo
from bot.formats.fields import quoted
from bot.formats.file_results import FileResults
from bot.formats.format import log_text
from bot.formats.logs import Lines
from bot.model.benchmarks import Measurement
from bot.model.masking import shortened

_SIGNS = (re.compile(rb"time: {1,9}\[[\d.]{1,20} \S{1,3} "), re.compile(rb": Warming up for \d"))
_AMOUNT = r"(\d{1,20}(?:\.\d+)?) ([pnuµμm]?s)"
_TIME = re.compile(rf"time: +\[{_AMOUNT} {_AMOUNT} {_AMOUNT}\]")
_BROKEN_TIME = re.compile(r"time: +\[[\d. pnuµμms]*$")
_STARTED = re.compile(r"Benchmarking (.+): Warming up for ")
_PANIC = re.compile(r"thread '.*panicked at")


def read(lines: Lines, results: FileResults) -> None:
    rows: list[tuple[str, Measurement]] = []
    # Progress goes to standard error, so it may come before or after the results.
    started: dict[str, int] = {}
    target = previous = ""
    for line_number, raw, _ in lines:
        results.check_room(len(rows))
        line = raw.strip()
        target = cargo.target_in(line) or target
        if match := _STARTED.match(line):
            started[match[1]] = line_number
        elif line.endswith(": Complete (Analysis Disabled)"):
            started.clear()
        elif match := _TIME.search(line):
            if name := line[: match.start()].strip() or previous:
                rows.append((target, Measurement(name, "time", float(match[3]), match[4], "lower")))
        elif _BROKEN_TIME.search(line):
            results.gap(f"line {line_number}: the result is cut off")
        elif _PANIC.match(line) and started:
            name = next(reversed(started))
            if all(row.name != name for _, row in rows[-1:]):
                failed = Measurement(
                    name, "time", None, "ns", "lower", "failed", detail=shortened(line, 300)
                )
                rows.append((target, failed))
                results.gap(f"line {line_number}: a panic ended the run at {quoted(name)}")
        elif line and not line.startswith(("Benchmarking ", "Warning: ")):
            previous = line
    finished = {row.name for _, row in rows}
    for name, line_number in started.items():
        if name not in finished:
            results.gap(f"line {line_number}: {quoted(name)} started and has no result")
    if rows:
        results.format = "criterion text"
    cargo.add_by_target(rows, results)


FORMAT = log_text("criterion log", 1, _SIGNS, read)
