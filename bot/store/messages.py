"""What is to be posted to the operator's webhook."""

from dataclasses import dataclass
from datetime import datetime

from bot.store.database import Database
from bot.store.tables import messages


@dataclass(frozen=True)
class Message:
    id: str
    text: str
    written_at: datetime


@dataclass(frozen=True)
class Messages:
    db: Database
    repo_id: int

    def add(self, name: str, text: str, now: datetime) -> None:
        """Once for each name."""
        self.db.add(messages, repo_id=self.repo_id, id=name, text=text, sent=False, written_at=now)

    def unsent(self) -> list[Message]:
        """Oldest first."""
        query = messages.select().filter_by(repo_id=self.repo_id, sent=False)
        rows = self.db.rows(query.order_by(messages.c.written_at, messages.c.id))
        return [Message(row.id, row.text, row.written_at) for row in rows]

    def done(self, name: str) -> None:
        self.db.change(messages, {"sent": True}, repo_id=self.repo_id, id=name)
