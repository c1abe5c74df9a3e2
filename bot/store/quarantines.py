"""The tests that people have quarantined."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter

from bot.model.quarantine import Quarantine
from bot.model.stored import digest
from bot.store.database import Database
from bot.store.tables import quarantines

_QUARANTINE = TypeAdapter(Quarantine)


@dataclass(frozen=True)
class Quarantines:
    db: Database
    repo_id: int

    def active(self, now: datetime) -> list[Quarantine]:
        """Those that end soonest come first."""
        query = (
            quarantines.select().filter_by(repo_id=self.repo_id).where(quarantines.c.until > now)
        )
        rows = self.db.rows(query.order_by(quarantines.c.until, quarantines.c.test))
        return [_QUARANTINE.validate_python(row.quarantine) for row in rows]

    def put(self, quarantine: Quarantine) -> None:
        """It replaces an earlier one of the same test."""
        stored = _QUARANTINE.dump_python(quarantine, mode="json")
        self.db.put(
            quarantines,
            repo_id=self.repo_id,
            test=digest(quarantine.test),
            quarantine=stored,
            until=quarantine.until,
        )

    def end(self, quarantine: Quarantine, now: datetime) -> None:
        self.db.change(
            quarantines, {"until": now}, repo_id=self.repo_id, test=digest(quarantine.test)
        )
