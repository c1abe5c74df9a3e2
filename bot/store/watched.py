"""Which repository stood behind a watched name. A name can pass from one to another."""

from dataclasses import dataclass
from datetime import datetime

from bot.model.caching import cached_property
from bot.model.ci import Repository
from bot.store.database import Database
from bot.store.tables import watched


@dataclass(frozen=True)
class Watched:
    db: Database
    repo_id: int

    def read(self, repo: Repository, now: datetime) -> None:
        name = repo.full_name.lower()
        self.db.put(watched, repo_id=self.repo_id, name=name, watched_id=repo.id, read_at=now)

    def holders(self, name: str, since: datetime) -> list[int]:
        """The ids of those whose data, if it dates from `since` or later, may be under `name`."""
        own = self._readings.get(name.lower(), [])
        return [watched_id for at, watched_id in own if at >= min(since, own[-1][0])]

    @cached_property
    def _readings(self) -> dict[str, list[tuple[datetime, int]]]:
        readings: dict[str, list[tuple[datetime, int]]] = {}
        for row in sorted(self.db.find(watched, repo_id=self.repo_id), key=lambda r: r.read_at):
            readings.setdefault(row.name, []).append((row.read_at, row.watched_id))
        return readings
