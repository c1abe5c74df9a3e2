"""The `data.js` in which github-action-benchmark keeps a project's past results.

Each result is renamed as paritybot's own reader for that tool would name it, so that the past
joins the runs to come.
"""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from bot.formats.benchmarks.pytest_benchmark import name_and_case
from bot.formats.fields import Json, MalformedError, mapping, number, parameters, quoted, text
from bot.formats.file_results import FileResults, Reading
from bot.formats.source import File
from bot.model.benchmarks import Measurement
from bot.model.history import UNDATED, PastRun
from bot.model.notices import UserError
from bot.model.text import decode
from bot.model.units import Better, dimension, direction, is_time

Run = tuple[PastRun, list[Measurement]]

_ASSIGNMENT = re.compile(r"\s*window\.BENCHMARK_DATA\s*=")
_CUSTOM: dict[str, Better] = {"customSmallerIsBetter": "lower", "customBiggerIsBetter": "higher"}
_GO_PACKAGE = re.compile(r"(\S+) \((\S+)\)")
_GO_PROCESSORS = re.compile(r"^(\d+) procs$", re.MULTILINE)
_JMH_THREADS = re.compile(r"^threads: (\d+)$", re.MULTILINE)


def read_action_history(file: File) -> dict[str, list[Run]]:
    """Gives each entry's runs, oldest first. Its plain JSON form is read too."""
    history = {}
    for entry, records in _entries(file).items():
        runs = []
        if not isinstance(records, list):
            raise UserError(f"{file.name}: the entry {quoted(entry)} is not a list of runs")
        for position, record in enumerate(records, 1):
            try:
                runs.append(_run(mapping(record), file.name))
            except MalformedError as error:
                where = f"{file.name}: run {position} of {quoted(entry)}"
                raise UserError(f"{where}: {error}") from None
        # The action appends, so the file's order stands in where a date is missing.
        if all(run.created_at != UNDATED for run, _ in runs):
            runs.sort(key=lambda run: run[0].created_at)
        history[text(entry)] = runs
    return history


def _entries(file: File) -> Json:
    script = decode(file.data)
    start = match.end() if (match := _ASSIGNMENT.match(script)) else 0
    not_history = f"{file.name}: not a data.js of github-action-benchmark"
    try:
        document = json.loads(script[start:].rstrip().removesuffix(";"))
    except json.JSONDecodeError as error:
        line = error.lineno + script.count("\n", 0, start)
        raise UserError(f"{not_history}: line {line}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise UserError(f"{not_history}: a value is too large or too deeply nested") from None
    entries = mapping(document).part("entries")
    if not entries:
        raise UserError(f"{not_history}: it has no entries")
    return entries


def _run(record: Json, file: str) -> Run:
    commit = record.part("commit")
    if not (sha := commit.text("id")):
        raise MalformedError("it has no commit id")
    tool = record.text("tool")
    benches = record.parts("benches")
    results = FileResults(file)
    for row in _BY_TOOL.get(tool, _as_named)(benches):
        row.better = _CUSTOM.get(tool, row.better)
        results.add(row)
    reading = Reading()
    results.move_to(reading)
    date = _date(record.get("date")) or UNDATED
    return PastRun(sha, 0, date, text(commit.get("url"))), reading.measurements


def _date(value: Any) -> datetime | None:
    milliseconds = number(value, "date")
    try:
        return None if milliseconds is None else datetime.fromtimestamp(milliseconds / 1000, UTC)
    except (OverflowError, OSError, ValueError):
        raise MalformedError(f"date is {quoted(value)}, which is no date") from None


def _row(bench: Json) -> Measurement:
    name, unit = bench.name("name"), bench.text("unit")
    return Measurement(name, dimension(unit), bench.number("value"), unit, direction(unit))


def _as_named(benches: list[Json]) -> list[Measurement]:
    return [_row(bench) for bench in benches]


def _pytest(benches: list[Json]) -> list[Measurement]:
    # The action keeps calls per second, the inverse of the mean time.
    rows = _as_named(benches)
    for row in rows:
        row.name, row.case = name_and_case(row.name)
        if row.unit == "iter/sec":
            row.value = number(1 / row.value, "value") if row.value else None
            row.metric, row.unit, row.better = "time", "s", "lower"
    return rows


def _google(benches: list[Json]) -> list[Measurement]:
    # The action lists aggregates as if they were benchmarks.
    rows = [_row(b) for b in benches if not b.text("name").endswith(("_BigO", "_RMS"))]
    names = {row.name for row in rows}
    kept = []
    for row in rows:
        run, _, aggregate = row.name.rpartition("_")
        if aggregate not in ("mean", "median", "stddev", "cv") or f"{run}_stddev" not in names:
            run = row.name
        elif aggregate != "median" or run in names:
            continue
        row.name, _, row.case = run.partition("/")
        row.unit = row.unit.removesuffix("/iter")
        kept.append(row)
    return kept


def _go(benches: list[Json]) -> list[Measurement]:
    # Older versions leave further metrics inside the unit. Newer ones repeat each on its own.
    processors = [_extra(bench, _GO_PROCESSORS) for bench in benches]
    listed_alone = {bench.text("name") for bench in benches}
    rows = []
    for bench, count in zip(benches, processors, strict=True):
        first = _row(bench)
        unit, *more = first.unit.split() or [""]
        if f"{first.name} - {unit}" in listed_alone:
            continue
        name, package = first.name.removesuffix(f" - {unit}"), ""
        if match := _GO_PACKAGE.fullmatch(name):
            name, package = match.groups()
        if count and len(set(processors)) > 1:
            name += f"-{count}"
        name, _, case = name.partition("/")
        figures = {unit: first.value} | {
            other: number(figure, other)
            for figure, other in zip(more[::2], more[1::2], strict=False)
        }
        for unit, value in figures.items():
            metric = "time" if unit == "ns/op" else unit
            rows.append(
                Measurement(name, metric, value, unit, direction(unit), case=case, group=package)
            )
    timed = {row.series[:4] for row in rows if row.metric == "time"}
    for row in rows:
        row.exact = row.unit == "allocs/op"
        row.context = row.unit == "MB/s" and row.series[:4] in timed
    return rows


def _jmh(benches: list[Json]) -> list[Measurement]:
    # The action drops the mode, and writes the parameters after the name, as JSON.
    rows = _as_named(benches)
    for bench, row in zip(benches, rows, strict=True):
        name, _, written = row.name.partition(" ( ")
        try:
            row.name, row.case = name, parameters(json.loads(written.removesuffix(")") or "{}"))
        except (RecursionError, ValueError):
            raise MalformedError(f"the parameters of {quoted(name)} are not JSON") from None
        if (threads := _extra(bench, _JMH_THREADS)) not in ("", "1"):
            row.case = f"{row.case} threads={threads}".strip()
        row.metric = "time" if is_time(row.unit) else "throughput"
    return rows


def _extra(bench: Json, pattern: re.Pattern[str]) -> str:
    return match[1] if (match := pattern.search(bench.text("extra"))) else ""


_BY_TOOL: dict[str, Callable[[list[Json]], list[Measurement]]] = {
    "pytest": _pytest,
    "googlecpp": _google,
    "go": _go,
    "jmh": _jmh,
}
