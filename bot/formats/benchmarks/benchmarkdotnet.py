"""BenchmarkDotNet: `--exporters json`. Every time is in nanoseconds."""

import re
from dataclasses import replace

from bot.formats.fields import Json, number, text
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.model.benchmarks import Measurement
from bot.model.machines import machine

_KEYS = r'"(?:HostEnvironmentInfo|BenchmarkDotNetCaption|MethodTitle)"\s*:'
# A job without a name is given a random one.
_UNNAMED_JOB = re.compile(r"DefaultJob|Job-[A-Z]{6}\b")


def is_document(document: Json) -> bool:
    is_headed = "HostEnvironmentInfo" in document and "Benchmarks" in document
    return is_headed or document.has_parts_with("Benchmarks", "Statistics")


def read(document: Json, results: FileResults) -> None:
    results.tool = "BenchmarkDotNet"
    host = document.part("HostEnvironmentInfo")
    model = text(host.part("ProcessorName").get("Value") or host.get("ProcessorName"))
    hardware = machine(model, cores=host.get("LogicalCoreCount"))

    def read_one(record: Json) -> None:
        name, _, arguments = record.text("FullName").partition("(")
        parts = (record.text(key) for key in ("Namespace", "Type"))
        name = name or ".".join(filter(None, [*parts, record.name("Method")]))
        row = Measurement(name, "time", None, "ns", "lower", hardware=hardware)
        row.case = arguments.removesuffix(")") or record.text("Parameters")
        row.variant = _job(record.text("DisplayInfo"))
        if figures := record.part("Statistics"):
            row.value = figures.number("Median" if "Median" in figures else "Mean")
            row.samples = _samples(record, figures) if row.value is not None else ()
        else:
            row.status, row.detail = "failed", "it has no statistics, so it did not run"
        results.add(row)
        allocated = record.part("Memory").get("BytesAllocatedPerOperation")
        if row.status == "ok" and (size := number(allocated, "its allocation")) is not None:
            results.add(replace(row, metric="allocated", value=size, unit="B/op", samples=()))

    results.each_in(document, "Benchmarks", read_one)


def _job(display: str) -> str:
    """Gives the job in `Type.Method: Job(Settings) [Parameters]`."""
    job = display.partition(" [")[0].rpartition(": ")[2] if ": " in display else ""
    if unnamed := _UNNAMED_JOB.match(job):
        return job[unnamed.end() :].removeprefix("(").removesuffix(")")
    return job


def _samples(record: Json, figures: Json) -> tuple[float, ...]:
    if "OriginalValues" in figures:
        return figures.numbers("OriginalValues") or ()
    samples = []
    for run in record.parts("Measurements"):
        if (run.get("IterationMode"), run.get("IterationStage")) == ("Workload", "Result"):
            total, count = run.number("Nanoseconds"), run.number("Operations")
            if total is not None and count and count >= 1:
                samples.append(total / count)
    return tuple(samples)


FORMAT = json_object("BenchmarkDotNet", 2, _KEYS, is_document, read)
