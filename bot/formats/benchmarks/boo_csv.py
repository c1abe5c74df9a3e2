"""iree-boo-driver's `--csv`, in its current and older layouts."""

import math

from bot.formats.benchmarks import boo
from bot.formats.fields import MalformedError, quoted
from bot.formats.format import csv_table
from bot.formats.tables import Table

_OLDEST_TIME = "min_time_(us)"
_DISPATCHES = "_num_dispatches"
_NOT_AVAILABLE = "N.A."
_NUMERICS_COLUMNS = 11
_UNTIMED = (
    "untimed",
    "failed to collect timing info",
    "incomplete profiling data",
    "no timing info",
    "multiple dispatches",
)


def is_header(columns: list[str]) -> bool:
    return "arguments" in columns and any(
        column == _OLDEST_TIME or column.endswith(_DISPATCHES) for column in columns
    )


def read(table: Table) -> None:
    results = table.results
    results.format = "boo csv"
    at = {column: index for index, column in enumerate(table.columns)}
    # The error statistics end in _mean too, so the dispatch counts say what is a backend.
    backends = [name.removesuffix(_DISPATCHES) for name in at if name.endswith(_DISPATCHES)]
    means = {backend: at[f"{backend}_mean"] for backend in backends if f"{backend}_mean" in at}
    if _OLDEST_TIME in at:
        means[""] = at[_OLDEST_TIME]
    if len(means) < len(backends):
        results.gap("a backend has no column for its mean")
    has_numerics = "numerics_pass" in at
    unrecognised_op = [_NOT_AVAILABLE] * (1 + _NUMERICS_COLUMNS * has_numerics)
    unchecked = 0

    def cell(cells: list[str], column: str) -> str:
        return cells[at[column]] if column in at else ""

    def timing_of(cells: list[str], backend: str, iterations: int) -> boo.Timing:
        mean = cells[means[backend]]
        if mean == _NOT_AVAILABLE:
            return boo.Timing(status="failed", detail="failed to compile or run")
        if mean in _UNTIMED:
            return boo.Timing(status="untimed", detail=mean)
        if (microseconds := table.number(mean)) is None:
            column = table.columns[means[backend]]
            raise MalformedError(f"{column} is {quoted(mean)}, not a time")
        dispatches = table.number(cell(cells, backend + _DISPATCHES) or "0") or 0
        return boo.Timing(
            microseconds,
            dispatches_per_launch=dispatches / iterations if math.isfinite(dispatches) else None,
            # Drivers that check numerics mark lost events themselves.
            has_several_kernels=not has_numerics and cell(cells, f"{backend}_min")[:2] == "un",
        )

    def numerics_of(cells: list[str]) -> boo.Numerics | None:
        verdict = cell(cells, "numerics_pass")
        if verdict == "PASS":
            return boo.Numerics("ok")
        if verdict in (_NOT_AVAILABLE, "") and (verdict or not has_numerics):
            return None
        if verdict != "FAIL":
            raise MalformedError(f"numerics_pass is {quoted(verdict)}, not PASS, FAIL or N.A.")
        largest = cell(cells, "boo_vs_ref_max")
        if largest == _NOT_AVAILABLE:
            return boo.Numerics("failed", "the numerics check could not run")
        detail = f"numerics failed: largest error {largest}"
        detail += f", PyTorch's {cell(cells, 'pytorch_vs_ref_max')}"
        if cell(cells, "structured_test") == "FAIL":
            detail += "; the structured test failed"
        return boo.Numerics("wrong", detail)

    def read_row(cells: list[str]) -> None:
        nonlocal unchecked
        if table.width > 2 and list(filter(None, cells[1:])) == unrecognised_op and cells[0]:
            failure = boo.Timing(status="failed", detail="the driver does not know this command")
            boo.add(boo.command_of(cells[0]), dict.fromkeys(means, failure), None, results)
            return
        table.check_width(cells)
        command = boo.command_of(cell(cells, "arguments"))
        if not command.name:
            raise MalformedError("its arguments are empty")
        timings = {backend: timing_of(cells, backend, command.iterations) for backend in means}
        numerics = numerics_of(cells)
        unchecked += has_numerics and numerics is None
        boo.add(command, timings, numerics, results)

    times = [at[name] for name in at if name.endswith(("_min", "_stddev"))]
    table.each([*means.values(), *times], read_row)
    if unchecked:
        results.note(f"the numerics checker itself failed on {unchecked} of the commands")


FORMAT = csv_table("iree-boo-driver CSV", 1, is_header, read)
