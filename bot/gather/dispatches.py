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
        _claim(context, run.workflow_id, [run])
    return context.store.dispatches.sha_of(run.id)


def dispatched_runs(context: Context, sha: str) -> list[Run]:
    runs = []
    for run_id in context.store.dispatches.runs_for(sha) if context.store else ():
        with suppress(NotFoundError):
            runs.append(context.github.actions.run(run_id))
    return runs


def claim_runs(context: Context, workflow: str) -> None:
    _claim(context, context.github.actions.workflow_id(workflow))


def _claim(context: Context, workflow_id: int | None, known: Sequence[Run] = ()) -> None:
    """All at once, since they are matched by order and their events arrive in any."""
    runs = (*known, *context.runs.of_event("workflow_dispatch", workflow_id))
    if context.store:
        context.store.dispatches.claim(r for r in runs if is_dispatched_by_us(r, context.own_login))
