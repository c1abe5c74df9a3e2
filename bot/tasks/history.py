"""Remembering trusted runs: as each ends, and in the background for those before we came."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from bot.compare.tests.flakes import failures_to_remember
from bot.config.schema import SuiteConfig
from bot.gather.evidence import own_suites
from bot.gather.runs import RunReader
from bot.gather.trust import feeds, is_trusted
from bot.model.ci import Run
from bot.model.history import PastRun
from bot.model.tasks import Task
from bot.store.history import BENCHMARK_RUNS
from bot.tasks.context import TaskContext

_LISTED_RUNS = 1000
# One task takes this many runs, so that pull requests do not wait behind it.
_RUNS_PER_TASK = 10
# A workflow whose newest runs hold no results is not followed any further back.
_RUNS_TO_SEE = 3
# The share of the hour's API calls that the backfill leaves alone.
_RESERVE = 0.5
_MOST_LOGS = 5


def run_ended(context: TaskContext, task: Task) -> list[Task]:
    run = context.github.actions.run(int(task.ref))
    default = context.github.repo.default_branch
    if run.finished and (run.branch == default or context.store.history.keeps(run.branch)):
        remember(context, run, own_suites(context))
    waiting = context.store.observations.waiting_for(run.id)
    return [task.look_at(subject) for subject in waiting if subject.kind == "commit"]


def backfill(context: TaskContext, task: Task) -> list[Task]:
    history, suites = context.store.history, own_suites(context)
    branch = task.ref or context.github.repo.default_branch
    history.keep_branch(branch)
    missing = _unvisited(context, branch, suites)
    for run in missing[:_RUNS_PER_TASK]:
        budget = context.github.api.budget
        if budget and budget.remaining < _RESERVE * budget.limit:
            return [
                task.then("backfill", task.ref, datetime.fromtimestamp(budget.resets_at + 1, UTC))
            ]
        remember(context, run, suites)
    if missing:
        return [task.then("backfill", task.ref)]
    # The pull requests that were judged without this past deserve another look.
    recent = context.store.observations.pulls_seen_since(context.now - timedelta(days=1))
    return [task.then("pull", number) for number in recent]


def remember(context: TaskContext, run: Run, suites: Mapping[str, SuiteConfig]) -> None:
    reader, had_results = RunReader(context), False
    trusting = _trusting(context, run, suites)
    for name, suite in trusting.items():
        results = reader.artifacts_of([run], name, suite).results(suite)
        if results.has_results:
            had_results = True
            past = PastRun(run.sha, run.id, run.created_at, run.url)
            failures = failures_to_remember(results.tests)
            context.store.history.remember(name, run.branch, past, results, failures)
    if trusting and (run.attempt > 1 or run.conclusion == "failure"):
        jobs = reader.jobs(run)
        for job in [job for job in jobs if job.failed][:_MOST_LOGS]:
            reader.logs.read(run, job)
    context.store.history.visit(run.id, run.attempt, had_results, context.now)


def _trusting(
    context: TaskContext, run: Run, suites: Mapping[str, SuiteConfig]
) -> dict[str, SuiteConfig]:
    return {
        name: suite
        for name, suite in suites.items()
        if feeds(run, suite) and is_trusted(run, suite.dispatched_by, context.own_login)
    }


def _unvisited(context: TaskContext, branch: str, suites: Mapping[str, SuiteConfig]) -> list[Run]:
    """Newest first."""
    listed = context.github.actions.runs(branch=branch, most=_LISTED_RUNS)
    runs = [
        run
        for run in listed
        if run.finished
        and run.conclusion in ("success", "failure")
        and _trusting(context, run, suites)
    ]
    visited = context.store.history.visited(run.id for run in runs)
    by_workflow = defaultdict(list)
    for run in runs:
        by_workflow[run.workflow_id].append(run)
    missing = []
    for own in by_workflow.values():
        fruitful = any(visited.get((run.id, run.attempt)) for run in own)
        wanted = own[: BENCHMARK_RUNS if fruitful else _RUNS_TO_SEE]
        missing += [run for run in wanted if (run.id, run.attempt) not in visited]
    return sorted(missing, key=lambda run: run.created_at, reverse=True)
