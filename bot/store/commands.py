"""What people asked for, and what came of it: replies, acceptances and quarantines."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import TypeAdapter
from sqlalchemy import func, select

from bot.model.findings import JOBS, Acceptance, Quarantine
from bot.model.stored import digest
from bot.model.tasks import Request, SubjectKey
from bot.store.database import Database, where
from bot.store.tables import acceptances, commands, quarantines

_QUARANTINE = TypeAdapter(Quarantine)


@dataclass(frozen=True)
class EarlierTry:
    # Set once it had carried the command out.
    reply: str | None


@dataclass(frozen=True)
class Commands:
    db: Database
    repo_id: int

    def begin(self, command_id: str, request: Request) -> EarlierTry | None:
        """Notes the command, and gives the earlier try at it if there was one."""
        key = {"repo_id": self.repo_id, "id": command_id}
        if row := self.db.one(commands, **key):
            return EarlierTry(row.reply)
        self.db.add(commands, **key, actor=request.actor, received_at=request.received_at)
        return None

    def keep_reply(self, command_id: str, reply: str) -> None:
        self.db.change(commands, {"reply": reply}, repo_id=self.repo_id, id=command_id)

    def in_last_minute(self, request: Request) -> int:
        """Counts this person's commands, this one included."""
        when = commands.c.received_at
        query = select(func.count()).where(
            *where(commands, repo_id=self.repo_id, actor=request.actor),
            when > request.received_at - timedelta(minutes=1),
            when <= request.received_at,
        )
        return int(self.db.rows(query)[0][0])

    def accept(
        self,
        command_id: str,
        subject: SubjectKey,
        suite: str,
        acceptance: Acceptance,
        now: datetime,
    ) -> None:
        self.db.add(
            acceptances,
            repo_id=self.repo_id,
            command_id=command_id,
            suite=suite,
            subject=subject,
            who=acceptance.who,
            reason=acceptance.reason,
            concerns=sorted(acceptance.concerns),
            slowdowns=acceptance.slowdowns,
            accepted_at=now,
        )

    def any_accepted(self) -> bool:
        return bool(
            self.db.rows(select(acceptances.c.suite).filter_by(repo_id=self.repo_id).limit(1))
        )

    def concerns_accepted(self, suite: str) -> dict[SubjectKey, frozenset[str]]:
        """Gives by subject the keys that were accepted in this suite, or among the jobs."""
        found: dict[SubjectKey, frozenset[str]] = {}
        query = acceptances.select().filter_by(repo_id=self.repo_id)
        for row in self.db.rows(query.where(acceptances.c.suite.in_([suite, JOBS]))):
            found[row.subject] = found.get(row.subject, frozenset()).union(row.concerns)
        return found

    def accepted(self, subjects: Collection[SubjectKey], suite: str) -> list[Acceptance]:
        """Gives the suite's acceptances on these subjects, oldest first."""
        query = acceptances.select().filter_by(repo_id=self.repo_id, suite=suite)
        query = query.where(acceptances.c.subject.in_(subjects)).order_by(acceptances.c.accepted_at)
        return [
            Acceptance(row.who, row.reason, frozenset(row.concerns), row.slowdowns or {})
            for row in self.db.rows(query)
        ]


@dataclass(frozen=True)
class Quarantines:
    db: Database
    repo_id: int

    def active(self, now: datetime) -> list[Quarantine]:
        """Gives those in force, with those that end soonest first."""
        query = (
            quarantines.select().filter_by(repo_id=self.repo_id).where(quarantines.c.until > now)
        )
        rows = self.db.rows(query.order_by(quarantines.c.until, quarantines.c.test))
        return [_QUARANTINE.validate_python(row.quarantine) for row in rows]

    def put(self, quarantine: Quarantine) -> None:
        """Stores it in place of an earlier one of the same test and platform."""
        stored = _QUARANTINE.dump_python(quarantine, mode="json")
        self.db.put(
            quarantines,
            repo_id=self.repo_id,
            test=digest(quarantine.key),
            quarantine=stored,
            until=quarantine.until,
        )

    def end(self, quarantine: Quarantine, now: datetime) -> None:
        self.db.change(
            quarantines, {"until": now}, repo_id=self.repo_id, test=digest(quarantine.key)
        )
