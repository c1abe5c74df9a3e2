"""Remembering trusted runs: as each ends, from before we came, and again if files are lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import islice

import polars as pl

from bot.compare.breakages.statuses import facts_of, job_failures
from bot.compare.evidence import JobEvidence
from bot.compare.history import failures_of
from bot.compare.jobs import judge_jobs
from bot.config.schema import SuiteConfig
from bot.gather.approvals import as_base
from bot.gather.evidence import own_suites
from bot.gather.jobs import failed_job
from bot.gather.past import as_past_run
from bot.gather.runs import RunReader
from bot.gather.target import dispatched_for
from bot.gather.trust import as_landed, feeds, is_dispatched_by_us, is_trusted, once_per_commit
from bot.github.errors import NotFoundError, RefusedError, UnavailableError
from bot.github.transport import PAGE_SIZE
from bot.model.breakages import RunFacts
from bot.model.ci import PullRequest, Run
from bot.model.findings import CLEAN_RUNS, Quarantine, State
from bot.model.globs import matches
from bot.model.history import BENCHMARK_RUNS, TEST_RUNS, Window
from bot.model.report import Report
from bot.model.results import Results
from bot.model.tasks import SubjectKey, Task
from bot.model.test_functions import covered, may_be_covered
from bot.model.tests import IDENTITY, RAN, ever_failed
from bot.results.attempts import RunListing
from bot.results.manifest import uploading_jobs
from bot.store.requests import BISECTING
from bot.tasks.context import TaskContext

_LISTED_RUNS = 1000
_LISTED_COMMITS = 500
# One task takes this many runs, so that pull requests do not wait behind it.
_RUNS_PER_TASK = 10
# A workflow whose newest runs hold no results is not followed any further back.
_RUNS_TO_SEE = 3
# The share of the hour's API calls that the backfill leaves alone, and that a rebuild does.
_BACKFILL_RESERVE, _REBUILD_RESERVE = 0.5, 0.2
_MOST_LOGS = 5
_RECENT_PULLS = timedelta(days=14)
# What is known of a run's loss.
_FOUND, _FOR_GOOD = "found", "for good"


def run_ended(context: TaskContext, task: Task) -> list[Task]:
    run = _as_ended(context, as_landed(context.runs.get(int(task.ref))))
    if run.is_paused and not run.finished:
        return []
    derivations = _bisection_of(context, task, run)
    if run.finished and context.keeps_history(run.branch) and _has_landed(context, run):
        derivations += remember(context, task, run, own_suites(context), live=True)
        end_quarantines(context)
    waiting = context.store.seen.waiting_for(run.id)
    looks = [task.look_at(subject) for subject in waiting if subject.kind == "commit"]
    return [*derivations, *looks, *_again(context, task, run)]


def paused_runs(context: TaskContext, task: Task, runs: Sequence[Run]) -> list[Task]:
    """Gives a task for each that may be history already. No event will say that it has ended."""
    paused = [r for r in runs if r.is_paused and _trusting(context, r, own_suites(context))]
    visited = context.store.history.visited(run.id for run in paused) if paused else {}
    return [task.then("history", run.id) for run in paused if (run.id, run.attempt) not in visited]


def _as_ended(context: TaskContext, run: Run) -> Run:
    return as_base(RunReader(context), own_suites(context), run)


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
    """Remembers the first few of these runs, and has the task go on."""
    again: list[Task] = []
    for run in missing[:_RUNS_PER_TASK]:
        budget = context.github.api.budget
        if budget and budget.is_below(_BACKFILL_RESERVE):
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
    suite_and_branch = ":".join(purpose.split(":")[1:3])
    return [task.then("breakages", suite_and_branch)] if purpose.startswith(BISECTING) else []


def remember(
    context: TaskContext, task: Task, run: Run, suites: Mapping[str, SuiteConfig], live: bool
) -> list[Task]:
    """Gives the derivations of breakages that are due. Only a `live` run can make news."""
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
    """Tells whether the run counts for its commit, and forgets those that give way to it."""
    if not (run.landed or (run.event == "push" and context.store.seen.has_merge_queue())):
        return True
    competing = [
        run,
        *(r for r in context.runs.of_commit(run.sha) if r.workflow_id == run.workflow_id),
    ]
    counted = {each.id for each in once_per_commit(competing)}
    if not run.landed:
        for run_id in {each.id for each in competing} - counted:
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
    """Gives the next trusted runs that are yet to be read, newest first."""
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
        if run.is_paused or (run.finished and run.conclusion in ("success", "failure"))
        if _trusting(context, run, suites)
    ]
    visited = context.store.history.visited(run.id for run in runs)
    by_workflow = defaultdict(list)
    for run in runs:
        by_workflow[run.workflow_id].append(run)
    missing: list[Run] = []
    for own in by_workflow.values():
        fruitful = any(visited.get((run.id, run.attempt)) for run in own)
        unread = (None if (r.id, r.attempt) in visited else _as_ended(context, r) for r in own)
        ended = (run for run in unread if run is None or run.finished)
        wanted = islice(ended, BENCHMARK_RUNS if fruitful else _RUNS_TO_SEE)
        missing += islice(filter(None, wanted), _RUNS_PER_TASK)
    return sorted(missing, key=lambda run: run.created_at, reverse=True)


def read_run(
    reader: RunReader, run: Run, suites: Mapping[str, SuiteConfig], live: bool = False
) -> dict[str, tuple[Results, RunFacts]]:
    """Gives a run's results and facts by suite. Jobs belong to none, so they go with the first."""
    uploads = {name: reader.artifacts_of([run], name, suite) for name, suite in suites.items()}
    results = {name: uploads[name].results(suite) for name, suite in suites.items()}
    uploaders = [each for name in suites for each in uploading_jobs(uploads[name])]
    troubled = suites and (run.attempt > 1 or run.conclusion == "failure")
    excluded = [glob for suite in suites.values() for glob in suite.exclude_jobs]
    every = [job for job in reader.jobs(run) if not matches(excluded, job.name)] if troubled else []
    latest = RunListing(run, (), every).latest_jobs()
    failed = sorted((job for job in every if job.failed), key=lambda job: job not in latest)
    read = {job: failed_job(reader, run, job, n < _MOST_LOGS) for n, job in enumerate(failed)}
    jobs = judge_jobs(
        [JobEvidence(read[job], job.id) for job in failed if job in latest], uploaders
    )
    earlier = [read[job] for job in failed if job not in latest]
    # Another repository's builds and lints are not ours to explain.
    own = () if reader.context.home else tuple(job_failures(jobs, earlier))
    is_explained = run.conclusion == "success" or bool(jobs and all(j.explained for j in jobs))
    found: dict[str, tuple[Results, RunFacts]] = {}
    for name, suite in suites.items():
        facts = facts_of(as_past_run(run, live), suite, results[name], is_explained)
        found[name] = results[name], facts if found else replace(facts, faults=facts.faults + own)
    return found


