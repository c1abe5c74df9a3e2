"""Asking for workflow runs, re-runs and chat messages just once, however often a task is tried."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from bot.compare.reruns import worth_rerunning
from bot.gather.runs import RunReader
from bot.gather.target import Target, claim_runs
from bot.gather.trust import PULL_EVENTS
from bot.github.errors import RefusedError, UnavailableError
from bot.model.ci import Run, latest_of
from bot.model.findings import Rerun, RerunState
from bot.store.requests import STARTS_WITHIN, StoredRequest
from bot.tasks.context import TaskContext
from bot.tasks.reports import Evaluation

# A request whose answer was lost has shown its effect by now, if it had any.
_SHOWS_WITHIN = timedelta(seconds=10)
_WHILE_BUSY = timedelta(minutes=5)


class OverBudgetError(Exception):
    """We have started as much unasked as a day allows, so that a broken runner causes no storm."""


def ask_once(
    context: TaskContext,
    wanted: Sequence[StoredRequest],
    call: Callable[[], int | None],
    has_shown: Callable[[StoredRequest], bool] | None = None,
) -> None:
    """Writes the requests down and makes the one call for them, unless an earlier try has.

    The call gives the id of a new run, if it learns one. `has_shown` looks for the effect of an
    earlier try, which gets some time to show. Without it, a try that had no answer is repeated.
    """
    requests, now = context.store.requests, context.now
    earlier = requests.find(wanted[0].purpose)
    if earlier and earlier.asked_at and earlier.state in ("asked", "started"):
        waited, was_taken = now - earlier.asked_at, earlier.state == "started"
        if has_shown and has_shown(earlier):
            return
        if was_taken and (not has_shown or waited < STARTS_WITHIN):
            return
        if has_shown and waited < _SHOWS_WITHIN:
            raise UnavailableError(f"whether this was started is not known yet: {earlier.purpose}")
    _spend(context, wanted)

    def note(**changes: Any) -> None:
        for each in wanted:
            requests.put(replace(each, asked_at=now, **changes))

    note(state="asked")
    try:
        run_id = call()
    except RefusedError as error:
        note(state=_refusal(error), counted=False)
        raise
    note(state="started", **({"run_id": run_id} if run_id else {}))


def dispatch_once(
    context: TaskContext,
    purpose: str,
    workflow: str,
    ref: str,
    inputs: Mapping[str, str],
    sha: str | None = None,
) -> None:
    """Starts a workflow for this commit's report. One that is for no report counts as unasked."""

    def has_run(earlier: StoredRequest) -> bool:
        if not earlier.run_id:
            claim_runs(context, workflow)
        return bool((context.store.requests.find(purpose) or earlier).run_id)

    details = {"workflow": workflow, "ref": ref}
    request = StoredRequest(purpose, "dispatch", context.now, details, sha=sha, counted=not sha)
    call = partial(context.github.actions.dispatch, workflow, ref, inputs)
    ask_once(context, [request], call, has_run)


def would_displace(
    context: TaskContext,
    workflow: str,
    branch: str,
    sha_input: str | None = None,
    is_asked_for: bool = False,
) -> bool:
    """Whether starting the workflow on this branch may cancel a run that is going there.

    Where its file cannot be found, what a person has asked for goes ahead.
    """
    reader = RunReader(context)
    file = reader.workflow(workflow, branch)
    if not (file.may_displace(sha_input) if file else not is_asked_for):
        return False
    own = context.runs.of_branch(branch, context.github.actions.workflow_id(workflow))
    going = {
        run.workflow
        for run in (*own, *context.runs.of_branch(branch, None))
        if run.status != "completed" and run.event not in PULL_EVENTS
    }
    others = filter(None, (reader.workflow(name, branch) for name in sorted(going)))
    return workflow in going or bool(
        file and any(file.shares_a_group_with(other, sha_input) for other in others)
    )


