"""criterion's `target/criterion` folder, where a benchmark is spread over several files."""

import math
import shlex
from pathlib import PurePosixPath

from bot.formats.fields import Json, MalformedError, mapping, number, numbers, text
from bot.formats.file_results import UNKNOWN, FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import Measurement

_KEYS = r'"(?:sampling_mode|full_id)"\s*:'


def is_document(document: Json) -> bool:
    is_name = "full_id" in document and "group_id" in document
    is_samples = "iters" in document and "times" in document
    return is_name or is_samples or "point_estimate" in mapping(document.get("median"))


def read(document: Json, results: FileResults) -> None:
    """A benchmark's name and its figures are in different files, which `join_folders` joins."""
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
    """Only `new` is this run. Its siblings are saved baselines and the change since one."""
    runs: dict[PurePosixPath, list[FileResults]] = {}
    for results in files:
        if results.format == "criterion":
            runs.setdefault(results.path.parent, []).append(results)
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


FORMAT = json_object("criterion", 1, _KEYS, is_document, read, join_folders)