def job_statuses(context: TaskContext, run_id: int) -> dict[str, str]:
    """Gives the statuses of a run's jobs, as `RunFacts.jobs` has them."""
    try:
        jobs = sorted(
            context.github.actions.jobs(run_id), key=lambda job: (job.last_attempt, job.id)
        )
    except RefusedError:
        return {}
    found = {job.name: "passed" if job.conclusion == "success" else "unknown" for job in jobs}
    return found | {"": "absent" if set(found.values()) == {"passed"} else "unknown"}


def rebuilds(context: TaskContext, task: Task) -> list[Task]:
    """Gives a task for each run that this one has found lost. Its report waits for none."""
    seen, run_ids = context.store.seen, set()
    for run in context.store.history.lost:
        if (
            run.run_id
            and context.store.values.loss(run.folder).first(_FOUND, context.now) == _FOUND
        ):
            run_ids.add(run.run_id)
    for run_id in run_ids if task.subject.is_reported else ():
        seen.waiting_since(task.subject, run_id, context.now)
    return [task.then("rebuild", run_id) for run_id in sorted(run_ids)]


def rebuild(context: TaskContext, task: Task) -> list[Task]:
    store, run_id, budget = context.store, int(task.ref), context.github.api.budget
    if budget and budget.is_below(_REBUILD_RESERVE):
        return [task.look_at(task.subject, budget.renewed_by)]
    mended = False
    for (suite, branch), run in store.history.of_run(run_id).items():
        if store.values.loss(run.folder).get() != _FOUND:
            continue
        if results := _read_again(context, run_id, suite):
            store.history.remember(suite, branch, run, results)
            mended = True
        else:
            store.values.loss(run.folder).set(_FOR_GOOD, context.now)
    return [task.look_at(subject) for subject in store.seen.waiting_for(run_id) if mended]


