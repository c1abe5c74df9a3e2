"""The runs that we know to exist, since GitHub's filtered lists can lack them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime

from sqlalchemy import Connection

from bot.model.ci import Sighting
from bot.store.database import Database, where
from bot.store.tables.observations import sightings

_FIELDS = [each.name for each in fields(Sighting)]


@dataclass(frozen=True)
class Sightings:
    db: Database
    repo_id: int

    def matching(self, most: int, events: Sequence[str] = (), **equal: object) -> list[Sighting]:
        """Newest first. A filter that is None is not applied."""
        given = {name: value for name, value in equal.items() if value is not None}
        query = sightings.select().where(*where(sightings, repo_id=self.repo_id, **given))
        if events:
            query = query.where(sightings.c.event.in_(events))
        rows = self.db.rows(query.order_by(sightings.c.run_id.desc()).limit(most))
        return [Sighting(*(getattr(row, name) for name in _FIELDS)) for row in rows]

    def has_merge_queue(self) -> bool:
        return bool(self.matching(1, ["merge_group"]))

    def keep(self, seen: Sequence[Sighting], now: datetime) -> None:
        def writes(connection: Connection) -> None:
            for sighting in sorted(seen, key=lambda sighting: sighting.run_id):
                self.keep_in(connection, sighting, now)

        if seen:
            self.db.commit(writes)

    def keep_in(self, connection: Connection, sighting: Sighting, now: datetime) -> None:
        """A stage never goes back, and only the API corrects the rest."""
        insert = self.db.insert(sightings)
        old, new = sightings.c, insert.excluded
        upsert = insert.on_conflict_do_update(
            index_elements=["repo_id", "run_id"],
            set_={name: new[name] for name in (_FIELDS if sighting.confirmed else ["stage"])},
            where=new.stage >= old.stage,
        )
        connection.execute(upsert, {"repo_id": self.repo_id, "seen_at": now, **asdict(sighting)})

    def forget(self, run_id: int) -> None:
        self.db.remove(sightings, repo_id=self.repo_id, run_id=run_id)
