"""How often each subject has been asked for and how its tries went, beside the queue itself."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row

from bot.model.findings import State
from bot.model.tasks import SubjectKey, Task
from bot.store.database import Database, where
from bot.store.seen import Seen
from bot.store.tables import looks, receipts, reports

_KEY = ("repo_id", "subject")
_NEW_STATE = {"asked": 0, "answered": 0, "unended": 0, "failures": 0}
_NAMES_PER_QUERY = 500


@dataclass(frozen=True)
class TaskState:
    asked: int = 0
    answered: int = 0
    unended: int = 0
    failures: int = 0
    retry_at: datetime | None = None
    reference: str | None = None


class Inbox:
    def __init__(self, db: Database) -> None:
        self.db = db
        # Built once, since building them takes a webhook longer than running them.
        self._recording = db.insert(receipts).on_conflict_do_nothing()
        insert = db.insert(looks)
        again = {"asked": looks.c.asked + 1, "asked_at": insert.excluded.asked_at}
        upsert = insert.on_conflict_do_update(index_elements=_KEY, set_=again)
        self._asking = upsert.returning(looks.c.asked)
        self._asking_once = insert.on_conflict_do_nothing().returning(looks.c.asked)

    def record(self, connection: Connection, names: Sequence[str], now: datetime) -> None:
        if rows := [{"name": name, "received_at": now} for name in sorted(names) if name]:
            connection.execute(self._recording, rows)

    def received(self, names: Sequence[str]) -> dict[str, datetime]:
        found: dict[str, datetime] = {}
        for start in range(0, len(names), _NAMES_PER_QUERY):
            some = receipts.c.name.in_(names[start : start + _NAMES_PER_QUERY])
            found |= {r.name: r.received_at for r in self.db.rows(receipts.select().where(some))}
        return found

    def ask(self, connection: Connection, task: Task, now: datetime) -> int:
        """Gives how often its subject has been asked for, or 0 for a command that came before."""
        if task.sighting:
            Seen(self.db, task.repo_id).saw_run_in(connection, task.sighting, now)
        row = {**_key(task), **_NEW_STATE, "asked": 1, "asked_at": now}
        statement = self._asking_once if task.request else self._asking
        return connection.execute(statement, row).scalar() or 0

    def state(self, task: Task) -> TaskState | None:
        row = self.db.one(looks, **_key(task))
        return _state(row) if row else None

    def begin(self, task: Task, now: datetime) -> TaskState:
        """Begins a try, and gives the state before it. What is asked from now on needs another."""
        statement = self.db.insert(looks).values(
            {**_key(task), **_NEW_STATE, "unended": 1, "asked_at": now}
        )
        upsert = statement.on_conflict_do_update(
            index_elements=_KEY, set_={"unended": looks.c.unended + 1, "asked_at": now}
        )
        with self.db.transaction() as connection:
            row = connection.execute(upsert.returning(looks)).one()
        return replace(_state(row), unended=row.unended - 1)

    def end(self, connection: Connection, task: Task, state: TaskState) -> None:
        values: dict[str, Any] = {**vars(state), "answered": state.asked}
        del values["asked"]
        connection.execute(looks.update().where(*where(looks, **_key(task))).values(values))

    def given_up(self, repo_id: int) -> dict[SubjectKey, str]:
        """Gives, by subject, the reference to the failure in our log."""
        query = looks.select().where(looks.c.repo_id == repo_id, looks.c.reference.is_not(None))
        return {row.subject: row.reference for row in self.db.rows(query)}

    def failing(self, repo_id: int) -> set[SubjectKey]:
        """Gives the subjects whose last try failed."""
        query = looks.select().where(looks.c.repo_id == repo_id, looks.c.failures > 0)
        return {row.subject for row in self.db.rows(query)}

    def waiting(self, repo_id: int, since: datetime, untouched_since: datetime) -> list[SubjectKey]:
        """Gives the subjects whose reports still wait, and that no task will come to."""
        same = (looks.c.repo_id == reports.c.repo_id) & (looks.c.subject == reports.c.subject)
        query = (
            reports.select()
            .with_only_columns(reports.c.subject)
            .join(looks, same)
            .where(
                *where(reports, repo_id=repo_id, state=State.WAITING.value),
                reports.c.updated_at > since,
                looks.c.asked_at < untouched_since,
                looks.c.retry_at.is_(None),
            )
        )
        return [row.subject for row in self.db.rows(query)]


def _state(row: Row[Any]) -> TaskState:
    return TaskState(*(getattr(row, field.name) for field in fields(TaskState)))


def _key(task: Task) -> dict[str, Any]:
    return {"repo_id": task.repo_id, "subject": task.subject}
