"""Starting a workflow just once, however often its task is tried."""

from collections.abc import Mapping
from datetime import timedelta

from bot.gather.target import claim_runs
from bot.github.errors import RefusedError, UnavailableError
from bot.tasks.context import TaskContext

# A run takes a moment to be listed, so only after this is a lost request taken to have failed.
_LISTED_WITHIN = timedelta(seconds=5)


def dispatch_once(
    context: TaskContext,
    purpose: str,
    workflow: str,
    *,
    sha: str,
    ref: str,
    inputs: Mapping[str, str],
) -> None:
    """`purpose` names the one reason for this run, such as a command's id. It tests `sha`."""
    dispatches = context.store.dispatches
    if requested_at := dispatches.requested_at(purpose, workflow):
        if not dispatches.run_of(purpose, workflow):
            claim_runs(context, workflow)
        if dispatches.run_of(purpose, workflow):
            return
        if context.now < requested_at + _LISTED_WITHIN:
            raise UnavailableError(f"whether {workflow} was started is not known yet")
    dispatches.begin(purpose, workflow, sha, ref, context.now)
    try:
        if run_id := context.github.actions.dispatch(workflow, ref, inputs):
            dispatches.tie(purpose, workflow, run_id)
    except RefusedError:
        dispatches.abandon(purpose, workflow)
        raise
