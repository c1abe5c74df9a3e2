"""From the artifacts of one commit to its results: labelled, merged, and checked for holes."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bot.config.schema import SuiteConfig
from bot.model.globs import matches
from bot.model.manifest import Label, Part
from bot.model.results import JobLog, ParsedArtifact, Results
from bot.results.gaps import absent_files, missing_shards, notices_of
from bot.results.names import stable_name
from bot.results.nested import split_up
from bot.results.placing import labelled_measurements
from bot.results.printed import without_repeated_output
from bot.results.pytorch import log_label, with_log_failures
from bot.results.suites import without_excluded_files
from bot.results.tests import (
    earlier_failures,
    last_failures,
    merged_tests,
    placed_cases,
    report_timings,
)

_SAMPLES = 20


def merge_results(
    artifacts: Sequence[ParsedArtifact],
    suite: SuiteConfig,
    *,
    logs: Sequence[JobLog] = (),
    expected: Sequence[Label] = (),
) -> Results:
    """Merges a commit's artifacts. `expected` is the shards that the run's jobs promise."""
    arrived = [artifact.label for artifact in artifacts if not artifact.age]
    artifacts = [replace(a, contents=without_excluded_files(a.contents, suite)) for a in artifacts]
    if not suite.artifact:
        artifacts = [part for artifact in artifacts for part in split_up(artifact)]
    artifacts = without_repeated_output(artifacts)
    artifacts = [artifact for artifact in artifacts if _chosen(artifact.label, suite)]
    current = [artifact for artifact in artifacts if not artifact.age]
    gaps, notes = notices_of(current, suite)
    gaps += missing_shards(current, [label for label in expected if _chosen(label, suite)])
    gaps += absent_files(current, suite)
    logs = [*logs, *(log for artifact in current for log in _logs_of(artifact))]
    ages = sorted({artifact.age for artifact in artifacts} - {0}, reverse=True)
    results = replace(
        _tests_of(artifacts, suite),
        measurements=labelled_measurements(current, suite),
        earlier_attempts=[
            labelled_measurements(
                [artifact for artifact in artifacts if artifact.age == age], suite
            )
            for age in ages
        ],
        versions={k: v for artifact in current for k, v in artifact.contents.versions.items()},
        logs=[
            replace(log, label=_folded(log.label, suite))
            for log in logs
            if _chosen(log.label, suite)
        ],
        parts=[
            *(Part(_folded(label, suite)) for label in arrived if _chosen(label, suite)),
            *(_part(artifact, _folded(artifact.label, suite)) for artifact in current),
        ],
        gaps=[
            replace(gap, group=gap.group and suite.fold.get(gap.group, gap.group)) for gap in gaps
        ],
        notes=notes,
    )
    if any(artifact.contents.versions for artifact in current):
        results = replace(
            results, platform_versions=_platform_versions(current, results.platforms())
        )
    return with_log_failures(results, suite)


def _tests_of(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> Results:
    if not any(
        artifact.contents.cases.height or artifact.contents.reports for artifact in artifacts
    ):
        return Results()
    current = [artifact for artifact in artifacts if not artifact.age]
    earlier, cases = earlier_failures(artifacts, suite), placed_cases(current, suite)
    return Results(
        tests=merged_tests(cases, earlier, suite),
        earlier_failures=earlier,
        last_failures=last_failures(cases, suite),
        timings=report_timings(current, suite),
    )


def side_by_side(parts: Sequence[Results]) -> Results | None:
    """Joins the results of different platforms. Gives None if two have one in common."""
    platforms = [platform for part in parts for platform in part.platforms()]
    if not parts or len(set(platforms)) < len(platforms):
        return None
    return Results(
        tests=pl.concat(part.tests for part in parts),
        last_failures=pl.concat(part.last_failures for part in parts),
        timings=pl.concat(part.timings for part in parts),
        measurements=[each for part in parts for each in part.measurements],
        versions={name: version for part in parts for name, version in part.versions.items()},
        platform_versions={p: own for part in parts for p, own in part.platform_versions.items()},
        logs=[log for part in parts for log in part.logs],
        parts=[each for part in parts for each in part.parts],
        gaps=[gap for part in parts for gap in part.gaps],
        notes=[note for part in parts for note in part.notes],
    )


def _part(artifact: ParsedArtifact, label: Label) -> Part:
    """Keeps enough about an artifact for a later commit to tell whether it has lost it."""
    contents, name = artifact.contents, artifact.name.rpartition("/")[2]
    # PyTorch's names count the shards, and their files' names are random.
    if label.pytorch:
        return Part(label, name, has_results=contents.has_results)
    tests = _first_names(contents.cases["name"]) if contents.cases.height else []
    benchmarks = list(dict.fromkeys(m.name for m in contents.measurements))[:_SAMPLES]
    with_tests = frozenset(contents.cases["source"].unique())
    return Part(
        label,
        name,
        "" if artifact.root else stable_name(name) or name,
        contents.has_results,
        (*tests, *benchmarks),
        with_tests,
        frozenset(contents.files) - with_tests - {gap.file for gap in contents.gaps},
    )


def _first_names(names: pl.Series) -> list[str]:
    # Sorting them all would cost more than the rest of the merge.
    least = names.bottom_k(_SAMPLES * 100).unique()
    return (least if len(least) >= _SAMPLES else names.unique()).sort().head(_SAMPLES).to_list()


def _platform_versions(
    artifacts: Sequence[ParsedArtifact], platforms: set[str]
) -> dict[str, dict[str, str]]:
    """Gives each platform's package versions. Its own list goes over a shared one."""
    listing = [artifact for artifact in artifacts if artifact.contents.versions]
    shared = [artifact for artifact in listing if artifact.label.platform not in platforms]
    found = {
        platform: {
            package: version
            for artifact in (*shared, *(own for own in listing if own.label.platform == platform))
            for package, version in artifact.contents.versions.items()
        }
        for platform in sorted(platforms)
    }
    return {platform: versions for platform, versions in found.items() if versions}


def _folded(label: Label, suite: SuiteConfig) -> Label:
    return replace(label, group=suite.fold.get(label.group, label.group))


def _chosen(label: Label, suite: SuiteConfig) -> bool:
    if matches(suite.exclude_groups, label.group) or matches(
        suite.exclude_platforms, label.platform
    ):
        return False
    return not label.group or suite.runs_group(label.platform, _folded(label, suite).group)


def _logs_of(artifact: ParsedArtifact) -> list[JobLog]:
    return [
        JobLog(name, log_label(name, log, artifact.label), log, artifact.url)
        for name, log in artifact.contents.logs.items()
    ]
