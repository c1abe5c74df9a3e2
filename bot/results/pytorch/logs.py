"""Failures that wrote no XML, taken from PyTorch-style logs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from bot.config.schema import SuiteConfig
from bot.model.diagnosis import LogFailure, LogFlake, PytorchLog
from bot.model.globs import matches
from bot.model.manifest import Label
from bot.model.notices import Gap
from bot.model.results import JobLog, Results, on_platform
from bot.model.retries import only_repeated, retried, worst
from bot.model.tests import IDENTITY, TESTS, failing
from bot.results.placing import without_excluded

WHOLE_FILE = "(whole file)"
FROM_LOG = "log"
_SAVED_NAME = re.compile(r"(?:_(?P<group>dist|inductor))?(?P<shard>\d{1,3})\.txt$")
_SAVED_GROUPS = {None: "default", "dist": "distributed", "inductor": "inductor"}


def log_label(name: str, log: PytorchLog, around: Label) -> Label:
    """The log's own word comes first, then its artifact's name, then a name like rocm_dist2.txt."""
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
    totals = {(k.platform, k.group): k.shards for k in results.manifest.labels if k.shards}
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
    """The tests that a killed file never reached are unknown, not missed or removed."""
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
        "name": entry.test_name.partition("at 0x")[0] or WHOLE_FILE,
        "status": "failed" if failed else "passed",
        "flaky": not failed,
        "kind": FROM_LOG,
        "message": message,
        "path": f"{_module(entry).replace('.', '/')}.py",
        "shard": log.label.slice,
        "job_url": log.url,
    }


def _table(rows: list[dict[str, Any]], tests: pl.DataFrame, suite: SuiteConfig) -> pl.DataFrame:
    """A log does not name the backend that the XML's folder adds to a distributed test's file."""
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
