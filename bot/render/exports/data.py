"""Results and reports as JSON data. Programs depend on these keys."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from bot.formats.benchmarks.pytorch_v3 import PRODUCER
from bot.model.benchmarks import Change, Measurement, VersionChange
from bot.model.breakages import Breakage
from bot.model.masked_data import masked_rows
from bot.model.masking import MaskedList
from bot.model.notices import Gap, Note
from bot.model.parity import Parity, PlatformParity, Tally
from bot.model.report import NotRun, Report, SuiteReport, TestChange
from bot.model.results import Results
from bot.model.tests import KEY, shown_file
from bot.render.document import unformatted
from bot.render.sections import breakages
from bot.render.sections.benchmarks import change_json
from bot.render.sections.jobs import diagnosis_json
from bot.render.sections.test_cells import full_message

Json = dict[str, Any]

_NAMED_PARTS = 50
_TEST_LISTS: dict[str, tuple[TestChange, ...]] = {
    "new_failures": ("new_failures",),
    "still_failing": ("still_failing",),
    "fixed": ("fixed",),
    "flaky": ("flaky", "known_flaky"),
    "newly_skipped": ("newly_skipped",),
    "added": ("added",),
    "removed": ("removed",),
    "failing_without_baseline": ("unexcused",),
}
_MEASUREMENT_KEYS = (
    *("platform", "group", "name", "case", "variant", "metric", "value", "samples", "unit"),
    *("better", "status", "hardware", "command", "detail"),
)


def results_json(results: Results) -> Json:
    return {
        "tests": tests_json(results.tests.sort("platform", *KEY)),
        "measurements": [_picked(each, _MEASUREMENT_KEYS) for each in results.measurements],
        "versions": dict(results.versions),
        **_notices(results.gaps, results.notes),
    }


def compare_json(suite: SuiteReport) -> Json:
    tests = suite.tests
    return {
        "verdict": suite.verdict,
        "tests": {
            key: tests_json(pl.concat(map(tests.having, changes))) if tests else []
            for key, changes in _TEST_LISTS.items()
        },
        "benchmarks": [change_json(change) for change in suite.benchmarks.changes],
        "unexcused_benchmarks": [change_json(change) for change in suite.benchmarks.unexcused],
        "versions": [version_json(version) for version in suite.versions],
        **_notices(suite.gaps, suite.notes),
    }


def version_json(change: VersionChange) -> Json:
    """Gives a package's change. `platform` is there only where the platforms differ."""
    return {key: value for key, value in asdict(change).items() if key != "platform" or value}


def parity_json(suite: SuiteReport, reference: str | None = None) -> Json:
    parity = suite.parity
    platforms = {s.platform: _platform(s, parity) for s in parity.platforms} if parity else {}
    for name, counts in suite.measured.items():
        if name in platforms or name != reference or len(suite.measured) == 1:
            platforms.setdefault(name, {**_tally(Tally(Counter())), "groups": {}})
            platforms[name]["benchmark_counts"] = counts
    return {
        "verdict": suite.verdict,
        "reference": parity.reference if parity else reference,
        "platforms": platforms,
        "benchmarks": platform_changes_json(suite),
        **_notices(suite.gaps, suite.notes),
    }


def platform_changes_json(suite: SuiteReport) -> list[Json]:
    return [
        {**change_json(change), "outcome": platform_outcome(suite, change)}
        for change in suite.platform_benchmarks.changes
    ]


def platform_outcome(suite: SuiteReport, change: Change) -> str:
    hidden = suite.platform_benchmarks.may_be_hidden(change, suite.gaps)
    return "unknown" if hidden else change.outcome


def report_json(report: Report) -> Json:
    return {
        "verdict": report.verdict,
        "state": report.state,
        **{key: value for key, value in asdict(report.subject).items() if key != "workflow"},
        "suites": [_suite(suite) for suite in report.suites],
        "jobs": [
            {
                "name": job.name,
                "url": job.url,
                **diagnosis_json(job.diagnosis),
                "excuse": job.excuse,
                "required": job.required,
            }
            for job in report.jobs
        ],
        "open_checks": [asdict(check) for check in report.open_checks],
        "gaps": _notices(report.gaps, ())["gaps"],
        "not_run": _not_run(report.not_run),
        "reruns": [_picked(each, ("job", "why", "state")) for each in report.reruns],
        "breakages": [{**breakage_json(each), "since": each.since} for each in report.breakages],
        "waiting": report.all_waiting,
        "warnings": report.warnings,
    }


