"""What was understood in some files."""

import polars as pl

from bot.model.benchmarks import Measurement
from bot.model.masking import mask_name
from bot.model.results import Results
from bot.model.tests import KEY, failing
from bot.model.units import shown
from bot.render.document import (
    Block,
    Code,
    Heading,
    Table,
    Text,
    counted,
    joined,
)
from bot.render.report import gap_blocks, note_blocks
from bot.render.sections import test_cells as cells


def results_blocks(results: Results) -> list[Block]:
    found = {
        "test": results.tests.height,
        "measurement": len(results.measurements),
        "package version": len(results.versions),
        "job log": len(results.logs),
        "gap": len(results.gaps),
    }
    blocks: list[Block] = [Heading(", ".join(counted(n, noun) for noun, n in found.items() if n))]
    blocks += gap_blocks(results.gaps)
    if results.tests.height:
        blocks += _test_blocks(results.tests)
    if results.measurements:
        rows = [_measurement(m) for m in results.measurements[: cells.MOST_ROWS]]
        columns = ["Benchmark", "Metric", "Value", "Better", "Samples", "Status"]
        blocks.append(Table(columns, rows, len(results.measurements), ["Value", "Samples"]))
    return blocks + note_blocks(results.notes)


def _test_blocks(tests: pl.DataFrame) -> list[Block]:
    statuses = ["passed", "failed", "error", "skipped", "xfailed"]
    counts = tests.group_by("platform", "group").agg(
        *((pl.col("status") == status).sum().alias(status) for status in statuses),
        pl.col("flaky").sum(),
    )
    rows = [
        [joined([Code(platform), Code(group)], " ") or "all", *(f"{n:,}" for n in numbers)]
        for platform, group, *numbers in counts.sort("platform", "group").iter_rows()
    ]
    numeric = [status.capitalize() for status in (*statuses, "flaky")]
    blocks: list[Block] = [Table(["Tests", *numeric], rows, numeric=numeric)]
    failures = tests.filter(failing()).sort("platform", *KEY)
    columns = cells.NAMED | {"Error": cells.error}
    return blocks + cells.section("Failures and errors", columns, failures)


def _measurement(m: Measurement) -> list[Text]:
    return [
        joined([Code(mask_name(part), 90) for part in m.series[:5]], " "),
        Code(mask_name(m.metric)),
        "" if m.value is None else shown(m.value, m.unit),
        m.better or "unknown",
        str(len(m.samples) or ""),
        m.status,
    ]
