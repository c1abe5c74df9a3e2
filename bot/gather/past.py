"""A suite's past: from the store, or in a CI job from the base branch's artifacts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from bot.compare.evidence import SuiteEvidence
from bot.compare.tests.flakes import past_failures_of
from bot.gather.anchors import Anchors
from bot.gather.context import Context
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import age_order, once_per_commit
from bot.model.ci import Run
from bot.model.history import PastRun, history_of, history_points
from bot.model.notices import Note
from bot.model.past import past_results
from bot.model.report import Baseline
from bot.model.results import Results
from bot.model.tests import failing
from bot.results.names import lasting_name
from bot.results.run_artifacts import RunArtifacts
from bot.store.in_memory import MemoryStore

# A job's token has 1,000 calls an hour, and shares them with all of the repository's jobs.
_MOST_CALLS = 200
_RESERVE = 0.5


def ends_of_past(baselines: Sequence[Baseline]) -> tuple[dict[str, datetime], dict[str, datetime]]:
    """By platform, the time before which runs count for benchmarks, and that for failures.

    Only the failures' past includes the baseline. GitHub's times are whole seconds.
    """
    times = {baseline.platform: baseline.created_at for baseline in baselines}
    return times, {platform: time + timedelta(seconds=0.5) for platform, time in times.items()}


def with_past(context: Context, target: Target, evidence: SuiteEvidence) -> SuiteEvidence:
    if not evidence.baselines or isinstance(context.store, MemoryStore):
        return evidence
    history, branch = context.store.history, evidence.baselines[0].branch
    benchmarks_end, failures_end = ends_of_past(evidence.baselines)
    workflows = {run.workflow_id for run in target.runs}
    if evidence.head.measurements:
        measured = history.benchmarks(evidence.name, branch, benchmarks_end, workflows=workflows)
        evidence = replace(evidence, history=measured)
    if names := set(evidence.head.tests.filter(failing())["name"]):
        past = history.failures(evidence.name, branch, failures_end, names, workflows)
        elsewhere = context.store.flakes.seen(
            evidence.name, names, but_in=target.subject.pull_request
        )
        evidence = replace(
            evidence, past_failures=replace(past, rows=past_results(past.rows, elsewhere))
        )
    return evidence


def past_inputs(
    context: Context, target: Target, name: str, baselines: Sequence[Baseline], red: Sequence[str]
) -> list[object]:
    """What stands for the history that `with_past` would read, for the failing tests in `red`."""
    if isinstance(store := context.store, MemoryStore):
        return []
    inputs: list[object] = [
        sorted(store.flakes.seen(name, red, target.subject.pull_request).rows())
    ]
    if baselines:
        latest = max(baseline.created_at for baseline in baselines)
        past = store.history.listed(name, baselines[0].branch)
        # The commit's workflows each have a window of their own.
        workflows = {run.workflow_id for run in target.runs}
        inputs += [(r.folder, r.workflow_id in workflows) for r in past if r.created_at <= latest]
    return inputs


def with_listed_past(
    context: Context, anchors: Anchors, uploaded: RunArtifacts, evidence: SuiteEvidence
) -> SuiteEvidence:
    head = evidence.head
    names = list(set(head.tests.filter(failing())["name"]))
    if not evidence.baselines or not (names or head.measurements):
        return evidence
    benchmarks_end, failures_end = ends_of_past(evidence.baselines)
    runs = _earlier_runs(context, anchors, uploaded, evidence)
    points, tests = [], []
    for run, results in zip(runs, _read(context, runs, uploaded, evidence), strict=False):
        own = history_points(results.measurements).filter(_in_time(run, benchmarks_end))
        if own.height:
            points.append((PastRun(run.sha, run.id, run.created_at, run.url), own))
        # One row of each platform keeps the run in the count.
        wanted = pl.col("name").is_in(names) | pl.col("platform").is_first_distinct()
        rows = results.tests.filter(_in_time(run, failures_end) & wanted)
        tests.append(rows.with_columns(sha=pl.lit(run.sha), url=pl.lit(run.url)))
    if len(tests) < len(runs):
        cut = f"only {len(tests)} of {len(runs)} earlier runs were read, to spare the rate limit"
        head = replace(head, notes=[*head.notes, Note(None, cut)])
    workflows = [run.workflow_id for run in runs[: len(tests)]]
    history, failures = history_of(points[::-1]), past_failures_of(tests[::-1], workflows[::-1])
    return replace(evidence, head=head, history=history, past_failures=failures)


def _in_time(run: Run, ends: Mapping[str, datetime]) -> pl.Expr:
    return pl.col("platform").is_in([p for p, end in ends.items() if run.created_at < end])


def _earlier_runs(
    context: Context, anchors: Anchors, uploaded: RunArtifacts, evidence: SuiteEvidence
) -> list[Run]:
    """Newest first. They pass the same tests of trust as a baseline."""
    latest = max(baseline.created_at for baseline in evidence.baselines or ())
    found: dict[int, Run] = {}
    for head in {choice.run.id: choice.run for choice in uploaded.chosen}.values():
        runs = (candidate.run for candidate in anchors.candidates(head, evidence.config))
        once = once_per_commit([r for r in runs if r.finished and r.created_at <= latest])
        found |= {run.id: run for run in once[: context.past_runs + 1]}
    return sorted(found.values(), key=age_order, reverse=True)


def _read(
    context: Context, runs: Sequence[Run], uploaded: RunArtifacts, evidence: SuiteEvidence
) -> Iterator[Results]:
    """Ends early where calls are scarce."""
    api, suite = context.github.api, evidence.config
    names = {lasting_name(choice.artifact.name) for choice in uploaded.chosen}
    for run in runs:
        scarce = api.budget and api.budget.is_below(_RESERVE)
        if scarce or api.counted >= _MOST_CALLS:
            return
        # A reader keeps all that it has read.
        found = RunReader(context).artifacts_of([run], evidence.name, suite, named_like=names)
        yield found.results(suite)
