"""Running jobs again unasked, each time just once however often the task is tried."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from bot.compare.reruns import worth_rerunning
from bot.gather.target import Target
from bot.github.errors import RefusedError
from bot.model.ci import Run
from bot.model.findings import Rerun, RerunState
from bot.results.attempts import RunListing
from bot.tasks.budget import spend
from bot.tasks.context import TaskContext
from bot.tasks.reports import Evaluation
from bot.tasks.turns import next_turn

# A request whose answer was lost has shown its effect by now, if it had any.
_SHOWS_WITHIN = timedelta(seconds=10)
# One that GitHub took and never carried out must not hold the check for good.
_STARTS_WITHIN = timedelta(minutes=10)


def with_reruns(context: TaskContext, evaluation: Evaluation) -> Evaluation:
    """Asks for the re-runs that are worth it, and gives the report that waits for them."""
    target, evidence, report = evaluation.target, evaluation.evidence, evaluation.report
    if not context.live.config.rerun or not _is_wanted(context, target):
        return evaluation
    runs = {run.id: run for run in target.own_runs}
    stored = context.store.reruns.of_runs(runs)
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
            if own and run.finished and not busy:
                done += _start(context, run, own)

    seen = {run.id: run.attempt for run in target.own_runs if run.finished}
    asked = {(each.run_id, each.attempt): at for each, at in stored.items()}
    coming = [
        each
        for each in done
        if each.state in ("asked", "started") and each.attempt >= seen.get(each.run_id, 0)
        if _has_begun(each, runs)
        or context.now < asked.get((each.run_id, each.attempt), context.now) + _STARTS_WITHIN
    ]
    waiting = ("jobs that were started again",) * bool(coming)
    report = replace(report, reruns=tuple(done), waiting=(*waiting, *report.waiting))
    unseen = any(each.run_id in seen for each in coming)
    begun_by = next_turn(context.now + _SHOWS_WITHIN, _SHOWS_WITHIN) if unseen else None
    return replace(evaluation, report=report).again_by(begun_by)


def _is_wanted(context: TaskContext, target: Target) -> bool:
    if target.pull:
        return target.pull.is_open
    return context.keeps_history(target.subject.branch)


def _has_begun(rerun: Rerun, runs: dict[int, Run]) -> bool:
    return runs[rerun.run_id].attempt > rerun.attempt


def _is_coming(rerun: Rerun, runs: dict[int, Run]) -> bool:
    return rerun.state in ("asked", "started") and not _has_begun(rerun, runs)


def _start(context: TaskContext, run: Run, wanted: Sequence[Rerun]) -> list[Rerun]:
    """GitHub takes one request for a run at a time: for one job, or for all that failed."""
    actions = context.github.actions
    jobs = RunListing(run, (), actions.jobs(run.id)).latest_jobs()
    red = {job.id for job in jobs if job.failed or job.conclusion == "cancelled"}
    together = [each for each in wanted if each.job_id in red]
    all_that_failed = bool(red) and red == {each.job_id for each in together}
    chosen = together if all_that_failed else wanted[:1]
    purposes = [f"rerun {run.id} {run.attempt} {each.job}" for each in chosen]
    if not spend(context, *purposes):
        return [replace(each, state="no budget") for each in wanted]

    def note(state: RerunState) -> list[Rerun]:
        noted = [replace(each, state=state, job_id=0) for each in chosen]
        for each in noted:
            context.store.reruns.put(each, context.now)
        return noted

    note("asked")
    try:
        if all_that_failed:
            actions.rerun_failed_jobs(run.id)
        else:
            actions.rerun_job(chosen[0].job_id)
    except RefusedError as error:
        context.store.spending.remove(purposes)
        return note("no permission" if error.is_about_permission else "refused")
    return note("started")