def breakage_json(breakage: Breakage) -> Json:
    names = list(breakages.named_parts(breakage))
    return {
        **_picked(breakage, ("id", "suite", "branch", "repo", "kind", "confirmed", "flaky")),
        "summary": breakages.counts([breakage]),
        "names": names[:_NAMED_PARTS],
        "name_count": len(names),
        "platforms": breakages.platforms_of(breakage),
        "error": unformatted(breakages.symptom(breakage)),
    }


def tests_json(tests: pl.DataFrame) -> list[Json]:
    columns: list[str | pl.Expr] = ["platform", "group", shown_file(), "class", "name"]
    columns += ["status", "flaky", "seconds"]
    columns += ["reason"] if {"change", "reason"} <= set(tests.columns) else []
    tests = masked_rows(tests.select(*columns, "message", "text"))
    rows = tests.drop("message", "text").to_dicts()
    for row, (message, text) in zip(rows, tests.select("message", "text").iter_rows(), strict=True):
        row["message"] = full_message(message, text)
    return MaskedList(rows)


def _suite(suite: SuiteReport) -> Json:
    parity = parity_json(suite)
    return {
        "name": suite.name,
        "state": suite.state,
        **parity,
        **compare_json(suite),
        "platform_benchmarks": parity["benchmarks"],
        "not_run": _not_run(suite.not_run),
        "baselines": [
            {**asdict(b), "created_at": b.created_at.isoformat()} for b in suite.baselines
        ],
    }


def _not_run(not_run: Sequence[NotRun]) -> list[Json]:
    return [_picked(each, ("what", "reason", "jobs")) for each in not_run]


def _platform(side: PlatformParity, parity: Parity) -> Json:
    groups = {group: _tally(tally) for group, tally in side.tallies.items()}
    novel = {} if parity.alone else {"new_disagreements": side.novel("stopped_agreeing").height}
    return {**_tally(side.overall), **novel, "groups": groups}


def _tally(tally: Tally) -> Json:
    statuses = ("passed", "failed", "error", "skipped", "xfailed", "missed")
    keys = ("disagree", "reference_total", "disagree_percent", "failures", "total", "unknown")
    return _picked(tally, keys) | {"counts": {status: tally.count([status]) for status in statuses}}


def _picked(value: object, keys: Sequence[str]) -> Json:
    return {key: getattr(value, key) for key in keys}


def _notices(gaps: Sequence[Gap], notes: Sequence[Note]) -> Json:
    return {
        "gaps": [{"file": gap.file, "message": gap.message} for gap in gaps],
        "notes": [{"file": note.file, "message": note.message} for note in notes],
    }


def v3_records(measurements: Iterable[Measurement]) -> list[Json]:
    """Gives the measurements as records of PyTorch's benchmark schema v3."""
    return list(map(_v3_record, measurements))


def _v3_record(row: Measurement) -> Json:
    """Gives one record. What the schema has no field for goes in `extra_info`, as text."""
    values = list(row.samples or ([] if row.value is None else [row.value]))
    is_ok = row.status == "ok"
    return {
        "benchmark": {
            "name": row.group or PRODUCER,
            "extra_info": _filled(
                producer=PRODUCER,
                group=row.group,
                platform=row.platform,
                device=row.hardware,
                shape=row.case,
                command=row.command,
                problem=row.problem,
                version=row.version,
                settings=row.settings,
            ),
        },
        "model": {"name": row.name, **_filled(backend=row.variant)},
        "metric": {
            "name": row.metric,
            "unit": row.unit,
            # A dashboard would plot the time of a wrong answer like any other.
            "benchmark_values": values if is_ok else [],
            "extra_info": _filled(
                status=row.status,
                better=row.better or "",
                detail=row.detail,
                rejected_value="" if is_ok or row.value is None else repr(row.value),
                exact="true" if row.exact else "",
                context="true" if row.context else "",
                spread="true" if row.spread else "",
                rounds=str(row.rounds or ""),
                time_allowed=str(row.time_allowed or ""),
                failed=str(row.failures.failed) if row.failures else "",
                total=str(row.failures.total) if row.failures else "",
            ),
        },
    }


def _filled(**fields: str) -> dict[str, str]:
    return {key: value for key, value in fields.items() if value}
