"""Google Benchmark: `--benchmark_out=FILE --benchmark_out_format=json`."""

import re
import shlex
from functools import cache, lru_cache

from bot.formats.fields import Json, MalformedError, exactly, mapping, number, quoted, text
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import Measurement
from bot.model.machines import machine
from bot.model.units import is_time

_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|cv)", re.DOTALL)
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_NOT_METRICS = frozenset(
    {"iterations", "real_time", "time_unit", "threads", "repetitions", "repetition_index"}
    | {"family_index", "per_family_instance_index", "name", "run_name", "run_type", "label"}
)
# Counters stay, since they may count failed requests.
_NOT_FOR_HISTORY = _NOT_METRICS | {"cpu_time", *_RATES}
_KEYS = r'"(?:num_cpus|real_time)"\s*:|"context"\s*:\s*\{\s*"(?:date|executable)"'


def is_document(document: Json) -> bool:
    is_headed = "num_cpus" in document.part("context") and "benchmarks" in document
    return is_headed or document.has_parts_with("benchmarks", "real_time")


def read(document: Json, results: FileResults) -> None:
    context = document.part("context")
    if context.get("library_build_type") == "debug":
        results.note("the benchmark library is a debug build, which affects its timings")
    if context.get("cpu_scaling_enabled") is True:
        results.note("CPU frequency scaling was on, which makes timings noisy")
    hardware = _machine(context)
    executable = "" if results.for_history else context.text("executable")
    skipped = _NOT_FOR_HISTORY if results.for_history else _NOT_METRICS
    # For each run, its rows by aggregate. Repetitions are under "".
    runs: dict[str, dict[str, list[Measurement]]] = {}

    @cache
    def names() -> set[str]:
        return {record.text("name") for record in document.parts("benchmarks")}

    def read_one(record: Json) -> None:
        if "big_o" in record or "rms" in record:
            return
        run, aggregate = record.name("run_name", "name"), record.text("aggregate_name")
        # Old files tell aggregates only by a suffix.
        old = None if "run_type" in record else _AGGREGATE.fullmatch(run)
        if old and f"{old[1]}_stddev" in names():
            run, aggregate = old[1], old[2]
        elif aggregate and "run_name" not in record:
            run = run.removesuffix(f"_{aggregate}")
        rows = runs.setdefault(run, {})
        if aggregate in ("", "median", "mean"):
            own = rows.setdefault(aggregate, [])
            time = _time(record, run, executable)
            # An aggregate's iterations are its repetitions.
            if not (results.for_history or aggregate or time.value is None):
                time.rounds = int(record.amount("iterations"))
            if time.value is None or skipped.issuperset(record):
                own.append(time)
            else:
                own += time, *_others(record, time, skipped)

    results.each_in(document, "benchmarks", read_one)
    for run, rows in runs.items():
        if not rows:
            results.gap(f"{quoted(run)} has no repetitions, median or mean")
        for row in rows.get("") or rows.get("median") or rows.get("mean") or ():
            row.hardware = hardware
            results.add(row)


def _machine(context: Json) -> str:
    listed = context.get("caches")
    caches = list(map(mapping, listed)) if isinstance(listed, list) else []
    sizes = {
        int(cache.amount("level")): cache.get("size")
        for cache in caches
        if cache.get("type") != "Instruction" and 1 <= cache.amount("level") <= 9
    }
    return machine(
        cores=context.get("num_cpus"), megahertz=context.get("mhz_per_cpu"), caches=sizes
    )


def _time(record: Json, run: str, executable: str) -> Measurement:
    name, _, case = run.partition("/")
    unit = text(record.get("time_unit", "ns"))
    if not is_time(unit):
        raise MalformedError(f"time_unit is {quoted(record['time_unit'])}, not a unit of time")
    time = Measurement(name or run, "time", None, unit, "lower")
    time.case = case
    if executable:
        time.command = _command(executable, run)
    if record.get("error_occurred"):
        time.status, time.detail = "failed", record.text("error_message")
    elif record.get("skipped"):
        time.status, time.detail = "untimed", record.text("skip_message")
    elif record.get("iterations") == 0:
        time.status, time.detail = "failed", "no iterations"
    else:
        time.value = record.number("real_time")
    return time


# Repetitions follow one another.
@lru_cache(1)
def _command(executable: str, run: str) -> str:
    return shlex.join([executable, f"--benchmark_filter={exactly(run)}"])


def _others(record: Json, time: Measurement, skipped: frozenset[str]) -> list[Measurement]:
    """Gives the CPU time, rates and counters."""
    rows: list[Measurement] = []
    for key, raw in record.items():
        is_metric = type(raw) in (int, float) or key == "cpu_time" or key in _RATES
        if is_metric and key not in skipped and (value := number(raw, key)) is not None:
            metric = "time counter" if key == "time" else text(key)
            row = Measurement(time.name, metric, value, case=time.case, context=True)
            if key == "cpu_time":
                row.unit, row.better = time.unit, "lower"
            elif key in _RATES:
                row.unit, row.better = _RATES[key], "higher"
            rows.append(row)
    return rows


FORMAT = json_object("Google Benchmark", 2, _KEYS, is_document, read)
