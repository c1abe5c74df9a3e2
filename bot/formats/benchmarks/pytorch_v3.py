"""PyTorch's benchmark schema v3."""

import re
from typing import Any, get_args

from bot.formats.benchmarks import helion, inductor, vllm
from bot.formats.fields import Json, MalformedError, label, mapping, number, numbers, text
from bot.formats.file_results import FileResults, grouped
from bot.formats.format import json_records
from bot.model.benchmarks import Measurement, MeasurementStatus
from bot.model.failure_counts import failures_in
from bot.model.machines import machine
from bot.model.units import Better, direction, is_known, is_time

PRODUCER = "paritybot"
_UNIT_IN_NAME = re.compile(r"(?:\(([^()]+)\)|[_ ]([nuµm]?s|sec|seconds|[kmg]i?b|bytes))$", re.I)
# These differ from run to run, so they must never name a series.
_VOLATILE = re.compile(
    r"host|(^|[_.])(time(stamp)?|date|pid|uuid|(run|job|workflow|trial)_id|sha|commit|output|path"
    r"|dir|arn|url|trial|repeat|repetition|run|iteration|benchmark_values)$"
)
_Parsed = tuple[Json, Measurement]
_KEYS = r'"benchmark_values"\s*:|"benchmark"\s*:\s*\{\s*"name"|"schema_version"\s*:\s*"v3"'


def is_record(record: Json) -> bool:
    metric = record.get("metric")
    if isinstance(metric, dict):
        return "benchmark_values" in metric or "benchmark" in record
    return isinstance(record.get("benchmark"), dict) and isinstance(record.get("model"), dict)


def read(records: list[Any], results: FileResults) -> None:
    results.format = "v3"
    # Both passes must meet the same objects.
    records = [mapping(record) if isinstance(record, dict) else record for record in records]
    parsed: list[_Parsed] = []

    def parse(record: Json) -> None:
        if not isinstance(record.get("metric"), dict):
            raise MalformedError("it has no metric")
        if _extra(record, "benchmark").get("producer") == PRODUCER:
            results.add(_converted(record))
        else:
            parsed.append((record, _described(record)))

    results.each(records, parse)
    _tell_apart(parsed)
    described = {id(record): row for record, row in parsed}
    shaped: list[Measurement] = []
    plain: list[Measurement] = []

    def measure(record: Json) -> None:
        if row := described.get(id(record)):
            if helion.is_per_shape(record, row):
                shaped.extend(helion.per_shape(record, row))
            else:
                plain.append(_measured(record, row))

    results.each(map(mapping, records), measure)
    helion.add_gated(shaped, results)
    inductor.add_gated(plain, results)


def _extra(record: Json, part: str) -> Json:
    return record.part(part).part("extra_info")


def _hardware(extra: Json, runners: Any) -> str:
    device, arch = extra.text("device"), extra.text("arch")
    if device or not isinstance(runners, list) or not runners:
        return device if arch in device else f"{device} {arch}".strip()
    runner = mapping(runners[0])
    name, kind = runner.text("name"), runner.text("type")
    # A runner without a device may be named after its host.
    if kind:
        return f"{name} {kind}".strip()
    return runner.text("gpu_info") or machine(
        runner.text("cpu_info"), cores=runner.get("cpu_count")
    )


def _described(record: Json) -> Measurement:
    """Gives all of a record but its values."""
    benchmark, model = record.part("benchmark"), record.part("model")
    extra, measured = benchmark.part("extra_info"), record.part("metric")
    metric = measured.name("name")
    unit = measured.text("unit") or measured.part("extra_info").text("unit")
    if not unit and (match := _UNIT_IN_NAME.search(metric[-40:])):
        spelled = match[1] or match[2]
        # In a name, "mb" and "Mb" are megabytes.
        spelled = spelled.upper() if re.fullmatch("[kmg]b", spelled, re.I) else spelled
        unit = spelled if is_known(spelled) else ""
    case = (benchmark.text("mode"), benchmark.text("dtype"), label(extra.get("shape")))
    settings = Json({**extra.part("args"), **_settings(record)})
    return Measurement(
        model.text("name") or benchmark.name("name"),
        metric,
        None,
        unit,
        direction(unit, metric),
        case=" ".join(filter(None, case)),
        variant=text(model.get("backend") or extra.get("backend")),
        group=benchmark.text("name"),
        hardware=_hardware(extra, record.get("runners")),
        failures=failures_in(settings),
        settings=vllm.load_of(settings),
    )


