"""One row for each test on each platform."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bot.config.schema import SuiteConfig
from bot.model.results import ParsedArtifact
from bot.model.retries import in_order, only_repeated, retried, worst
from bot.model.tests import IDENTITY, TESTS, TIMINGS, distinct, failing
from bot.results.placing import platform_and_group, without_excluded
from bot.results.pytorch.reports import test_files, with_pytorch_names

_RETRY_MARK = re.compile(r"(?i)[-_./]?(?:retry|retries|retried|rerun|attempt)[-_]?(\d{0,4})")
# Bazel keeps the attempts before the last in a folder beside it.
_BAZEL_ATTEMPT = re.compile(r"test_attempts/attempt_\d+\.xml$")
_ADDRESS = r"at 0x[0-9a-fA-F]+"
_PLACES = pl.Schema(
    {
        "source": pl.Categorical(),
        **{name: TESTS[name] for name in ("platform", "group", "file", "shard", "job_url")},
        "report": pl.UInt32(),
        # Equal for the reports that may hold retries of each other's tests.
        "session": pl.UInt32(),
        # Its place among those reports. Equal where their order is not known.
        "attempt": pl.Int32(),
    }
)


def earlier_failures(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> pl.DataFrame:
    return _merged([artifact for artifact in artifacts if artifact.age], suite).filter(failing())


def merged_tests(
    artifacts: Sequence[ParsedArtifact], earlier: pl.DataFrame, suite: SuiteConfig
) -> pl.DataFrame:
    """`earlier` is the failures of replaced attempts, which make a later pass flaky."""
    current = _merged(artifacts, suite)
    if earlier.is_empty():
        return current
    passed = current.filter(pl.col("status") == "passed")
    earlier = earlier.join(passed, IDENTITY, "semi")
    return only_repeated(pl.concat([current, earlier]), IDENTITY, lambda r: retried(r, IDENTITY))


def last_failures(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> pl.DataFrame:
    """The failing tests with which a report ends."""
    ends = []
    for artifact in artifacts:
        if (cases := artifact.contents.cases).select(failing().any()).item():
            last = cases.filter(pl.col("source").is_last_distinct() & failing())
            ends.append(replace(artifact, contents=replace(artifact.contents, cases=last)))
    return _merged(ends, suite)


def report_timings(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> pl.DataFrame:
    rows = [
        (*platform_and_group(b, source, suite), file, b.label.slice, b.contents.reports[source])
        for b in artifacts
        for source, file in test_files(b).items()
        if file
    ]
    return pl.DataFrame(rows, TIMINGS, orient="row")


def _merged(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> pl.DataFrame:
    sessions: dict[tuple[int, str], int] = {}
    placed, reports = [], 0
    for number, artifact in enumerate(artifacts):
        places = []
        with_tests = distinct(artifact.contents.cases["source"])
        for source, file in test_files(artifact).items():
            if source not in with_tests:
                continue
            platform, group = platform_and_group(artifact, source, suite)
            if suite.runs_group(platform, group):
                together, attempt = (source.rpartition("/")[0], 0) if file else _attempt(source)
                session = sessions.setdefault((number, together), len(sessions))
                reports += 1
                shard, url = artifact.label.slice, artifact.url
                places.append(
                    (source, platform, group, file, shard, url, reports, session, attempt)
                )
        if places:
            table = pl.DataFrame(places, _PLACES, orient="row")
            cases = artifact.contents.cases
            # Joining the one column spares a copy of all the others.
            place = cases.select("source").join(table, "source", "left", maintain_order="left")
            cases = cases.hstack(place.drop("source"))
            placed.append(cases.drop_nulls("report") if place["report"].has_nulls() else cases)
    if not placed:
        return TESTS.to_frame()
    tests = without_excluded(_with_lasting_names(pl.concat(placed)), suite)
    return only_repeated(tests, IDENTITY, _settled).select(TESTS.names())


def _attempt(source: str) -> tuple[str, int]:
    """What the report would be called without its mark of a retry, and which attempt that says."""
    if _BAZEL_ATTEMPT.search(source):
        return _BAZEL_ATTEMPT.sub("test.xml", source), -1
    mark = _RETRY_MARK.search(source)
    return _RETRY_MARK.sub("", source), int(mark[1] or 0) + 1 if mark else 0


def _with_lasting_names(tests: pl.DataFrame) -> pl.DataFrame:
    """Object addresses differ on every run."""
    tests = with_pytorch_names(tests.with_columns(title=pl.col("name")))
    if (rows := tests["name"].str.contains("at 0x", literal=True).arg_true()).len():
        blanked = tests["name"][rows].str.replace_all(_ADDRESS, "at 0x")
        tests = tests.with_columns(tests["name"].scatter(rows, blanked))
    return tests


def _settled(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(pl.col("title").str.replace_all(_ADDRESS, ""))
    rows = worst(rows, [*IDENTITY, "title", "report"])
    rows = retried(rows, [*IDENTITY, "title", "session", "attempt"])
    rows = in_order(rows.sort("attempt"), [*IDENTITY, "title", "session"])
    return worst(rows, IDENTITY)