def next_turn(now: datetime, every: timedelta) -> datetime:
    """Gives the next time on a grid, so that equal later tasks are queued once."""
    step = every.total_seconds()
    return datetime.fromtimestamp((now.timestamp() // step + 1) * step, UTC)


def with_reruns(context: TaskContext, evaluation: Evaluation) -> Evaluation:
    """Asks for the re-runs that are worth it, and gives the report that waits for them."""
    target, evidence, report = evaluation.target, evaluation.evidence, evaluation.report
    if not context.live.config.rerun or not _is_wanted(context, target):
        return evaluation
    runs = {run.id: run for run in target.own_runs}
    stored = {
        Rerun(each.run_id, state=each.state, **each.details): each.asked_at
        for each in context.store.requests.reruns_of(runs)
        if each.run_id and each.asked_at
    }
    for run_id in {each.run_id for each in stored if each.attempt >= runs[each.run_id].attempt}:
        # A list may not show the new attempt yet.
        runs[run_id] = context.github.actions.run(run_id)
    done = [
        replace(each, state="started") if each.state == "asked" and _has_begun(each, runs) else each
        for each, asked_at in stored.items()
        if each.state != "asked" or _has_begun(each, runs) or context.now < asked_at + _SHOWS_WITHIN
    ]
    if not any(each.state == "no permission" for each in done):
        wanted = worth_rerunning(report, evidence, context.live.config.rerun, done)
        for run in runs.values():
            own = [each for each in wanted if (each.run_id, each.attempt) == (run.id, run.attempt)]
            busy = any(each.run_id == run.id and _is_coming(each, runs) for each in done)
            if not (own and run.finished) or busy or run.is_sent:
                continue
            if _is_on_a_branch(target) and not _is_the_latest(context, target):
                continue
            if _is_on_a_branch(target) and would_displace(context, run.workflow, run.branch):
                evaluation = evaluation.again_by(next_turn(context.now, _WHILE_BUSY))
            else:
                done += _start(context, run, own)

    seen = {run.id: run.attempt for run in target.own_runs if run.finished}
    asked = {(each.run_id, each.attempt): at for each, at in stored.items()}
    # One that GitHub took and never carried out must not hold the check for good.
    coming = [
        each
        for each in done
        if each.state in ("asked", "started") and each.attempt >= seen.get(each.run_id, 0)
        if _has_begun(each, runs)
        or context.now < asked.get((each.run_id, each.attempt), context.now) + STARTS_WITHIN
    ]
    waiting = ["jobs that were started again"] if coming else []
    report = replace(report, reruns=tuple(done), waiting=(*waiting, *report.waiting))
    unseen = any(each.run_id in seen for each in coming)
    begun_by = next_turn(context.now + _SHOWS_WITHIN, _SHOWS_WITHIN) if unseen else None
    return replace(evaluation, report=report).again_by(begun_by)


def _spend(context: TaskContext, wanted: Sequence[StoredRequest]) -> None:
    """Counts each purpose once against the day's budget, or none if they do not all fit."""
    requests = context.store.requests
    new = [
        each
        for each in wanted
        if each.counted and not ((earlier := requests.find(each.purpose)) and earlier.counted)
    ]
    # Counted first and taken back after, so that two workers cannot both take the last one.
    for each in new:
        requests.put(each)
    yesterday = context.now - timedelta(days=1)
    if new and requests.counted_since(yesterday) > context.policy.runs_per_day:
        for each in new:
            requests.remove(each)
        raise OverBudgetError


def _refusal(error: RefusedError) -> RerunState:
    return "no permission" if error.is_about_permission else "refused"


def _is_wanted(context: TaskContext, target: Target) -> bool:
    if target.pull:
        return target.pull.is_open
    return context.keeps_history(target.subject.branch)


def _is_on_a_branch(target: Target) -> bool:
    return not target.pull and all(run.event != "merge_group" for run in target.own_runs)


def _is_the_latest(context: TaskContext, target: Target) -> bool:
    """Whether it is a nightly or the branch's tip. An older push may deploy its code again."""
    subject = target.subject
    return bool(subject.run_id) or context.branches.shas(subject.branch, 1) == [subject.sha]


def _has_begun(rerun: Rerun, runs: dict[int, Run]) -> bool:
    return runs[rerun.run_id].attempt > rerun.attempt


def _is_coming(rerun: Rerun, runs: dict[int, Run]) -> bool:
    return rerun.state in ("asked", "started") and not _has_begun(rerun, runs)


def _start(context: TaskContext, run: Run, wanted: Sequence[Rerun]) -> list[Rerun]:
    """Asks for one job, or for all that failed, since GitHub takes one request a run at a time."""
    actions = context.github.actions
    jobs = latest_of(actions.jobs(run.id))
    red = {job.id for job in jobs if job.failed or job.conclusion == "cancelled"}
    together = [each for each in wanted if each.job_id in red]
    all_that_failed = bool(red) and red == {each.job_id for each in together}
    chosen = together if all_that_failed else wanted[:1]
    requests = [
        StoredRequest(
            f"rerun {run.id} {run.attempt} {each.job}",
            "rerun",
            context.now,
            {"attempt": run.attempt, "job": each.job, "why": each.why},
            run.id,
            counted=True,
        )
        for each in chosen
    ]
    if not (job := next((job for job in jobs if job.id == chosen[0].job_id), None)):
        return []
    one_job = partial(actions.rerun_job, job)
    call = partial(actions.rerun_failed_jobs, run.id) if all_that_failed else one_job
    state: RerunState = "started"
    try:
        ask_once(context, requests, call)
    except OverBudgetError:
        return [replace(each, state="no budget") for each in wanted]
    except RefusedError as error:
        state = _refusal(error)
    return [replace(each, state=state, job_id=0) for each in chosen]
