"""One row for each test on each platform."""

import re
from collections.abc import Sequence
from functools import cache

import polars as pl

from bot.config.schema import SuiteConfig
from bot.model.results import ParsedArtifact
from bot.model.retries import in_order, only_repeated, retried, worst
from bot.model.tests import CASES, FAILING, IDENTITY, TESTS, TIMINGS, failing
from bot.results.placing import platform_and_group, without_excluded
from bot.results.pytorch import pytorch_name, test_files, with_pytorch_classes

_MAY_BE_A_RETRY = re.compile("retr|rerun|attempt")
_RETRY_MARK = re.compile(r"(?i)[-_./]?(?:retry|retries|retried|rerun|attempt)[-_]?(\d{0,4})")
# Bazel keeps the attempts before the last in a folder beside it.
_BAZEL_ATTEMPT = re.compile(r"test_attempts/attempt_\d+\.xml$")
# So does Microsoft.Testing.Platform.
_DOTNET_ATTEMPT = re.compile(r"(?<![^/])Retries/\w+/(\d{1,4})/")
_ADDRESS = r"at 0x[0-9a-fA-F]+"
_PLACES = pl.Schema(
    {
        "artifact": pl.UInt32(),
        "source": pl.Categorical(),
        **{name: TESTS[name] for name in ("platform", "group", "file", "shard", "job_url")},
        # Equal for the reports that may hold retries of each other's tests.
        "session": pl.UInt32(),
        # Its place among those reports. Equal where their order is not known.
        "attempt": pl.Int32(),
    }
)


def placed_cases(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> pl.DataFrame:
    """Gives the cases of every report that counts, each with the report's place."""
    reports = _reports(artifacts, suite)
    tables = [artifact.contents.cases for artifact in artifacts]
    cases = pl.concat(tables or [CASES.to_frame()])
    ends = pl.Series([table.height for table in tables], dtype=pl.UInt32).cum_sum()
    numbers = ends.search_sorted(pl.int_range(cases.height, dtype=pl.UInt32, eager=True), "right")
    # Joining only these columns spares a copy of all the others.
    key = ["artifact", "source"]
    found = pl.DataFrame([numbers.alias("artifact"), cases["source"]]).join(
        reports.select(*key, "report"), key, "left", maintain_order="left"
    )
    cases = cases.hstack(reports.drop(key)[found["report"]])
    return cases.drop_nulls("report") if cases["report"].has_nulls() else cases


def earlier_failures(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> pl.DataFrame:
    replaced = [artifact for artifact in artifacts if artifact.age]
    if not replaced:
        return TESTS.to_frame()
    return _merged(placed_cases(replaced, suite), suite).filter(failing())


def merged_tests(cases: pl.DataFrame, earlier: pl.DataFrame, suite: SuiteConfig) -> pl.DataFrame:
    """Gives one row for each test. A pass after one of the `earlier` failures is flaky."""
    current = _merged(cases, suite)
    if earlier.is_empty():
        return current
    passed = current.filter(pl.col("status") == "passed")
    earlier = earlier.join(passed, IDENTITY, "semi")
    return only_repeated(pl.concat([current, earlier]), IDENTITY, lambda r: retried(r, IDENTITY))


def last_failures(cases: pl.DataFrame, suite: SuiteConfig) -> pl.DataFrame:
    """Finds the failing tests with which a report ends."""
    # An expression would have polars copy every column first, to line up their chunks.
    fails = cases["status"].is_in(FAILING)
    return _merged(cases.filter(fails & cases["report"].is_last_distinct()), suite)


def report_timings(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> pl.DataFrame:
    rows = [
        (*platform_and_group(b, source, suite), file, b.label.slice, b.contents.reports[source])
        for b in artifacts
        for source, file in test_files(b).items()
        if file
    ]
    return pl.DataFrame(rows, TIMINGS, orient="row")


def _reports(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> pl.DataFrame:
    sessions: dict[tuple[int, str], int] = {}
    places, runs_group = [], cache(suite.runs_group)
    for number, artifact in enumerate(artifacts):
        shard, url = artifact.label.slice, artifact.url
        for source, file in test_files(artifact).items():
            platform, group = platform_and_group(artifact, source, suite)
            if runs_group(platform, group):
                together, attempt = (source.rpartition("/")[0], 0) if file else _attempt(source)
                session = sessions.setdefault((number, together), len(sessions))
                places.append((number, source, platform, group, file, shard, url, session, attempt))
    return pl.DataFrame(places, _PLACES, orient="row").with_row_index("report")


def _merged(cases: pl.DataFrame, suite: SuiteConfig) -> pl.DataFrame:
    if cases.is_empty():
        return TESTS.to_frame()
    tests = without_excluded(_with_stable_names(cases), suite)
    return only_repeated(tests, IDENTITY, _settled).select(TESTS.names())


def _attempt(source: str) -> tuple[str, int]:
    """Gives a report's name without its mark of a retry, and the attempt that the mark says."""
    if not _MAY_BE_A_RETRY.search(source.lower()):
        return source, 0
    if _BAZEL_ATTEMPT.search(source):
        return _BAZEL_ATTEMPT.sub("test.xml", source), -1
    if earlier := _DOTNET_ATTEMPT.search(source):
        return _DOTNET_ATTEMPT.sub("", source), int(earlier[1]) - 10_000
    mark = _RETRY_MARK.search(source)
    return _RETRY_MARK.sub("", source), int(mark[1] or 0) + 1 if mark else 0


def _with_stable_names(tests: pl.DataFrame) -> pl.DataFrame:
    """Strips object addresses from names, since they differ on every run."""
    names = tests["name"]
    tests = with_pytorch_classes(tests).hstack([names.alias("title")])
    if (rows := names.str.contains("at 0x", literal=True).arg_true()).len():
        few = pl.DataFrame([names[rows], tests["file"][rows]])
        stable = few.select(pytorch_name().str.replace_all(_ADDRESS, "at 0x")).to_series()
        tests.replace_column(tests.get_column_index("name"), names.scatter(rows, stable))
    return tests


def _settled(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(pl.col("title").str.replace_all(_ADDRESS, ""))
    rows = worst(rows, [*IDENTITY, "title", "report"])
    rows = retried(rows, [*IDENTITY, "title", "session", "attempt"])
    rows = in_order(rows.sort("attempt"), [*IDENTITY, "title", "session"])
    return worst(rows, IDENTITY).drop("title", "source", "report", "session", "attempt")
