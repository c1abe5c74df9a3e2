"""The sessions whose people have signed out. A copy of the cookie would still decrypt."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

from bot.store.database import Database
from bot.store.tables import ended_sessions


@dataclass(frozen=True)
class EndedSessions:
    db: Database

    def add(self, token: str, now: datetime) -> None:
        self.db.add(ended_sessions, digest=_digest(token), ended_at=now)

    def __contains__(self, token: str) -> bool:
        return self.db.one(ended_sessions, digest=_digest(token)) is not None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
