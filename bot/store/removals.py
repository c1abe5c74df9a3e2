"""The data of repositories that have left the App. It is hidden until it is deleted here."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.store.database import where
from bot.store.repositories import Store
from bot.store.tables import metadata, repositories

# A task that was running during a purge may store something afterwards.
_SECOND_PURGE = timedelta(hours=1)
# The row that waits for the second purge holds nothing but its ids.
_BLANK = {"full_name": "", "url": "", "default_branch": "", "config": None, "known_since": None}


@dataclass(frozen=True)
class Removed:
    repo_id: int
    installation_id: int
    # Empty once it has been purged.
    full_name: str
    purge_at: datetime


def removed(store: Store) -> list[Removed]:
    """Those that are due first come first."""
    c = repositories.c
    query = repositories.select().where(c.purge_at.is_not(None)).order_by(c.purge_at, c.repo_id)
    rows = store.db.rows(query)
    return [Removed(r.repo_id, r.installation_id, r.full_name, r.purge_at) for r in rows]


def purge(store: Store, repo: Removed, now: datetime) -> bool:
    """Whether it deleted the data, which it does not if the repository has come back.

    The rows go together and before the files, so a crash never leaves half a history.
    """
    still = *where(repositories, repo_id=repo.repo_id), repositories.c.purge_at.is_not(None)
    blanking = repositories.update().where(*still).values(**_BLANK, purge_at=now + _SECOND_PURGE)
    with store.db.transaction() as connection:
        if not connection.execute(blanking).rowcount:
            return False
        for table in metadata.tables.values():
            if "repo_id" in table.c and table is not repositories:
                connection.execute(table.delete().where(*where(table, repo_id=repo.repo_id)))
    store.blobs.delete(str(repo.repo_id))
    if not repo.full_name:
        store.db.execute(repositories.delete().where(*still))
    return True
