"""What `paritybot bench` records: the value of each benchmark in each run of both sides.

The file has lists with an item for each round, and the first round is the warm-up. A benchmark's
item is its value, an object that says why it has none, or null where the run did not report it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bot.formats.fields import Json, MalformedError, median, number, quoted, text
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import FailureCount, Measurement, MeasurementStatus, Paired
from bot.model.units import Better

KEY, VERSION = "paritybot_pairs", 1
# Followed by the sitting's number. A sitting is one call of `paritybot bench`.
FILE_PREFIX = "paritybot-pairs-"
SIDES = ("base", "head")
DEFAULT_THRESHOLD = 0.03
TEXTS = ("name", "metric", "unit", "case", "variant", "group", "hardware", "command", "problem")
REPORT_FILES = ("report.html", "report.md", "report.json")
# A command that fails at random on both sides seldom fails so often on the head before the base.
FAILURES_IN_A_ROW = 5
_WAYS: dict[str, Better] = {"lower": "lower", "higher": "higher"}
_STATUSES: dict[str, MeasurementStatus] = {"wrong": "wrong", "untimed": "untimed"}


def read(document: Json, results: FileResults) -> None:
    results.format = KEY
    if document[KEY] != VERSION:
        raise MalformedError(f"a newer paritybot wrote it, as version {quoted(document[KEY])}")
    errors = {side: list(map(text, document.part("errors").listed(side))) for side in SIDES}
    if len(errors["base"]) != len(errors["head"]):
        raise MalformedError("its sides have different numbers of runs")
    threshold = number(document.get("threshold"), "threshold")
    if threshold is not None and threshold < 0:
        raise MalformedError("its threshold is negative")
    rounds = [n for n, both in enumerate(zip(*errors.values(), strict=True)) if n and not any(both)]
    runs = Paired(threshold=threshold)
    _read_errors(document, errors, runs, results)
    for gap in document.listed("gaps"):
        results.gap(text(gap))
    for note in document.listed("notes"):
        results.note(text(note))

    def read_one(record: Json) -> None:
        base, head = (record.listed(side) for side in SIDES)
        if not len(base) == len(head) == len(errors["base"]):
            raise MalformedError("it does not have an item for each run")
        items = [(base[n], head[n]) for n in rounds]
        _read_benchmark(record, items, document.text("sitting"), runs, results)

    results.each(document.listed("measured") if rounds else (), read_one)
    is_compared = any(row.paired and row.paired.base and row.paired.on_head for row in results.rows)
    if not is_compared and not results.gaps:
        why = "no benchmark has the same name on both sides"
        results.gap(why if rounds else "it ended before the first pair of runs")


def _read_errors(
    document: Json, errors: dict[str, list[str]], runs: Paired, results: FileResults
) -> None:
    """Blames the head for a command that keeps failing there, and never failed on the base."""
    if errors["head"] and all(errors["head"][-FAILURES_IN_A_ROW:]) and not any(errors["base"]):
        worked = Measurement("the benchmark command", "", None, command=document.text("command"))
        failed = replace(worked, status="failed", detail=errors["head"][-1])
        results.add(replace(failed, paired=replace(runs, base=worked)))
        return
    for side, own in errors.items():
        if failures := list(filter(None, own)):
            how_often = f" in {len(failures)} of {len(own)} runs" if not all(own) else ""
            results.gap(f"the command failed on the {side}{how_often}: {failures[-1]}")


def _read_benchmark(
    record: Json, items: Sequence[tuple[Any, Any]], sitting: str, runs: Paired, results: FileResults
) -> None:
    texts: dict[str, Any] = {key: record.text(key) for key in TEXTS}
    texts["name"] = record.name("name")
    row = Measurement(value=None, **texts)
    row.better, row.exact = _WAYS.get(record.text("better")), record.get("exact") is True
    values = [(_value(base), _value(head)) for base, head in items]
    both = tuple((base, head) for base, head in values if base is not None and head is not None)
    sides = []
    for index, side in enumerate(SIDES):
        own = [value for pair in values if (value := pair[index]) is not None]
        problem = next((Json(p[index]) for p in items if isinstance(p[index], dict)), None)
        if 0 < len(own) < len(items):
            why = f": {problem.text('detail', 'status')}" if problem else ""
            lacking = f"{len(items) - len(own)} of {len(items)} runs on the {side}"
            results.gap(f"{quoted(row.name)} has no value in {lacking}{why}")
        sides.append(_side(_with_details(row, record, side), own, problem))
    base, head = sides
    if base and head and base.status == head.status == "ok" and not both:
        return
    if base or head:
        runs = replace(runs, base=base, sittings={sitting: both}, on_head=head is not None)
        results.add(replace(head or replace(row, status="untimed"), paired=runs))


def _value(item: Any) -> float | None:
    return None if isinstance(item, dict) else number(item, "a run's value")


def _with_details(row: Measurement, record: Json, side: str) -> Measurement:
    """Adds what may differ by side: its code's version, and the failed requests of all its runs."""
    row = replace(row, version=record.part("versions").text(side))
    if counts := record.part("failures").part(side):
        row.failures = FailureCount(*(int(counts.number(key) or 0) for key in ("failed", "total")))
    return row


def _side(row: Measurement, values: Sequence[float], problem: Json | None) -> Measurement | None:
    if values:
        return replace(row, value=median(values))
    if problem is None:
        return None
    status = _STATUSES.get(problem.text("status"), "failed")
    return replace(row, status=status, detail=problem.text("detail"))


def _without_own_report(files: list[FileResults]) -> None:
    """Passes in silence over the report that `paritybot bench` leaves beside its pairs."""
    folders = {results.path.parent for results in files if results.format == KEY}
    for results in files if folders else ():
        if results.path.name in REPORT_FILES and results.path.parent in folders:
            results.notes, results.gaps = [], []


FORMAT = json_object(
    "paritybot bench", 2, f'"{KEY}"', lambda document: KEY in document, read, _without_own_report
)
