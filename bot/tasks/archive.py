"""Keeping an archived run's artifacts, which GitHub deletes after some months."""

import logging
import tempfile
from pathlib import Path

from bot.gather.evidence import own_suites
from bot.gather.raw_files import raw_files
from bot.gather.runs import RunReader
from bot.github.errors import UnavailableError
from bot.model.tasks import SubjectKey, Task
from bot.tasks.context import TaskContext

log = logging.getLogger(__name__)


def keep_raw_files(context: TaskContext, task: Task) -> list[Task]:
    stored, store = context.store.reports.find(SubjectKey("run", task.ref)), context.store.raw_files
    archiving = (stored and stored.archived) or []
    reader, run = RunReader(context), context.runs.get(int(task.ref))
    suites = {name: suite for name, suite in own_suites(context).items() if name in archiving}
    kept, is_whole = set(store.of_run(run.id).values()), True
    for file in (each for suite in suites.items() for each in raw_files(reader, run, *suite)):
        if file.artifact.id in kept:
            continue
        kept.add(file.artifact.id)
        with tempfile.TemporaryDirectory(prefix="paritybot-") as folder:
            if gap := file.save(path := Path(folder, "artifact")):
                log.warning("artifact %s is not archived: %s", file.artifact.id, gap.message)
                is_whole = is_whole and gap.kind != "unavailable"
                continue
            with path.open("rb") as stream:
                store.keep(run.id, file.artifact, stream)
    if not is_whole:
        raise UnavailableError(f"an artifact of run {run.id} cannot be downloaded")
    return []
