"""The runs that we have started unasked."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select

from bot.store.database import Database, where
from bot.store.tables import spending


@dataclass(frozen=True)
class Spending:
    db: Database
    repo_id: int

    def add(self, purpose: str, now: datetime) -> bool:
        """False if it is counted already."""
        return self.db.add(spending, repo_id=self.repo_id, purpose=purpose, spent_at=now)

    def count_since(self, since: datetime) -> int:
        ours = where(spending, repo_id=self.repo_id)
        return int(
            self.db.rows(select(func.count()).where(*ours, spending.c.spent_at > since))[0][0]
        )

    def remove(self, purposes: Collection[str]) -> None:
        ours = where(spending, repo_id=self.repo_id)
        self.db.execute(spending.delete().where(*ours, spending.c.purpose.in_(purposes)))
