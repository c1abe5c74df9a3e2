"""nvbench: `--json FILE` and `--csv FILE`."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

from bot.formats.fields import DECIMAL, Json, MalformedError, number, quoted, text
from bot.formats.file_results import FileResults
from bot.formats.format import csv_table, json_object
from bot.formats.tables import Table
from bot.model.benchmarks import Measurement
from bot.model.units import direction

_KEYS = r'"(?:axis_values|nvbench|sm_version)"\s*:|"meta"\s*:\s*\{\s*"argv"'
# Each summary's column, metric and unit. The first time that a state has is the one judged.
_SUMMARIES = {
    "nv/cold/time/gpu/mean": ("gpu_time_(sec)", "GPU time", "s"),
    "nv/batch/time/gpu/mean": ("batch_gpu_(sec)", "batch GPU time", "s"),
    "nv/cpu_only/time/cpu/mean": ("", "CPU time", "s"),
    "nv/cold/time/cpu/mean": ("cpu_time_(sec)", "CPU time", "s"),
    "nv/cold/bw/item_rate": ("elem/s_(elem/sec)", "element rate", "elem/s"),
    "nv/cold/bw/global/bytes_per_second": ("globalmem_bw_(bytes/sec)", "bandwidth", "B/s"),
}
_NOT_AXES = ("benchmark", "device", "device_name", "skipped", "samples", "noise", "bwutil")


def is_document(document: Json) -> bool:
    is_headed = "nvbench" in document.part("meta").part("version")
    return is_headed or document.has_parts_with("benchmarks", "states")


def read(document: Json, results: FileResults) -> None:
    results.tool = "nvbench"
    devices = {device.text("id"): device.text("name") for device in document.parts("devices")}
    program = text([*document.part("meta").listed("argv"), ""][0])

    def read_one(record: Json) -> None:
        name = record.name("name")
        states = record.parts("states")
        has_devices = len({state.text("device") for state in states}) > 1
        if not states:
            raise MalformedError(f"{quoted(name)} has no states")
        for state in states:
            given = state.parts("axis_values")
            axes = [_axis(axis.name("name"), axis.text("value")) for axis in given]
            device = state.text("device")
            row = _row(name, axes, device if has_devices else "", devices.get(device, ""))
            if program:
                row.command = shlex.join(
                    [program, "-b", name, *(w for a in axes for w in ("-a", a))]
                )
            reason = state.text("skip_reason") or "skipped"
            _add(row, reason if state.get("is_skipped") else "", _figures(state), results)

    results.each_in(document, "benchmarks", read_one)


def _figures(state: Json) -> dict[str, float | None]:
    return {
        tag: number(item.get("value"), tag)
        for summary in state.parts("summaries")
        if (tag := summary.text("tag")) in _SUMMARIES
        for item in summary.parts("data")
        if item.get("name") == "value"
    }


def _axis(name: str, value: str) -> str:
    # JSON has 0.10000000000000001 where the table has 0.1.
    is_fraction = "." in value and DECIMAL.fullmatch(value)
    return f"{name}={float(value):.15g}" if is_fraction else f"{name}={value}"


def _row(name: str, axes: list[str], device: str, hardware: str) -> Measurement:
    case = " ".join([f"Device={device}", *axes] if device else axes)
    return Measurement(name, "time", None, "s", "lower", case=case, hardware=hardware)


def _add(
    row: Measurement, skip_reason: str, figures: Mapping[str, float | None], results: FileResults
) -> None:
    found = [(tag, metric, unit) for tag, (_, metric, unit) in _SUMMARIES.items() if tag in figures]
    if skip_reason:
        # nvbench reports an exception in a benchmark as a skip.
        row.status = "failed" if skip_reason.startswith("Unexpected error") else "untimed"
        row.detail = skip_reason
    elif found and found[0][2] == "s":
        row.value = figures[found.pop(0)[0]]
    results.add(row)
    for tag, metric, unit in found if row.status == "ok" else ():
        if (value := figures[tag]) is not None:
            better = direction(unit)
            results.add(
                replace(row, metric=metric, value=value, unit=unit, better=better, context=True)
            )


def is_header(columns: list[str]) -> bool:
    return columns[:3] == ["benchmark", "device", "device_name"]


def read_table(table: Table) -> None:
    results, columns = table.results, table.columns
    results.tool, results.group = "nvbench", None
    at = {tag: columns.index(c) for tag, (c, _, _) in _SUMMARIES.items() if c and c in columns}
    skipped = columns.index("skipped") if "skipped" in columns else len(columns)
    devices: dict[str, set[str]] = {}
    for cells in table.whole_rows:
        devices.setdefault(cells[0], set()).add(cells[1])
    # A later benchmark's axes come after the first one's results. Unlike those, they are no
    # fractions, or are short ones that a person typed.
    axes = [
        index
        for index, column in enumerate(columns)
        if column not in _NOT_AXES and not column.endswith(")")
        if index < skipped or not any(_is_measured(cells[index]) for cells in table.whole_rows)
    ]

    def read_row(cells: list[str]) -> None:
        table.check_width(cells)
        if not cells[0]:
            raise MalformedError("its Benchmark is empty")
        own = [_axis(table.titles[index], cells[index]) for index in axes if cells[index]]
        row = _row(cells[0], own, cells[1] if len(devices[cells[0]]) > 1 else "", cells[2])
        figures = {tag: table.figure(cells, index) for tag, index in at.items() if cells[index]}
        _add(row, "skipped" if cells[skipped : skipped + 1] == ["Yes"] else "", figures, results)

    table.each(list(at.values()), read_row)


def _is_measured(cell: str) -> bool:
    return len(cell.partition(".")[2]) > 6 and bool(DECIMAL.fullmatch(cell))


FORMAT = json_object("nvbench JSON", 1, _KEYS, is_document, read)
TABLE = csv_table("nvbench CSV", 1, is_header, read_table)
