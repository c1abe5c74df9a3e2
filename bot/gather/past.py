"""A suite's past where there is no store: read from the base branch's artifacts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import polars as pl

from bot.compare.evidence import SuiteEvidence
from bot.compare.tests.flakes import past_failures_of
from bot.gather.anchors import Anchors
from bot.gather.background import ends_of_past
from bot.gather.context import Context
from bot.gather.runs import RunReader
from bot.gather.trust import age_order, once_per_commit
from bot.model.ci import Run
from bot.model.history import PastRun, history_of, history_points
from bot.model.notices import Note
from bot.model.results import Results
from bot.model.tests import failing
from bot.results.names import lasting_name
from bot.results.run_artifacts import RunArtifacts

# A job's token has 1,000 calls an hour, and shares them with all of the repository's jobs.
_MOST_CALLS = 200
_RESERVE = 0.5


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
