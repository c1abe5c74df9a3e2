"""The workflows that we started, by the purpose of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from bot.model.ci import Run
from bot.store.database import Database
from bot.store.tables import dispatches

# What a bisection's purposes begin with. `SUITE:BRANCH:` follows.
BISECTING = "bisect:"
# Between our clock and GitHub's.
_CLOCK_SKEW = timedelta(minutes=1)
_RUN_APPEARS_WITHIN = timedelta(minutes=10)


@dataclass(frozen=True)
class Dispatches:
    db: Database
    repo_id: int

    def begin(self, purpose: str, workflow: str, sha: str, ref: str, now: datetime) -> None:
        self.db.put(dispatches, **self._key(purpose, workflow), sha=sha, ref=ref, requested_at=now)

    def requested_at(self, purpose: str, workflow: str) -> datetime | None:
        row = self.db.one(dispatches, **self._key(purpose, workflow))
        return row.requested_at if row else None

    def run_of(self, purpose: str, workflow: str) -> int | None:
        row = self.db.one(dispatches, **self._key(purpose, workflow))
        return row.run_id if row else None

    def tie(self, purpose: str, workflow: str, run_id: int) -> None:
        self.db.change(dispatches, {"run_id": run_id}, **self._key(purpose, workflow))

    def abandon(self, purpose: str, workflow: str) -> None:
        self.db.remove(dispatches, **self._key(purpose, workflow))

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
            if fitting and self.purpose_of(run.id) is None:
                first = min(fitting, key=lambda row: row.requested_at)
                self.tie(first.command_id, run.workflow, run.id)

    def purpose_of(self, run_id: int) -> str | None:
        row = self.db.one(dispatches, repo_id=self.repo_id, run_id=run_id)
        return row.command_id if row else None

    def sha_of(self, run_id: int) -> str | None:
        """The commit whose report it joins. A bisection's runs join none."""
        row = self.db.one(dispatches, repo_id=self.repo_id, run_id=run_id)
        return row.sha if row and not row.command_id.startswith(BISECTING) else None

    def runs_for(self, sha: str) -> list[int]:
        rows = self.db.find(dispatches, repo_id=self.repo_id, sha=sha)
        return [r.run_id for r in rows if r.run_id and not r.command_id.startswith(BISECTING)]

    def _key(self, purpose: str, workflow: str) -> dict[str, Any]:
        return {"repo_id": self.repo_id, "command_id": purpose, "workflow": workflow}
