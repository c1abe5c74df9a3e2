"""TorchInductor's performance and accuracy tables."""

from bot.formats.benchmarks.results import Results
from bot.model.measurements import Better, Measurement

SUITE = "TorchInductor"
_JUDGED: dict[str, tuple[str, Better]] = {
    "speedup": ("x", "higher"),
    "abs_latency": ("ms", "lower"),
    "compilation_latency": ("s", "lower"),
    "compression_ratio": ("x", "higher"),
    "eager_peak_mem": ("GB", "lower"),
    "dynamo_peak_mem": ("GB", "lower"),
}
_PASSES = ("pass", "pass_due_to_skip", "eager_variation")
_WRONG = ("fail_accuracy", "eager_two_runs_differ")


def describe(row: Measurement) -> None:
    if row.metric in _JUDGED:
        row.unit, row.better = _JUDGED[row.metric]
    # Eager memory is the yardstick of compression_ratio, and the other columns are counters.
    row.context = row.metric not in _JUDGED or row.metric == "eager_peak_mem"


def with_accuracy(row: Measurement, word: str) -> Measurement:
    row.better, row.exact, row.context = "higher", True, False
    if word in _PASSES:
        row.value = 1.0
    else:
        row.status, row.detail = "wrong" if word in _WRONG else "failed", word
    return row


def add_gated(rows: list[Measurement], results: Results) -> None:
    """A model that failed or was wrong has no valid figure."""
    failures = {
        (row.group, row.name, row.case, row.variant): row
        for row in rows
        if row.status in ("failed", "wrong") and row.metric in ("accuracy", "speedup")
    }
    for row in rows:
        if failure := failures.get((row.group, row.name, row.case, row.variant)):
            row.status, row.detail = failure.status, failure.detail
        results.add(row)
