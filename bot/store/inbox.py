"""What goes into the same transaction as a queued task."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from bot.model.tasks import Task
from bot.store.database import Database
from bot.store.schema import deliveries, looks


@dataclass(frozen=True)
class Inbox:
    db: Database

    def record(self, connection: Connection, guid: str, now: datetime) -> None:
        statement = self.db.insert(deliveries).values(guid=guid, received_at=now)
        connection.execute(statement.on_conflict_do_nothing())

    def ask(self, connection: Connection, task: Task, now: datetime) -> None:
        statement = self.db.insert(looks).values(
            repo_id=task.repo_id, subject=task.subject, asked=1, answered=0, asked_at=now
        )
        again = {"asked": looks.c.asked + 1, "asked_at": now}
        connection.execute(
            statement.on_conflict_do_update(index_elements=["repo_id", "subject"], set_=again)
        )

    def unanswered(self, task: Task) -> int | None:
        """How often the subject has been asked for, unless a look has answered all of those."""
        row = self.db.one(looks, repo_id=task.repo_id, subject=task.subject)
        if row is None:
            return 0
        return int(row.asked) if row.asked > row.answered else None

    def answer(self, task: Task, asked: int) -> None:
        self.db.change(looks, {"answered": asked}, repo_id=task.repo_id, subject=task.subject)
