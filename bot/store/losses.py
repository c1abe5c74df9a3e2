"""Finding the rows whose files are gone or cut short."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from bot.compare.history import FAILED, POINTS, STATUSES
from bot.model.history import PastRun
from bot.store.blobs import Blobs
from bot.store.history import past_run, table_path
from bot.store.repositories import Store
from bot.store.tables import artifacts, backlogs, reports, runs

_READERS = 8


def count_losses(store: Store) -> Counter[str]:
    """Counts them by the kind of folder. Rows are read first, since a file precedes its row."""
    db, blobs, lost = store.db, store.blobs, Counter[str]()
    named = {table.name: table.c.folder for table in (artifacts, reports, backlogs)}
    with ThreadPoolExecutor(_READERS) as pool:
        for kind, column in (named | {"facts": runs.c.facts_folder}).items():
            folders = [folder for (folder,) in db.rows(select(column)) if folder]
            lost[kind] = list(pool.map(blobs.is_whole, folders)).count(False)
        past = map(past_run, db.rows(runs.select()))
        lost["history"] = sum(pool.map(lambda run: _lacks_a_table(blobs, run), past))
    return +lost


def _lacks_a_table(blobs: Blobs, run: PastRun) -> bool:
    held = {POINTS: run.measured, STATUSES: run.tested, FAILED: run.has_failures}
    return not all(blobs.has_frame(table_path(run, table)) for table in held if held[table])
