"""criterion's `target/criterion` folder and its console output."""

import math
import re
import shlex
from pathlib import PurePosixPath

from bot.formats.benchmarks import cargo
from bot.formats.fields import Json, MalformedError, number, numbers, quoted, text
from bot.formats.file_results import UNKNOWN, FileResults, grouped
from bot.formats.format import json_object, log_text
from bot.formats.logs import Lines
from bot.model.benchmarks import Measurement
from bot.model.masking import shortened

_KEYS = r'"(?:sampling_mode|full_id)"\s*:'
_SIGNS = (re.compile(rb"time: {1,9}\[[\d.]{1,20} \S{1,3} "), re.compile(rb": Warming up for \d"))
_AMOUNT = r"(\d{1,20}(?:\.\d+)?) ([pnuµμm]?s)"
_TIME = re.compile(rf"time: +\[{_AMOUNT} {_AMOUNT} {_AMOUNT}\]")
_BROKEN_TIME = re.compile(r"time: +\[[\d. pnuµμms]*$")
_STARTED = re.compile(r"Benchmarking (.+): Warming up for ")
_PANIC = re.compile(r"thread '.*panicked at")


def is_document(document: Json) -> bool:
    is_name = "full_id" in document and "group_id" in document
    is_samples = "iters" in document and "times" in document
    return is_name or is_samples or "point_estimate" in document.part("median")


def _read_json(document: Json, results: FileResults) -> None:
    # A benchmark's name and its figures are in different files, which `join_folders` joins.
    if "iters" in document and "sampling_mode" not in document and results.stem != "sample":
        return
    results.format = "criterion"
    try:
        if "full_id" in document and "group_id" in document:
            results.parts["name"] = text(document["full_id"])
        elif "iters" in document and "times" in document:
            results.parts["samples"] = _samples(document)
        else:
            median = number(document["median"]["point_estimate"], "point_estimate")
            results.parts["estimate"] = () if median is None else (median,)
    except MalformedError as error:
        results.gap(str(error))


def join_folders(files: list[FileResults]) -> None:
    """Adds each `new` folder's benchmark. Its siblings are baselines and changes since one."""
    ours = (results for results in files if results.format == "criterion")
    runs = grouped(ours, lambda results: results.path.parent)
    current = {folder.parent for folder in runs if folder.name == "new"}
    for folder, run in runs.items():
        if folder.name == "new" or (folder.parent not in current and not _is_older(folder)):
            _add(run, folder)
        elif folder.parent not in current:
            run[0].note("criterion's record of an earlier run, with no new/ beside it")
    for results in files if runs else ():
        if results.notes[:1] and results.notes[0].startswith(UNKNOWN):
            folder = results.path.parent
            if folder in runs or (folder.name == "report" and current):
                results.notes.clear()


def _is_older(folder: PurePosixPath) -> bool:
    return folder.name in ("base", "change")


def _samples(document: Json) -> tuple[float, ...]:
    iterations, totals = numbers(document["iters"], "iters"), numbers(document["times"], "times")
    if not iterations or not totals or 0 in iterations:
        return ()
    if len(iterations) != len(totals):
        raise MalformedError(f"it has {len(totals)} times for {len(iterations)} iters")
    samples = tuple(total / count for total, count in zip(totals, iterations, strict=True))
    return samples if all(map(math.isfinite, samples)) else ()


def _add(run: list[FileResults], folder: PurePosixPath) -> None:
    found = {key: (results, part) for results in run for key, part in results.parts.items()}
    if not (figures := found.get("samples") or found.get("estimate")):
        if not any(file.gaps for file in run):
            run[0].gap("no readable sample.json is beside it")
        return
    results, samples = figures
    full_id = found["name"][1] if "name" in found else ""
    name = full_id or folder.parent.as_posix().rpartition("criterion/")[2]
    row = Measurement(results.stem if name == "." else name, "time", None, "ns", "lower")
    row.samples = samples
    if full_id:
        row.command = shlex.join(["cargo", "bench", "--", full_id])
    results.add(row)


def _read_log(lines: Lines, results: FileResults) -> None:
    """Reads what criterion prints by default."""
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


JSON = json_object("criterion", 1, _KEYS, is_document, _read_json, join_folders)
LOG = log_text("criterion log", 1, _SIGNS, _read_log)
