"""History whose files are lost is read again from its run, as long as GitHub has that."""

from bot.compare.tests.flakes import failures_to_remember
from bot.gather.evidence import own_suites
from bot.gather.runs import RunReader
from bot.github.errors import NotFoundError, UnavailableError
from bot.model.results import Results
from bot.model.tasks import Task
from bot.store.history import past_run
from bot.tasks.context import TaskContext

_FOUND, _FOR_GOOD = "found", "for good"
# The share of the hour's API calls that is left alone.
_RESERVE = 0.2


def rebuilds(context: TaskContext, task: Task) -> list[Task]:
    """For the runs that this task has found lost. Its report waits for none of them."""
    seen, run_ids = context.store.seen, set()
    for row in context.store.history.lost:
        run_id = past_run(row).run_id
        if run_id and context.store.values.loss(row.folder).first(_FOUND, context.now) == _FOUND:
            run_ids.add(run_id)
    for run_id in run_ids if task.subject.is_reported else ():
        seen.waiting_since(task.subject, run_id, context.now)
    return [task.then("rebuild", run_id) for run_id in sorted(run_ids)]


def rebuild(context: TaskContext, task: Task) -> list[Task]:
    store, run_id, budget = context.store, int(task.ref), context.github.api.budget
    if budget and budget.is_below(_RESERVE):
        return [task.look_at(task.subject, budget.renewed_by)]
    rows = store.history.of_run(run_id)
    for row in rows:
        if store.values.loss(row.folder).get() != _FOUND:
            continue
        if results := _read_again(context, run_id, row.suite):
            failures = failures_to_remember(results.tests)
            store.history.remember(row.suite, row.branch, past_run(row), results, failures)
        else:
            store.values.loss(row.folder).set(_FOR_GOOD, context.now)
    mended = store.history.of_run(run_id) != rows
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
