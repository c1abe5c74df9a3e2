"""History whose files are lost is read again from its run, as long as GitHub has that."""

from bot.gather.evidence import own_suites
from bot.gather.runs import RunReader
from bot.github.errors import NotFoundError, UnavailableError
from bot.model.results import Results
from bot.model.tasks import Task
from bot.tasks.context import TaskContext

_FOUND, _FOR_GOOD = "found", "for good"
# The share of the hour's API calls that is left alone.
_RESERVE = 0.2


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
    if budget and budget.is_below(_RESERVE):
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
    """All or nothing, since a part might lack the very failure that matters."""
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
