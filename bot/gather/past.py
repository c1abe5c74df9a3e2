"""A suite's past: from the store, or in a CI job from the base branch's artifacts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from bot.compare.evidence import SuiteEvidence
from bot.compare.history import History, to_remember
from bot.gather.baselines import Anchors
from bot.gather.context import Context
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import STANDALONE_EVENTS, age_order, once_per_commit
from bot.model.ci import Run
from bot.model.history import BENCHMARK_RUNS, TEST_RUNS, PastRun, Window
from bot.model.notices import Note
from bot.model.report import Baseline
from bot.model.results import Results
from bot.model.tests import failing
from bot.results.names import stable_name
from bot.results.run_artifacts import RunArtifacts

# A job's token has 1,000 calls an hour, and shares them with all of the repository's jobs.
_MOST_CALLS = 200
_RESERVE = 0.5


def with_past(
    context: Context,
    target: Target,
    anchors: Anchors,
    uploaded: RunArtifacts,
    evidence: SuiteEvidence,
) -> SuiteEvidence:
    """Gives the evidence with what history says of its benchmarks and failing tests."""
    stored, head, name = context.store.history, evidence.head, evidence.name
    red = head.tests.filter(failing())
    if not (evidence.baselines and (red.height or head.measurements)):
        return evidence
    names, history = set(red["name"]), stored.of(name, evidence.baselines[0].branch)
    if context.past_runs:
        runs = _earlier_runs(context, anchors, uploaded, evidence)
        read = zip(runs, _read(context, runs, uploaded, evidence), strict=False)
        held = [to_remember(as_past_run(run), results, names) for run, results in read]
        history = History.of(held[::-1])
        if len(held) < len(runs):
            cut = f"only {len(held)} of {len(runs)} earlier runs were read, to spare the rate limit"
            evidence = replace(evidence, head=replace(head, notes=[*head.notes, Note(None, cut)]))
    of_values, of_tests = _windows(evidence.baselines or (), target)
    if head.measurements:
        evidence = replace(evidence, history=history.values(of_values))
    if red.height:
        flakes = stored.pull_flakes(name, names, target.subject.pull_request)
        evidence = replace(evidence, past_failures=history.failures(of_tests, red, flakes))
    return evidence


def past_inputs(
    context: Context, target: Target, name: str, baselines: Sequence[Baseline], red: Sequence[str]
) -> list[object]:
    """Gives what stands for the history that `with_past` would read, for these failing tests."""
    if not baselines:
        return []
    stored = context.store.history
    runs = stored.of(name, baselines[0].branch).runs
    of_values, of_tests = _windows(baselines, target)
    return [
        sorted(stored.pull_flakes(name, red, target.subject.pull_request).rows()),
        [(run.folder, run.measured) for run in of_values.measured(runs)],
        [(run.folder, run.tested, run.line) for run in of_tests.tested(runs)],
    ]


def as_past_run(run: Run, live: bool = False) -> PastRun:
    standalone = run.event in STANDALONE_EVENTS
    return PastRun(run.sha, run.id, run.created_at, run.url, run.workflow, standalone, live)


def _windows(baselines: Sequence[Baseline], target: Target) -> tuple[Window, Window]:
    """Gives the window for benchmarks, and that for tests, which alone includes the baseline."""
    times = {baseline.platform: baseline.created_at for baseline in baselines}
    # GitHub's times are whole seconds.
    after = {platform: time + timedelta(seconds=0.5) for platform, time in times.items()}
    workflows = {run.workflow for run in target.runs}
    return Window(BENCHMARK_RUNS, times, workflows), Window(TEST_RUNS, after, workflows)


def _earlier_runs(
    context: Context, anchors: Anchors, uploaded: RunArtifacts, evidence: SuiteEvidence
) -> list[Run]:
    """Gives them newest first. They pass the same tests of trust as a baseline."""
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
    names = {stable_name(choice.artifact.name) for choice in uploaded.chosen}
    for run in runs:
        scarce = api.budget and api.budget.is_below(_RESERVE)
        if scarce or api.counted >= _MOST_CALLS:
            return
        # A reader keeps all that it has read.
        found = RunReader(context).artifacts_of([run], evidence.name, suite, named_like=names)
        yield found.results(suite)
