"""The little that GitHub cannot tell us later: when we first saw a commit, and what waits.

It also has the runs that we know to exist, since GitHub's filtered lists can lack them.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Table, select

from bot.model.ci import SeenRun
from bot.model.tasks import SubjectKey
from bot.store.database import Database, where
from bot.store.tables import commits, memos, pull_heads, sightings, waits
from bot.store.values import Values

_FIELDS = [each.name for each in fields(SeenRun)]


@dataclass(frozen=True)
class Seen:
    db: Database
    repo_id: int
    hears_events = True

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

    def runs(self, most: int, events: Sequence[str] = (), **equal: object) -> list[SeenRun]:
        """Newest first. A filter that is None is not applied."""
        given = {name: value for name, value in equal.items() if value is not None}
        query = sightings.select().where(*where(sightings, repo_id=self.repo_id, **given))
        if events:
            query = query.where(sightings.c.event.in_(events))
        rows = self.db.rows(query.order_by(sightings.c.run_id.desc()).limit(most))
        return [SeenRun(*(getattr(row, name) for name in _FIELDS)) for row in rows]

    def has_merge_queue(self) -> bool:
        return bool(self.runs(1, ["merge_group"]))

    def saw_runs(self, seen: Sequence[SeenRun], now: datetime) -> None:
        def writes(connection: Connection) -> None:
            for run in sorted(seen, key=lambda run: run.run_id):
                self.saw_run_in(connection, run, now)

        if seen:
            self.db.commit(writes)

    def saw_run_in(self, connection: Connection, run: SeenRun, now: datetime) -> None:
        """A stage never goes back, and only the API corrects the rest."""
        insert = self.db.insert(sightings)
        old, new = sightings.c, insert.excluded
        upsert = insert.on_conflict_do_update(
            index_elements=["repo_id", "run_id"],
            set_={name: new[name] for name in (_FIELDS if run.confirmed else ["stage"])},
            where=new.stage >= old.stage,
        )
        connection.execute(upsert, {"repo_id": self.repo_id, "seen_at": now, **asdict(run)})

    def unsurveyed(self, since: datetime) -> list[tuple[int, int]]:
        """Gives the id and stage of each ended run whose jobs are yet to be read, newest first."""
        c = sightings.c
        query = select(c.run_id, c.stage).where(
            c.repo_id == self.repo_id, c.seen_at >= since, c.stage % 2 == 1, c.surveyed < c.stage
        )
        return [(row.run_id, row.stage) for row in self.db.rows(query.order_by(c.run_id.desc()))]

    def surveyed(self, run_id: int, stage: int) -> None:
        self.db.change(sightings, {"surveyed": stage}, repo_id=self.repo_id, run_id=run_id)

    def forget_run(self, run_id: int) -> None:
        self.db.remove(sightings, repo_id=self.repo_id, run_id=run_id)

    def values(self) -> Values:
        def read(key: str) -> tuple[str, datetime] | None:
            row = self.db.one(memos, repo_id=self.repo_id, about=key)
            return (row.fact, row.written_at) if row else None

        def write(key: str, text: str, now: datetime) -> None:
            self.db.put(memos, repo_id=self.repo_id, about=key, fact=text, written_at=now)

        return Values(read, write)

    def _since(self, table: Table, column: str, now: datetime, **key: Any) -> datetime:
        if row := self.db.one(table, repo_id=self.repo_id, **key):
            since: datetime = getattr(row, column)
            return since
        self.db.add(table, repo_id=self.repo_id, **key, **{column: now})
        return now
