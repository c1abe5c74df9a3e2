"""airspeed velocity's results, in versions 1 and 2, with the units from its benchmarks.json."""

import itertools
import math
import re
import shlex
from typing import Any, NamedTuple

from bot.formats.fields import (
    Json,
    MalformedError,
    label,
    listed,
    mapping,
    number,
    numbers,
    quoted,
    text,
)
from bot.formats.file_results import FileResults, grouped
from bot.formats.format import json_object
from bot.formats.records import amount
from bot.model.benchmarks import Measurement
from bot.model.machines import machine
from bot.model.units import direction

_KEYS = r'"(?:result_columns|env_name|param_names)"\s*:|\A\s*\{\s*"commit_hash"\s*:'
_KIND = re.compile(r"(timeraw|time|peakmem|mem)_|(Timeraw|Time|PeakMem|Mem)[A-Z_]")
_METRICS = {
    **dict.fromkeys(["time", "timeraw"], ("time", "s")),
    "mem": ("memory", "B"),
    "peakmem": ("peak memory", "B"),
}


class _Run(NamedTuple):
    date: float
    commit: str
    machine: str
    environment: str


def is_document(document: Json) -> bool:
    return _is_run(document) or ("version" in document and bool(_units(document)))


def _is_run(document: Json) -> bool:
    is_ours = "result_columns" in document or ("params" in document and "version" in document)
    return is_ours and "commit_hash" in document and "results" in document


def _units(document: Json) -> dict[str, str]:
    described = ((name, mapping(about)) for name, about in document.items())
    return {text(name): about.text("unit") for name, about in described if "param_names" in about}


def read(document: Json, results: FileResults) -> None:
    results.format = "asv"
    if not _is_run(document):
        results.parts["units"] = _units(document)
        return
    host = document.part("params")
    hardware = machine(host.text("cpu"), cores=host.get("num_cpu"))
    about = (document.get("commit_hash"), host.get("machine"), document.get("env_name"))
    results.parts["run"] = _Run(amount(document.get("date")) or 0, *map(text, about))
    columns = [text(column) for column in document.listed("result_columns")]
    versions = document.part("benchmark_version")
    if not (found := document.part("results")):
        results.gap("the file holds no benchmarks")
    for name, result in found.items():
        if columns and isinstance(result, list):
            result = dict(zip(columns, result, strict=False))
        elif not isinstance(result, dict):
            result = {"result": result}
        with results.within(quoted(name)):
            result = Json({"version": versions.get(name)} | result)
            _add(text(name), result, hardware, results)


def _add(name: str, result: Json, hardware: str, results: FileResults) -> None:
    if not name:
        raise MalformedError("it has no name")
    axes = [listed(axis, "a parameter") for axis in result.listed("params")]
    count = 1
    for axis in axes:
        results.check_room(count := count * len(axis))
    values: Any = result.get("result")
    values = [None] * count if values is None else values if isinstance(values, list) else [values]
    if len(values) != count or not count:
        raise MalformedError(f"it has {len(values)} results for {count} sets of parameters")
    samples = result.listed("samples")
    if samples and not axes and not isinstance(samples[0], list | None):
        samples = [samples]
    kind = _KIND.match(name.rpartition(".")[2])
    metric, unit = _METRICS[(kind[1] or kind[2]).lower()] if kind else ("value", "")
    command = shlex.join(["asv", "run", "--bench", f"^{re.escape(name)}\\b"])
    for value, own, case in itertools.zip_longest(
        values, samples[:count], itertools.product(*axes)
    ):
        row = Measurement(
            name, metric, number(value, "its result"), unit, "lower" if kind else None
        )
        row.case, row.hardware = ", ".join(map(label, case)), hardware
        row.command, row.version = command, result.text("version")
        if isinstance(value, float) and math.isnan(value):
            row.status, row.detail = "untimed", "skipped"
        elif row.value is None:
            row.detail = "asv recorded a failure"
        else:
            row.samples = numbers(own, "samples") or ()
        results.add(row)


def join_runs(files: list[FileResults]) -> None:
    """Keeps only the newest commit's results, since the folder holds every one ever run."""
    ours = [results for results in files if results.format == "asv"]
    units = {name: unit for one in ours for name, unit in one.parts.get("units", {}).items()}
    # Within one folder of results. Its machines' folders are one level down.
    dated = [(results.parts["run"], results) for results in ours if "run" in results.parts]
    for runs in grouped(dated, lambda pair: pair[1].path.parent.parent).values():
        newest, first = max(runs, key=lambda pair: pair[0])
        current = [run for run, _ in runs if run.commit == newest.commit]
        apart = [part for part in (2, 3) if len({run[part] for run in current}) > 1]
        for run, results in runs:
            if run.commit == newest.commit:
                _label(results, " ".join(str(run[part]) for part in apart), units)
                continue
            if run.date == newest.date:
                first.gap(
                    f"{results.path.name} is of another commit with the same date; upload one"
                )
            results.rows, results.gaps = [], []
            results.note(f"not counted, since {first.path.name} is of a newer commit")


def _label(results: FileResults, variant: str, units: dict[str, str]) -> None:
    for row in results.rows:
        row.variant = variant
        if not row.unit and (unit := units.get(row.name, "unit")) != "unit":
            row.unit, row.better = unit, direction(unit)


FORMAT = json_object("asv", 2, _KEYS, is_document, read, join_runs)