def _read_again(context: TaskContext, run_id: int, name: str) -> Results | None:
    """Gives all of the results or None, since a part might lack the failure that matters."""
    try:
        run, suite = context.runs.get(run_id), own_suites(context).get(name)
        if suite is None or not run.finished:
            return None
        uploaded = RunReader(context).artifacts_of([run], name, suite)
    except NotFoundError:
        return None
    gaps = [gap.kind for artifact in uploaded.parsed for gap in artifact.contents.gaps]
    if "unavailable" in gaps:
        raise UnavailableError(f"an artifact of run {run_id} cannot be downloaded")
    results = uploaded.results(suite)
    return results if results.has_results and "expired" not in gaps else None


def remember_flakes(context: TaskContext, pull: PullRequest, report: Report) -> None:
    """A fork could write any report, so it teaches nothing."""
    for suite in report.suites if pull.head_repo_id == context.github.repo.id else ():
        if suite.tests:
            failures = failures_of(suite.tests.having("flaky"))
            context.store.history.remember_flakes(
                suite.name, pull.number, pull.head_sha, failures, context.now
            )


def look_at_red_pulls(context: TaskContext, task: Task) -> list[Task]:
    """Gives the tasks for the recent pull requests whose verdict a quarantine may change."""
    seen, tasks = context.store.seen, []
    for number in seen.pulls_seen_since(context.now - _RECENT_PULLS):
        heads = (SubjectKey("commit", sha) for sha in seen.heads_of(number))
        reports = filter(None, map(context.store.reports.find, heads))
        latest = max(reports, key=lambda report: report.created_at, default=None)
        if latest and latest.state != State.SUCCESS:
            tasks.append(task.look_at(latest.subject))
    return tasks


def end_quarantines(context: TaskContext) -> None:
    history, branch = context.store.history, context.github.repo.default_branch
    active = context.store.quarantines.active(context.now)
    if not active:
        return
    since = min(each.since for each in active)
    named = may_be_covered(active)
    results = []
    for suite in (suite for suite, on in history.suites() if on == branch):
        whole = history.of(suite, branch)
        recent = [run for run in whole.runs if run.tested and run.created_at > since]
        if len(recent) >= CLEAN_RUNS:
            past = replace(whole, runs=recent).results(named, Window(TEST_RUNS))
            times = pl.Series([run.created_at for run in past.runs]).gather(past.rows["run"])
            # A lost run may be the one in which they failed.
            results += [] if past.lost else [past.rows.with_columns(created_at=times)]
    for each in active if results else ():
        if _has_recovered(each, pl.concat(results)):
            context.store.quarantines.end(each, context.now)


def _has_recovered(quarantine: Quarantine, results: pl.DataFrame) -> bool:
    """Tells whether each of its tests has been clean for long enough on every platform."""
    [rows] = covered(results, [quarantine])
    rows = rows.filter(pl.col("created_at") > quarantine.since, pl.col("status").is_in(RAN))
    unclean = ever_failed().sort_by("created_at").tail(CLEAN_RUNS).any()
    places = rows.group_by(IDENTITY).agg(clean=(pl.len() >= CLEAN_RUNS) & ~unclean)
    return bool(places.height) and places["clean"].all()
