"""The little that GitHub cannot tell us later: when we first saw a commit, and what waits."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Table

from bot.model.tasks import SubjectKey
from bot.store.database import Database
from bot.store.tables.observations import commits, memos, pull_heads, waits


@dataclass(frozen=True)
class Observations:
    db: Database
    repo_id: int

    def first_seen(self, sha: str, now: datetime) -> datetime:
        return self._since(commits, "first_seen", now, sha=sha)

    def saw_pull(self, number: int, sha: str, now: datetime) -> None:
        self._since(pull_heads, "seen_at", now, sha=sha, number=number)

    def pulls_once_at(self, sha: str) -> list[int]:
        return sorted(row.number for row in self.db.find(pull_heads, repo_id=self.repo_id, sha=sha))

    def heads_of(self, number: int) -> list[str]:
        return [row.sha for row in self.db.find(pull_heads, repo_id=self.repo_id, number=number)]

    def pulls_seen_since(self, since: datetime) -> list[int]:
        query = pull_heads.select().where(
            pull_heads.c.repo_id == self.repo_id, pull_heads.c.seen_at >= since
        )
        return sorted({row.number for row in self.db.rows(query)})

    def waiting_since(self, subject: SubjectKey, run_id: int, now: datetime) -> datetime:
        return self._since(waits, "since", now, run_id=run_id, subject=subject)

    def waiting_for(self, run_id: int) -> list[SubjectKey]:
        return [row.subject for row in self.db.find(waits, repo_id=self.repo_id, run_id=run_id)]

    def recall(self, about: str) -> str:
        row = self.db.one(memos, repo_id=self.repo_id, about=about)
        return row.fact if row else ""

    def recall_since(self, about: str, since: datetime) -> str:
        row = self.db.one(memos, repo_id=self.repo_id, about=about)
        return row.fact if row and row.written_at >= since else ""

    def note(self, about: str, fact: str, now: datetime) -> None:
        self.db.put(memos, repo_id=self.repo_id, about=about, fact=fact, written_at=now)

    def as_first_seen(self, about: str, fact: str, now: datetime) -> str:
        """`fact`, unless an earlier look found otherwise."""
        if row := self.db.one(memos, repo_id=self.repo_id, about=about):
            return str(row.fact)
        self.db.add(memos, repo_id=self.repo_id, about=about, fact=fact, written_at=now)
        return fact

    def _since(self, table: Table, column: str, now: datetime, **key: Any) -> datetime:
        if row := self.db.one(table, repo_id=self.repo_id, **key):
            since: datetime = getattr(row, column)
            return since
        self.db.add(table, repo_id=self.repo_id, **key, **{column: now})
        return now
