"""What people asked for, and what came of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select

from bot.model.ci import Run
from bot.model.report import Acceptance
from bot.model.tasks import Request
from bot.store.database import Database, where
from bot.store.schema import acceptances, commands, dispatches

# Between our clock and GitHub's.
_CLOCK_SKEW = timedelta(minutes=1)
_RUN_APPEARS_WITHIN = timedelta(minutes=10)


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
        self, command_id: str, subject: str, suite: str, acceptance: Acceptance, now: datetime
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

    def accepted(self, subject: str, suite: str) -> list[Acceptance]:
        rows = self.db.find(acceptances, repo_id=self.repo_id, subject=subject, suite=suite)
        return [
            Acceptance(row.who, row.reason, frozenset(row.concerns))
            for row in sorted(rows, key=lambda row: row.accepted_at)
        ]


@dataclass(frozen=True)
class Dispatches:
    db: Database
    repo_id: int

    def begin(self, command_id: str, workflow: str, sha: str, ref: str, now: datetime) -> None:
        key = {"repo_id": self.repo_id, "command_id": command_id, "workflow": workflow}
        self.db.put(dispatches, **key, sha=sha, ref=ref, requested_at=now)

    def requested_at(self, command_id: str, workflow: str) -> datetime | None:
        row = self.db.one(
            dispatches, repo_id=self.repo_id, command_id=command_id, workflow=workflow
        )
        return row.requested_at if row else None

    def run_of(self, command_id: str, workflow: str) -> int | None:
        row = self.db.one(
            dispatches, repo_id=self.repo_id, command_id=command_id, workflow=workflow
        )
        return row.run_id if row else None

    def tie(self, command_id: str, workflow: str, run_id: int) -> None:
        key = {"repo_id": self.repo_id, "command_id": command_id, "workflow": workflow}
        self.db.change(dispatches, {"run_id": run_id}, **key)

    def abandon(self, command_id: str, workflow: str) -> None:
        key = where(dispatches, repo_id=self.repo_id, command_id=command_id, workflow=workflow)
        self.db.execute(dispatches.delete().where(*key))

    def claim(self, runs: Iterable[Run]) -> None:
        """Where GitHub gave no id, our runs answer our requests in the order of both."""
        for run in sorted(runs, key=lambda run: (run.created_at, run.id)):
            open_ones = self.db.find(
                dispatches, repo_id=self.repo_id, workflow=run.workflow, ref=run.branch, run_id=None
            )
            fitting = [
                row
                for row in open_ones
                if -_CLOCK_SKEW <= run.created_at - row.requested_at <= _RUN_APPEARS_WITHIN
            ]
            if fitting and self.sha_of(run.id) is None:
                first = min(fitting, key=lambda row: row.requested_at)
                self.tie(first.command_id, run.workflow, run.id)

    def sha_of(self, run_id: int) -> str | None:
        row = self.db.one(dispatches, repo_id=self.repo_id, run_id=run_id)
        return row.sha if row else None

    def runs_for(self, sha: str) -> list[int]:
        return [
            r.run_id for r in self.db.find(dispatches, repo_id=self.repo_id, sha=sha) if r.run_id
        ]
