"""PyTorch's artifacts: which reports count, and the failures that only its logs show."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import polars as pl

from bot.config.schema import SuiteConfig
from bot.formats.pytorch.reports import in_pytorch_layout, launched_module
from bot.model.diagnosis import LogFailure, LogFlake, PytorchLog
from bot.model.globs import matches
from bot.model.manifest import Label
from bot.model.notices import Gap, Note
from bot.model.results import JobLog, ParsedArtifact, Results, on_platform
from bot.model.retries import only_repeated, retried, worst
from bot.model.tests import IDENTITY, TESTS, failing
from bot.results.placing import without_excluded

Notice = TypeVar("Notice", Gap, Note)
_IS_PYTORCH = pl.col("file") != ""
WHOLE_FILE = "(whole file)"
FROM_LOG = "log"
_SAVED_NAME = re.compile(r"(?:_(?P<group>dist|inductor))?(?P<shard>\d{1,3})\.txt$")
_SAVED_GROUPS = {None: "default", "dist": "distributed", "inductor": "inductor"}


def test_files(artifact: ParsedArtifact) -> dict[str, str]:
    """Maps each report that counts to the `file` of its tests.

    PyTorch's artifacts also hold XML that is checked in, outside the runner's folders.
    """
    reports = artifact.contents.reports
    laid_out = {name: launched_module(name) for name in reports if in_pytorch_layout(name)}
    if artifact.label.pytorch and laid_out:
        return laid_out
    return {name: laid_out.get(name, "") for name in reports}


def about_reports(artifact: ParsedArtifact, notices: Sequence[Notice]) -> list[Notice]:
    """Drops notices about fixtures: PyTorch uploads every XML and CSV file of its test folder."""
    if not artifact.label.pytorch or not any(map(in_pytorch_layout, artifact.contents.reports)):
        return list(notices)
    return [
        notice
        for notice in notices
        if not (notice.file or "").endswith((".xml", ".csv"))
        or in_pytorch_layout(notice.file or "")
    ]


def module_hidden_by(gap: Gap, artifact: ParsedArtifact) -> str | None:
    """Names the test module that a bad report costs, where it costs only one."""
    is_report = gap.file and artifact.contents.has_results and in_pytorch_layout(gap.file)
    return launched_module(gap.file or "") if is_report else None


def pytorch_name() -> pl.Expr:
    """Cuts a test's name at an object's address, as PyTorch's own tools do."""
    name = pl.col("name")
    return pl.when(_IS_PYTORCH).then(name.str.replace(r"(?s)at 0x.*", "")).otherwise(name)


def with_pytorch_classes(tests: pl.DataFrame) -> pl.DataFrame:
    """Drops the module from dotted class names, as PyTorch's own tools do."""
    is_dotted = tests["class"].str.contains(".", literal=True)
    if not (tests["file"].filter(is_dotted) != "").any():
        return tests
    short = pl.col("class").str.replace(r"(?s).*\.", "")
    return tests.with_columns(pl.when(_IS_PYTORCH).then(short).otherwise("class").alias("class"))


def log_label(name: str, log: PytorchLog, around: Label) -> Label:
    """Labels a log by its own words, else its artifact's name, else a name like rocm_dist2.txt."""
    saved = _SAVED_NAME.search(name)
    return replace(
        around,
        group=log.test_config or around.group or _SAVED_GROUPS[saved["group"] if saved else None],
        shard=log.shard or around.shard or (int(saved["shard"]) if saved else None),
        shards=log.shards or around.shards,
    )


def with_log_failures(results: Results, suite: SuiteConfig) -> Results:
    if not results.logs:
        return results
    labels = (part.label for part in results.parts)
    totals = {(k.platform, k.group): k.shards for k in labels if k.shards}
    logs = [
        replace(log, label=replace(k, shards=k.shards or totals.get((k.platform, k.group))))
        for log in results.logs
        for k in [log.label]
    ]
    results, tests = replace(results, logs=logs), results.tests
    # A file that was merely stopped, as when another failed, is a gap and no failure.
    crashes = [(log, f) for log in results.logs for f in log.log.failures]
    failures = _table(
        [_row(log, f) for log, f in crashes if f.category != "INCOMPLETE"], tests, suite
    )
    flakes = _table([_row(log, f) for log in results.logs for f in log.log.flaky], tests, suite)

    in_xml = tests.filter(failing())
    named = failures.filter(pl.col("name") != WHOLE_FILE).join(in_xml, IDENTITY, "anti")
    place = ["platform", "group", "file"]
    explained = pl.concat([in_xml, named])
    whole = failures.filter(pl.col("name") == WHOLE_FILE)
    bare = pl.col("message").str.starts_with("FAILED")
    whole = pl.concat([whole.filter(~bare), whole.filter(bare).join(explained, place, "anti")])

    tests = only_repeated(pl.concat([tests, flakes]), IDENTITY, lambda r: retried(r, IDENTITY))
    tests = only_repeated(pl.concat([tests, named, whole]), IDENTITY, lambda r: worst(r, IDENTITY))
    return replace(results, tests=tests, gaps=[*results.gaps, *_cut_short(results, suite)])


def _cut_short(results: Results, suite: SuiteConfig) -> Iterator[Gap]:
    """Gives a gap for each killed test file, whose later tests are unknown and not removed."""
    stopped = {
        (log.label.platform, log.label.group, _module(failure))
        for log in results.logs
        for failure in log.log.failures
        if failure.status == "RUNNING" or (failure.status == "FAILED" and not failure.test_name)
    }
    for platform, group, module in sorted(stopped):
        if not matches(suite.exclude_files, module):
            message = f"did not run to its end in {group}{on_platform(platform)}"
            yield Gap(module, message, platform, group, module)


def name_in_log(entry: LogFailure | LogFlake) -> str:
    return entry.test_name.partition("at 0x")[0] or WHOLE_FILE


def _module(entry: LogFailure | LogFlake) -> str:
    return entry.test_file.removeprefix("test/").removesuffix(".py").replace("/", ".")


def _row(log: JobLog, entry: LogFailure | LogFlake) -> dict[str, Any]:
    failed = isinstance(entry, LogFailure)
    message = "failed, then passed in a new process"
    if isinstance(entry, LogFailure):
        detail = entry.reason.removeprefix(f"{entry.test_class}::{entry.test_name}").strip(" |")
        message = ": ".join(filter(None, [entry.category, detail]))
    return {
        "platform": log.label.platform,
        "group": log.label.group,
        "file": _module(entry),
        "class": entry.test_class,
        "name": name_in_log(entry),
        "status": "failed" if failed else "passed",
        "flaky": not failed,
        "kind": FROM_LOG,
        "message": message,
        "path": f"{_module(entry).replace('.', '/')}.py",
        "shard": log.label.slice,
        "job_url": log.url,
    }


def _table(rows: list[dict[str, Any]], tests: pl.DataFrame, suite: SuiteConfig) -> pl.DataFrame:
    # A log does not name the backend that the XML's folder adds to a distributed test's file.
    table = without_excluded(pl.DataFrame(rows, TESTS), suite)
    shared = ["platform", "group", "class", "name"]
    in_xml = (
        tests.join(table.select(*shared, module="file"), shared)
        .filter(pl.col("file").str.starts_with(pl.col("module") + "_dist-"))
        .sort("status", "file")
        .unique([*shared, "module"], keep="first")
        .select(*shared, file="module", full="file")
    )
    table = table.join(in_xml, [*shared, "file"], "left")
    return table.with_columns(file=pl.coalesce("full", "file")).drop("full")
