"""criterion's `target/criterion` folder, where a benchmark is spread over several files."""

import math
import shlex
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bot.formats.benchmarks.fields import Json, MalformedError, mapping, number, numbers, text
from bot.formats.benchmarks.file_measurements import UNKNOWN, FileMeasurements
from bot.model.measurements import Measurement


@dataclass
class _Run:
    files: list[FileMeasurements] = field(default_factory=list)
    name: str = ""
    samples: tuple[FileMeasurements, tuple[float, ...]] | None = None
    estimate: tuple[FileMeasurements, tuple[float, ...]] | None = None


class Folders:
    def __init__(self) -> None:
        self._runs: dict[PurePosixPath, _Run] = {}

    def take(self, document: Json, results: FileMeasurements) -> bool:
        """Whether the document is one of criterion's."""
        is_name = "full_id" in document and "group_id" in document
        is_samples = "iters" in document and "times" in document
        is_samples &= "sampling_mode" in document or results.path.name == "sample.json"
        is_estimate = "point_estimate" in mapping(document.get("median"))
        if not (is_name or is_samples or is_estimate):
            return False
        results.format = "criterion"
        run = self._runs.setdefault(results.path.parent, _Run())
        run.files.append(results)
        try:
            if is_name:
                run.name = text(document["full_id"])
            elif is_samples:
                run.samples = results, _samples(document)
            else:
                median = number(document["median"]["point_estimate"], "point_estimate")
                run.estimate = results, () if median is None else (median,)
        except MalformedError as error:
            results.gap(str(error))
        return True

    def finish(self, files: list[FileMeasurements]) -> None:
        """Only `new` is this run. Its siblings are saved baselines and the change since one."""
        current = {folder.parent for folder in self._runs if folder.name == "new"}
        for folder, run in self._runs.items():
            if folder.name == "new" or (folder.parent not in current and not _is_older(folder)):
                _add(run, folder)
            elif folder.parent not in current:
                run.files[0].note("criterion's record of an earlier run, with no new/ beside it")
        for results in files:
            if results.notes[:1] and results.notes[0].startswith(UNKNOWN):
                folder = results.path.parent
                if folder in self._runs or (folder.name == "report" and current):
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


def _add(run: _Run, folder: PurePosixPath) -> None:
    found = run.samples or run.estimate
    if found is None:
        if not any(file.gaps for file in run.files):
            run.files[0].gap("no readable sample.json is beside it")
        return
    results, samples = found
    name = run.name or folder.parent.as_posix().rpartition("criterion/")[2]
    row = Measurement(results.stem if name == "." else name, "time", None, "ns", "lower")
    row.samples = samples
    if run.name:
        row.command = shlex.join(["cargo", "bench", "--", run.name])
    results.add(row)
