"""Files that no row names. They stay a while: a reader or a backup may have seen the row."""

from datetime import datetime, timedelta

from sqlalchemy import select

from bot.store.repositories import Store
from bot.store.tables import metadata

# From when it is first found, which also covers a folder that is yet to get its row.
GRACE = timedelta(hours=5)


def delete_orphans(store: Store, repo_id: int, now: datetime) -> None:
    stored = store.of(repo_id).values.orphans()
    known = stored.get() or {}
    orphans = set(store.blobs.folders(repo_id)) - _named(store, repo_id)
    since = {folder: known.get(folder, now.timestamp()) for folder in orphans}
    for folder in orphans:
        if since[folder] <= (now - GRACE).timestamp():
            store.blobs.delete(folder)
            del since[folder]
    if since != known:
        stored.set(since, now)


def _named(store: Store, repo_id: int) -> set[str]:
    return {
        folder
        for table in metadata.tables.values()
        for column in table.c
        if column.name.endswith("folder")
        for (folder,) in store.db.rows(select(column).where(table.c.repo_id == repo_id))
    }
