"""The runs that we started, and what each was for."""

from collections.abc import Sequence
from contextlib import suppress

from bot.gather.context import Context
from bot.gather.trust import is_dispatched_by_us
from bot.github.errors import NotFoundError
from bot.model.ci import Run


def dispatched_for(context: Context, run: Run) -> str | None:
    """The commit that we asked this run to test."""
    if context.store is None:
        return None
    if not context.store.dispatches.purpose_of(run.id):
        alike = context.runs.of_event(run.event, run.workflow_id)
        known = [other for other in alike if other.branch == run.branch]
        claim_runs(context, run.workflow, run.branch, [run, *known])
    return context.store.dispatches.sha_of(run.id)


def dispatched_runs(context: Context, sha: str) -> list[Run]:
    runs = []
    for run_id in context.store.dispatches.runs_for(sha) if context.store else ():
        with suppress(NotFoundError):
            runs.append(context.github.actions.run(run_id))
    return runs


def claim_runs(context: Context, workflow: str, ref: str, known: Sequence[Run] = ()) -> None:
    """All at once, since they are matched by order and their events arrive in any."""
    actions = context.github.actions
    recent = actions.runs(workflow=workflow, branch=ref, event="workflow_dispatch", most=100)
    ours = [run for run in (*known, *recent) if is_dispatched_by_us(run, context.own_login)]
    if context.store:
        context.store.dispatches.claim(ours)
