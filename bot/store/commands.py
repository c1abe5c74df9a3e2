"""What people asked for, and what came of it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select

from bot.model.report import Acceptance
from bot.model.tasks import Request, SubjectKey
from bot.store.database import Database, where
from bot.store.tables.commands import acceptances, commands


@dataclass(frozen=True)
class Progress:
    """How far an earlier try at a command got."""

    reply: str | None = None


@dataclass(frozen=True)
class Commands:
    db: Database
    repo_id: int

    def begin(self, command_id: str, request: Request) -> Progress | None:
        """None on the first try."""
        key = {"repo_id": self.repo_id, "id": command_id}
        if row := self.db.one(commands, **key):
            return Progress(row.reply)
        self.db.add(commands, **key, actor=request.actor, received_at=request.received_at)
        return None

    def keep_reply(self, command_id: str, reply: str) -> None:
        self.db.change(commands, {"reply": reply}, repo_id=self.repo_id, id=command_id)

    def in_last_minute(self, request: Request) -> int:
        """This person's commands, this one included."""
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
            accepted_at=now,
        )

    def accepted(self, subject: SubjectKey, suite: str) -> list[Acceptance]:
        rows = self.db.find(acceptances, repo_id=self.repo_id, subject=subject, suite=suite)
        return [
            Acceptance(row.who, row.reason, frozenset(row.concerns))
            for row in sorted(rows, key=lambda row: row.accepted_at)
        ]
