"""The repositories that we serve, and everything stored for one of them."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, literal, select

from bot.config.load import ConfigError, load_config
from bot.model.caching import cached_property
from bot.model.ci import Repository
from bot.store.artifacts import Diagnoses, ParsedArtifacts
from bot.store.backlogs import Backlogs
from bot.store.blobs import Blobs
from bot.store.breakages import Breakages
from bot.store.builds import Builds
from bot.store.commands import Commands, Quarantines
from bot.store.database import Database, where
from bot.store.history import PastRuns
from bot.store.raw_files import RawFiles
from bot.store.reports import Reports
from bot.store.requests import Requests
from bot.store.seen import Seen
from bot.store.tables import Moment, artifacts, former_names, metadata, repositories, watched

# A task that was running during a purge may store something afterwards.
_SECOND_PURGE = timedelta(hours=1)
# The row that waits for the second purge holds nothing but its ids.
_BLANK = {"full_name": "", "url": "", "default_branch": "", "config": None, "known_since": None}


@dataclass(frozen=True)
class Installed:
    repo: Repository
    installation_id: int


@dataclass(frozen=True)
class Removed:
    """It has left the App, and its data is hidden until it is purged."""

    repo_id: int
    installation_id: int
    # Empty once it has been purged.
    full_name: str
    purge_at: datetime


@dataclass(frozen=True)
class Watched:
    """Which repository stood behind a watched name. A name can pass from one to another."""

    db: Database
    repo_id: int

    def read(self, repo: Repository, now: datetime) -> None:
        name = repo.full_name.lower()
        self.db.put(watched, repo_id=self.repo_id, name=name, watched_id=repo.id, read_at=now)

    def holders(self, name: str, since: datetime) -> list[int]:
        """Gives the ids of those whose data from `since` on may be under this name."""
        own = self._readings.get(name.lower(), [])
        return [watched_id for at, watched_id in own if at >= min(since, own[-1][0])]

    @cached_property
    def _readings(self) -> dict[str, list[tuple[datetime, int]]]:
        readings: dict[str, list[tuple[datetime, int]]] = {}
        for row in sorted(self.db.find(watched, repo_id=self.repo_id), key=lambda r: r.read_at):
            readings.setdefault(row.name, []).append((row.read_at, row.watched_id))
        return readings


class RepoStore:
    def __init__(self, db: Database, blobs: Blobs, repo_id: int) -> None:
        self._db, self._repo_id = db, repo_id
        self.artifacts = ParsedArtifacts(db, blobs, repo_id)
        self.reports = Reports(db, blobs, repo_id)
        self.history = PastRuns(db, blobs, repo_id)
        self.breakages = Breakages(db, repo_id)
        self.quarantines = Quarantines(db, repo_id)
        self.diagnoses = Diagnoses(db, repo_id)
        self.seen = Seen(db, repo_id)
        self.values = self.seen.values()
        self.commands = Commands(db, repo_id)
        self.requests = Requests(db, repo_id)
        self.backlogs = Backlogs(db, blobs, repo_id)
        self.builds = Builds(db, blobs, repo_id)
        self.raw_files = RawFiles(db, blobs, repo_id)
        self.watched = Watched(db, repo_id)

    def last_good_config(self) -> bytes | None:
        row = self._db.one(repositories, repo_id=self._repo_id)
        return row.config if row else None

    def keep_config(self, config: bytes) -> None:
        """A suite that begins to keep an archive begins with the reports that it has."""
        if self.last_good_config() != config:
            with suppress(ConfigError):
                suites = load_config(config).suites
                self.reports.archive({name for name, suite in suites.items() if suite.archive})
            self._db.change(repositories, {"config": config}, repo_id=self._repo_id)


class Store:
    def __init__(self, database_url: str, storage_url: str, pool_size: int = 8) -> None:
        self.db = Database(database_url, pool_size)
        self.blobs = Blobs(storage_url)

    def of(self, repo_id: int) -> RepoStore:
        return RepoStore(self.db, self.blobs, repo_id)

    def saw(self, repo: Repository, installation_id: int, asked_at: datetime | None = None) -> None:
        """Notes that GitHub has it installed, which brings a hidden repository back.

        A removal that we heard of after `asked_at` is newer than GitHub's answer, and stands.
        """
        row, values = self.db.one(repositories, repo_id=repo.id), _described(repo, installation_id)
        if row is None:
            self.db.add(repositories, repo_id=repo.id, **values)
        elif row.removed_at is None:
            if any(getattr(row, name) != value for name, value in values.items()):
                self.describe(repo, installation_id)
        elif not (
            asked_at and row.installation_id == installation_id and row.removed_at > asked_at
        ):
            if asked_at:
                # Nothing could use them meanwhile, which retention would hold against them.
                self.db.change(artifacts, {"used_at": asked_at}, repo_id=repo.id)
            self._keep_former_name(repo)
            shown = {**values, "removed_at": None, "purge_at": None}
            self.db.put(repositories, repo_id=repo.id, **shown)

    def has_left(self, repo_id: int, installation_id: int) -> bool:
        """Tells whether we have heard that the repository is no longer in this installation."""
        row = self.db.one(repositories, repo_id=repo_id)
        return row is not None and bool(row.removed_at or row.installation_id != installation_id)

    def remove(self, now: datetime, purge_at: datetime | None, **which: int) -> None:
        """Hides the data. Without `purge_at` it stays for good, as for a suspension.

        Hearing of a removal twice does not move the date.
        """
        date = func.coalesce(repositories.c.purge_at, literal(purge_at, Moment))
        values = {"removed_at": now, **({"purge_at": date} if purge_at else {})}
        self.db.change(repositories, values, **which)

    def restore(self, installation_id: int) -> None:
        """Shows again what a suspension hid."""
        which = {"installation_id": installation_id, "purge_at": None}
        self.db.change(repositories, {"removed_at": None}, **which)

    def describe(self, repo: Repository, installation_id: int) -> None:
        """Notes its name and privacy. Unlike `saw`, it never brings a removed one back."""
        self._keep_former_name(repo)
        self.db.change(repositories, _described(repo, installation_id), repo_id=repo.id)

    def _keep_former_name(self, repo: Repository) -> None:
        row = self.db.one(repositories, repo_id=repo.id)
        if row and row.full_name.lower() not in ("", repo.full_name.lower()):
            self.db.add(former_names, repo_id=repo.id, name=row.full_name.lower())

    def known_since(self, repo_id: int, now: datetime) -> datetime:
        row = self.db.one(repositories, repo_id=repo_id)
        if row and not row.known_since:
            self.db.change(repositories, {"known_since": now}, repo_id=repo_id)
        return (row and row.known_since) or now

    def kept(self) -> dict[int, int]:
        """Gives each repository's installation, suspended or not."""
        rows = self.db.find(repositories, purge_at=None)
        return {row.repo_id: row.installation_id for row in rows}

    def names(self) -> dict[int, str]:
        """Gives every repository's name by its id, a removed one's too."""
        return {row.repo_id: row.full_name for row in self.db.rows(repositories.select())}

    def named(self, full_name: str) -> Installed | None:
        """Gives the newest that we know by this name."""
        return max(self.all_named(full_name), key=lambda each: each.repo.id, default=None)

    def all_named(self, full_name: str) -> list[Installed]:
        """Gives several if one has given up the name and we have not heard."""
        return self.installed(func.lower(repositories.c.full_name) == full_name.lower())

    def ever_named(self, full_name: str) -> list[Installed]:
        """Gives those that have the name, and then those that had it."""
        ids = select(former_names.c.repo_id).filter_by(name=full_name.lower())
        found = [*self.all_named(full_name), *self.installed(repositories.c.repo_id.in_(ids))]
        return list(dict.fromkeys(found))

    def installed(self, *conditions: Any) -> list[Installed]:
        query = repositories.select().where(repositories.c.removed_at.is_(None), *conditions)
        return [
            Installed(
                Repository(r.repo_id, r.full_name, r.default_branch, r.private, r.url),
                r.installation_id,
            )
            for r in self.db.rows(query.order_by(repositories.c.full_name))
        ]


def _described(repo: Repository, installation_id: int) -> dict[str, Any]:
    return {
        "installation_id": installation_id,
        "full_name": repo.full_name,
        "default_branch": repo.default_branch,
        "private": repo.private,
        "url": repo.url,
    }


def removed(store: Store) -> list[Removed]:
    """Gives the removed repositories, with those that are due first at the front."""
    c = repositories.c
    query = repositories.select().where(c.purge_at.is_not(None)).order_by(c.purge_at, c.repo_id)
    rows = store.db.rows(query)
    return [Removed(r.repo_id, r.installation_id, r.full_name, r.purge_at) for r in rows]


def purge(store: Store, repo: Removed, now: datetime) -> bool:
    """Deletes the data and gives True, unless the repository has come back.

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