def _measured(record: Json, row: Measurement) -> Measurement:
    values = record.part("metric").get("benchmark_values")
    words = _extra(record, "metric").get("benchmark_values")
    if not values and isinstance(words, list) and words:
        if row.metric == "accuracy":
            return inductor.with_accuracy(row, text(words[0]))
        row.status, row.detail, row.context = "untimed", text(words[0]), True
        return row
    if values is None:
        raise MalformedError(f"{row.name} {row.metric} has no benchmark_values")
    row.samples = (
        numbers(values if isinstance(values, list) else [values], "benchmark_values") or ()
    )
    if row.group == inductor.SUITE:
        inductor.describe(row, row.samples)
    elif 0 in row.samples and _is_never_zero(row):
        row.status, row.detail = "failed", f"{row.metric} is 0"
    return row


def _is_never_zero(row: Measurement) -> bool:
    return not row.is_spread and (is_time(row.unit) or row.metric.endswith(("speedup", "latency")))


def _settings(record: Json) -> dict[str, Any]:
    return {
        "type": record.part("model").get("type"),
        **record.part("inputs"),
        **_extra(record, "metric"),
        **_extra(record, "model"),
        **_extra(record, "benchmark"),
    }


def _collisions(parsed: list[_Parsed]) -> list[list[_Parsed]]:
    by_series = grouped(parsed, lambda pair: pair[1].series)
    return [pairs for pairs in by_series.values() if len(pairs) > 1]


def _tell_apart(parsed: list[_Parsed]) -> None:
    """Adds to the case the device, and then the fewest settings, that separate equal series."""
    if any(len({row.hardware for _, row in pairs}) > 1 for pairs in _collisions(parsed)):
        for _, row in parsed:
            row.case = f"{row.case} {row.hardware}".strip()
    needed: dict[tuple[str, str], set[str]] = {}
    for pairs in _collisions(parsed):
        row = pairs[0][1]
        keys = _separating([_settings(record) for record, _ in pairs])
        needed.setdefault((row.group, row.name), set()).update(keys)
    for record, row in parsed:
        if keys := needed.get((row.group, row.name), set()):
            settings = _settings(record)
            named = [
                f"{text(key)}={label(settings[key])}" for key in sorted(keys & settings.keys())
            ]
            row.case = " ".join([row.case, *named]).strip()


def _separating(settings: list[dict[str, Any]]) -> set[str]:
    chosen = set()
    labels: list[tuple[str, ...]] = [()] * len(settings)
    for key in sorted({key for one in settings for key in one}):
        values = [one.get(key) for one in settings]
        if _VOLATILE.search(key) or values.count(values[0]) == len(values):
            continue
        finer = [(*old, label(value)) for old, value in zip(labels, values, strict=True)]
        if len(set(finer)) > len(set(labels)):
            chosen.add(key)
            labels = finer
    return chosen


def _converted(record: Json) -> Measurement:
    """Gives the row of a record that `paritybot read --format v3` wrote."""
    model, metric = record.part("model"), record.part("metric")
    about, result = _extra(record, "benchmark"), _extra(record, "metric")
    status: Any = result.get("status")
    better: Any = result.get("better")
    if status not in get_args(MeasurementStatus):
        raise MalformedError("its status is not one of ok, failed, wrong and untimed")

    def figure(key: str) -> float:
        return number(result.get(key), key) or 0

    return Measurement(
        model.name("name"),
        metric.text("name"),
        None if status == "ok" else number(result.get("rejected_value"), "rejected_value"),
        metric.text("unit"),
        better if better in get_args(Better) else None,
        status,
        metric.numbers("benchmark_values") or (),
        case=about.text("shape"),
        variant=model.text("backend"),
        group=about.text("group"),
        platform=about.text("platform"),
        hardware=about.text("device"),
        command=about.text("command"),
        detail=result.text("detail"),
        exact=result.get("exact") == "true",
        context=result.get("context") == "true",
        problem=about.text("problem"),
        version=about.text("version"),
        rounds=int(figure("rounds")),
        time_allowed=figure("time_allowed"),
        failures=failures_in({key: figure(key) for key in ("failed", "total") if key in result}),
        spread=result.get("spread") == "true",
        settings=about.text("settings"),
    )


FORMAT = json_records("PyTorch schema v3", 2, _KEYS, is_record, read)
