"""What processes tell each other: who is alive, whose turn a chore is, who has signed out."""

import hashlib
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, Double, literal_column

from bot.store.database import Database
from bot.store.tables import budgets, ended_sessions, task_times, ticks, workers

# The upper ends of the buckets of task times. One more holds the rest.
BUCKET_SECONDS = (0.1, 0.3, 1, 3, 10, 30, 100, 300)
# The tick that a worker sets for as long as it has no room for downloads.
DISK_FULL = "a worker's disk is full"


@dataclass(frozen=True)
class Workers:
    db: Database

    def join(self, worker: str) -> None:
        self.db.put(workers, id=worker, beat_at=self._clock())

    def beat(self, worker: str) -> bool:
        """Shows that the worker lives. It gives False if the others have taken it for dead."""
        return bool(self.db.change(workers, {"beat_at": self._clock()}, id=worker))

    def leave(self, worker: str) -> None:
        self.db.remove(workers, id=worker)

    def drop_silent(self, seconds: float) -> int:
        return self.db.execute(workers.delete().where(workers.c.beat_at < self._clock() - seconds))

    def members(self, heard_within: float = 1e9) -> set[str]:
        query = workers.select().where(workers.c.beat_at >= self._clock() - heard_within)
        return {row.id for row in self.db.rows(query)}

    def last_tick(self, name: str) -> datetime | None:
        row = self.db.one(ticks, name=name)
        return row.at if row else None

    def tick(self, name: str, now: datetime) -> None:
        self.db.put(ticks, name=name, at=now)

    def claim(self, name: str, interval: timedelta, now: datetime) -> bool:
        """Gives True to one caller in each interval."""
        if (last := self.last_tick(name)) is None:
            return self.db.add(ticks, name=name, at=now)
        due = ticks.update().where(ticks.c.name == name, ticks.c.at <= now - interval)
        return last <= now - interval and bool(self.db.execute(due.values(at=now)))

    def count(self, connection: Connection, kind: str, outcome: str, seconds: float) -> None:
        key = {"kind": kind, "outcome": outcome, "bucket": bisect_left(BUCKET_SECONDS, seconds)}
        more = {"tasks": task_times.c.tasks + 1, "seconds": task_times.c.seconds + seconds}
        statement = self.db.insert(task_times).values(**key, tasks=1, seconds=seconds)
        connection.execute(statement.on_conflict_do_update(index_elements=list(key), set_=more))

    def note_budget(self, installation_id: int, left: int, allowed: int, resets: datetime) -> None:
        values = {"remaining": left, "allowed": allowed, "resets_at": resets}
        self.db.put(budgets, installation_id=installation_id, **values)

    def _clock(self) -> ColumnElement[float]:
        """Gives the database's time, so that a wrong clock takes nobody for dead."""
        sqlite = "((julianday('now') - 2440587.5) * 86400)"
        postgres = "extract(epoch from clock_timestamp())"
        return literal_column(sqlite if self.db.is_sqlite else postgres, Double)


@dataclass(frozen=True)
class EndedSessions:
    """Those whose people have signed out. A copy of the cookie would still decrypt."""

    db: Database

    def add(self, token: str, now: datetime) -> None:
        self.db.add(ended_sessions, digest=_digest(token), ended_at=now)

    def __contains__(self, token: str) -> bool:
        return self.db.one(ended_sessions, digest=_digest(token)) is not None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
