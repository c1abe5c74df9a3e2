"""What we ask of GitHub and the operator's webhook. Each row is written before we ask."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from sqlalchemy import func, select

from bot.model.ci import Run
from bot.model.findings import RerunState
from bot.store.database import Database, where
from bot.store.tables import requests

# What a bisection's purposes begin with. `SUITE:BRANCH:` follows.
BISECTING = "bisect:"
# What GitHub has taken shows by then, if it ever does.
STARTS_WITHIN = timedelta(minutes=10)
# Between our clock and GitHub's.
_CLOCK_SKEW = timedelta(minutes=1)


@dataclass(frozen=True)
class StoredRequest:
    # It names the one reason for asking, so that nothing is asked twice.
    purpose: str
    kind: Literal["dispatch", "rerun", "commanded rerun", "message"]
    created_at: datetime
    details: dict[str, Any] = field(default_factory=dict)
    # The run that is run again, or once we know it, the one that a dispatch started.
    run_id: int | None = None
    # The commit whose report a dispatched run joins. A bisection's runs join none.
    sha: str | None = None
    # Nobody asked us for it, so it counts against the day's budget.
    counted: bool = False
    state: RerunState = "wanted"
    asked_at: datetime | None = None


@dataclass(frozen=True)
class Requests:
    db: Database
    repo_id: int

    def find(self, purpose: str) -> StoredRequest | None:
        return next(iter(self._listed(purpose=purpose)), None)

    def add(self, request: StoredRequest) -> None:
        """Stores it, unless there is one for its purpose."""
        self.db.add(requests, repo_id=self.repo_id, **vars(request))

    def put(self, request: StoredRequest) -> None:
        self.db.put(requests, repo_id=self.repo_id, **vars(request))

    def remove(self, request: StoredRequest) -> None:
        self.db.remove(requests, repo_id=self.repo_id, purpose=request.purpose)

    def counted_since(self, since: datetime) -> int:
        counted = where(requests, repo_id=self.repo_id, counted=True)
        query = select(func.count()).where(*counted, requests.c.created_at > since)
        return int(self.db.rows(query)[0][0])

    def unsent_messages(self) -> list[StoredRequest]:
        return self._listed(requests.c.state.in_(["wanted", "asked"]), kind="message")

    def reruns_of(self, run_ids: Collection[int]) -> list[StoredRequest]:
        return self._listed(requests.c.run_id.in_(run_ids), kind="rerun")

    def dispatch_of(self, run_id: int) -> StoredRequest | None:
        return next(iter(self._listed(kind="dispatch", run_id=run_id)), None)

    def runs_for(self, sha: str) -> list[int]:
        return [each.run_id for each in self._listed(kind="dispatch", sha=sha) if each.run_id]

    def claim(self, runs: Iterable[Run]) -> None:
        """Ties our runs to the dispatches for which GitHub gave no id, in the order of both."""
        taken = requests.c.state.in_(["asked", "started"])
        for run in sorted(runs, key=lambda run: (run.created_at, run.id)):
            fitting = {
                each.asked_at: each
                for each in reversed(self._listed(taken, kind="dispatch", run_id=None))
                if each.details == {"workflow": run.workflow, "ref": run.branch}
                if each.asked_at and -_CLOCK_SKEW <= run.created_at - each.asked_at <= STARTS_WITHIN
            }
            if fitting and not self.dispatch_of(run.id):
                self.put(replace(fitting[min(fitting)], run_id=run.id, state="started"))

    def _listed(self, *conditions: Any, **equal: Any) -> list[StoredRequest]:
        """Gives those that match, oldest first."""
        query = requests.select().filter_by(repo_id=self.repo_id, **equal).where(*conditions)
        rows = self.db.rows(query.order_by(requests.c.created_at, requests.c.purpose))
        return [StoredRequest(*(getattr(r, f.name) for f in fields(StoredRequest))) for r in rows]
