"""The jobs that we have asked GitHub to run again."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from bot.model.findings import Rerun
from bot.store.database import Database
from bot.store.tables import reruns


@dataclass(frozen=True)
class Reruns:
    db: Database
    repo_id: int

    def of_runs(self, run_ids: Collection[int]) -> dict[Rerun, datetime]:
        """Oldest first, each with the time at which it was last asked for."""
        query = reruns.select().filter_by(repo_id=self.repo_id).where(reruns.c.run_id.in_(run_ids))
        rows = self.db.rows(query.order_by(reruns.c.run_id, reruns.c.attempt, reruns.c.job))
        return {Rerun(r.run_id, r.attempt, r.job, r.why, r.state): r.asked_at for r in rows}

    def put(self, rerun: Rerun, now: datetime) -> None:
        key = {
            "repo_id": self.repo_id,
            "run_id": rerun.run_id,
            "attempt": rerun.attempt,
            "job": rerun.job,
        }
        self.db.put(reruns, **key, why=rerun.why, state=rerun.state, asked_at=now)
