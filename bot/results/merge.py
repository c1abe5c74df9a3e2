"""From the artifacts of one commit to its results: labelled, merged, and checked for holes."""

from collections.abc import Sequence
from dataclasses import replace

from bot.config.schema import Suite
from bot.model.globs import matches
from bot.model.results import JobLog, Label, ParsedArtifact, Results
from bot.results.measurements import labelled_measurements
from bot.results.nested import unfolded
from bot.results.origins import origins_of
from bot.results.pytorch_logs import log_label, with_log_failures
from bot.results.shards import absent_files, missing_shards, notices_of
from bot.results.tests import merged_tests, report_timings


def merge_results(
    bundles: Sequence[ParsedArtifact],
    rules: Suite,
    *,
    logs: Sequence[JobLog] = (),
    expected: Sequence[Label] = (),
) -> Results:
    """`expected` is the shards that the run's jobs promise."""
    arrived = [bundle.label for bundle in bundles if not bundle.age]
    if not rules.artifact:
        bundles = [part for bundle in bundles for part in unfolded(bundle)]
    bundles = [bundle for bundle in bundles if _chosen(bundle.label, rules)]
    current = [bundle for bundle in bundles if not bundle.age]
    gaps, notes = notices_of(current, rules)
    gaps += missing_shards(current, [label for label in expected if _chosen(label, rules)])
    gaps += absent_files(current, rules)
    logs = [*logs, *(log for bundle in current for log in _logs_of(bundle))]
    ages = sorted({bundle.age for bundle in bundles} - {0}, reverse=True)
    results = Results(
        tests=merged_tests(bundles, rules),
        timings=report_timings(current, rules),
        measurements=labelled_measurements(current, rules),
        earlier_attempts=[
            labelled_measurements([bundle for bundle in bundles if bundle.age == age], rules)
            for age in ages
        ],
        versions={k: v for bundle in current for k, v in bundle.contents.versions.items()},
        logs=[
            replace(log, label=_folded(log.label, rules))
            for log in logs
            if _chosen(log.label, rules)
        ],
        labels=frozenset(
            _folded(k, rules) for k in (*arrived, *(b.label for b in current)) if _chosen(k, rules)
        ),
        origins=origins_of(current),
        gaps=[
            replace(gap, group=gap.group and rules.fold.get(gap.group, gap.group)) for gap in gaps
        ],
        notes=notes,
    )
    return with_log_failures(results, rules)


def _folded(label: Label, rules: Suite) -> Label:
    return replace(label, group=rules.fold.get(label.group, label.group))


def _chosen(label: Label, rules: Suite) -> bool:
    if matches(rules.exclude_groups, label.group) or matches(
        rules.exclude_platforms, label.platform
    ):
        return False
    return not label.group or rules.runs_group(label.platform, _folded(label, rules).group)


def _logs_of(bundle: ParsedArtifact) -> list[JobLog]:
    return [
        JobLog(name, log_label(name, log, bundle.label), log, bundle.url)
        for name, log in bundle.contents.logs.items()
    ]
