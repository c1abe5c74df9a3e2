"""Finding the rows whose files are gone or cut short."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sqlalchemy import Row, select

from bot.store.blobs import Blobs
from bot.store.history import FAILURES, POINTS, STATUSES
from bot.store.repositories import Store
from bot.store.tables import artifacts, backlogs, past_runs, reports, run_facts

_READERS = 8


def count_losses(store: Store) -> Counter[str]:
    """By the table's name. Rows are read first, since a file is written before its row."""
    db, blobs, lost = store.db, store.blobs, Counter[str]()
    with ThreadPoolExecutor(_READERS) as pool:
        for table in (artifacts, reports, run_facts, backlogs):
            folders = [row.folder for row in db.rows(select(table.c.folder)) if row.folder]
            lost[table.name] = list(pool.map(blobs.is_whole, folders)).count(False)
        runs = db.rows(past_runs.select())
        lost[past_runs.name] = sum(pool.map(lambda run: _lacks_a_table(blobs, run), runs))
    return +lost


def _lacks_a_table(blobs: Blobs, run: Row[Any]) -> bool:
    held = {POINTS: run.measured, STATUSES: run.tested, FAILURES: run.has_failures}
    return not all(blobs.has_frame(f"{run.folder}/{name}") for name in held if held[name])
