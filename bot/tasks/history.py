"""Remembering trusted runs: as each ends, and in the background for those before we came."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta

from bot.config.schema import SuiteConfig
from bot.gather.evidence import own_suites
from bot.gather.past import as_past_run
from bot.gather.runs import RunReader
from bot.gather.target import dispatched_for
from bot.gather.trust import as_landed, feeds, is_dispatched_by_us, is_trusted, once_per_commit
from bot.github.transport import PAGE_SIZE
from bot.model.ci import Run
from bot.model.history import BENCHMARK_RUNS
from bot.model.tasks import Task
from bot.store.requests import BISECTING
from bot.tasks.context import TaskContext
from bot.tasks.facts import read_run
from bot.tasks.flakes import end_quarantines

_LISTED_RUNS = 1000
_LISTED_COMMITS = 500
# One task takes this many runs, so that pull requests do not wait behind it.
_RUNS_PER_TASK = 10
# A workflow whose newest runs hold no results is not followed any further back.
_RUNS_TO_SEE = 3
# The share of the hour's API calls that the backfill leaves alone.
_RESERVE = 0.5


def run_ended(context: TaskContext, task: Task) -> list[Task]:
    run = as_landed(context.runs.get(int(task.ref)))
    derivations = _bisection_of(context, task, run)
    if run.finished and context.keeps_history(run.branch) and _has_landed(context, run):
        derivations += remember(context, task, run, own_suites(context), live=True)
        end_quarantines(context)
    waiting = context.store.seen.waiting_for(run.id)
    looks = [task.look_at(subject) for subject in waiting if subject.kind == "commit"]
    return [*derivations, *looks, *_again(context, task, run)]


def backfill(context: TaskContext, task: Task) -> list[Task]:
    branch = task.ref or context.github.repo.default_branch
    context.store.history.keep_branch(branch)
    if missing := _unvisited(context, branch, _LISTED_RUNS):
        return _visit(context, task, missing)
    # The pull requests that were judged without this past deserve another look.
    recent = context.store.seen.pulls_seen_since(context.now - timedelta(days=1))
    suites = context.store.history.suites()
    return [
        *(task.then("breakages", f"{suite}:{branch}") for suite, on in suites if on == branch),
        *(task.then("pull", number) for number in recent),
    ]


def queue_moved(context: TaskContext, task: Task) -> list[Task]:
    """A merge queue's run ends before its commit lands, and so before it can be trusted."""
    if not context.store.seen.has_merge_queue():
        return []
    queued = context.runs.of_event("merge_group", None)
    branches = sorted({as_landed(run).branch for run in queued})
    kept = [branch for branch in branches if context.keeps_history(branch)]
    missing = [run for branch in kept for run in _unvisited(context, branch, PAGE_SIZE)]
    return _visit(context, task, missing) if missing else []


def _visit(context: TaskContext, task: Task, missing: Sequence[Run]) -> list[Task]:
    """The first few. The task then goes on."""
    again: list[Task] = []
    for run in missing[:_RUNS_PER_TASK]:
        budget = context.github.api.budget
        if budget and budget.is_below(_RESERVE):
            return [*again, task.look_at(task.subject, budget.renewed_by)]
        # The past is derived from once, when all of it is there.
        live = task.kind != "backfill"
        derivations = remember(context, task, run, own_suites(context), live)
        again += derivations if live else []
        again += _again(context, task, run)
    return [*again, task.look_at(task.subject)]


def _again(context: TaskContext, task: Task, run: Run) -> list[Task]:
    at = context.late.look_again(run.id)
    return [task.then("history", run.id, at)] if at else []


def _bisection_of(context: TaskContext, task: Task, run: Run) -> list[Task]:
    if not is_dispatched_by_us(run, context.own_login) or dispatched_for(context, run):
        return []
    request = context.store.requests.dispatch_of(run.id)
    purpose = request.purpose if request else ""
    track = ":".join(purpose.split(":")[1:3])
    return [task.then("breakages", track)] if purpose.startswith(BISECTING) else []


def remember(
    context: TaskContext, task: Task, run: Run, suites: Mapping[str, SuiteConfig], live: bool
) -> list[Task]:
    """Returns the derivations of breakages that are due. Only a `live` run can make news."""
    trusting = _trusting(context, run, suites)
    if trusting and not (context.branches.vouch_for(run) and _claim_commit(context, run)):
        trusting = {}
    tasks: list[Task] = []
    for name, (results, facts) in read_run(RunReader(context), run, trusting, live).items():
        # The first suite has the jobs, even of a run with no results.
        if results.has_results or not tasks:
            context.store.history.remember(name, run.branch, facts.run, results, facts)
            tasks.append(task.then("breakages", f"{name}:{run.branch}"))
    context.store.history.visit(as_past_run(run), run.attempt, context.now)
    return tasks


def _claim_commit(context: TaskContext, run: Run) -> bool:
    """False if the run gives way to another. Those that give way to it are forgotten."""
    if not (run.landed or (run.event == "push" and context.store.seen.has_merge_queue())):
        return True
    twins = [run, *(r for r in context.runs.of_commit(run.sha) if r.workflow_id == run.workflow_id)]
    counted = {twin.id for twin in once_per_commit(twins)}
    if not run.landed:
        for run_id in {twin.id for twin in twins} - counted:
            context.store.history.forget(run_id)
    return run.id in counted


def _has_landed(context: TaskContext, run: Run) -> bool:
    return not run.landed or context.branches.has(run.branch, run.sha)


def _trusting(
    context: TaskContext, run: Run, suites: Mapping[str, SuiteConfig]
) -> dict[str, SuiteConfig]:
    return {
        name: suite
        for name, suite in suites.items()
        if feeds(run, suite) and is_trusted(run, suite.dispatched_by, context.own_login)
    }


def _crowded_out(context: TaskContext, branch: str) -> list[Run]:
    """Busy workflows can fill a branch's list, so each is asked for its own."""
    workflows = context.github.actions.workflow_ids()
    return [run for each in workflows for run in context.runs.of_branch(branch, each)]


def _unvisited(context: TaskContext, branch: str, most: int) -> list[Run]:
    """Newest first."""
    listed, suites = context.runs.of_branch(branch, None, most), own_suites(context)
    if len(listed) >= most >= _LISTED_RUNS:
        listed = list({run.id: run for run in (*listed, *_crowded_out(context, branch))}.values())
    if queued := [as_landed(run) for run in context.runs.of_event("merge_group", None, most)]:
        shas = set(context.branches.shas(branch, min(most, _LISTED_COMMITS)))
        landed = [run for run in queued if run.branch == branch and run.sha in shas]
        listed = once_per_commit([*listed, *landed])
        listed.sort(key=lambda run: run.created_at, reverse=True)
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
