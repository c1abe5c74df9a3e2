"""iree-boo-driver's `--csv`, in its current and older layouts."""

import math

from bot.formats.benchmarks import boo
from bot.formats.benchmarks.fields import MalformedError, quoted
from bot.formats.benchmarks.tables import Table

_OLDEST_TIME = "min_time (us)"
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
        column == _OLDEST_TIME or column.endswith((" min", " mean")) for column in columns
    )


def read(table: Table) -> None:
    results = table.results
    results.format = "boo csv"
    at = {column: index for index, column in enumerate(table.columns)}
    means = {
        column.removesuffix(" mean"): index
        for column, index in at.items()
        if column.endswith(" mean")
    }
    if _OLDEST_TIME in at:
        means[""] = at[_OLDEST_TIME]
    if not means:
        results.gap("the header is cut off, or has no backend's mean")
        return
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
        dispatches = table.number(cell(cells, f"{backend} num_dispatches") or "0") or 0
        return boo.Timing(
            microseconds,
            dispatches_per_launch=dispatches / iterations if math.isfinite(dispatches) else None,
            # Drivers that check numerics mark lost events themselves.
            has_several_kernels=not has_numerics and cell(cells, f"{backend} min")[:2] == "un",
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

    statistics = [index for column, index in at.items() if column != "arguments"]
    table.each(statistics, read_row)
    if unchecked:
        results.note(f"the numerics checker itself failed on {unchecked} of the commands")
