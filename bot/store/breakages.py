"""Each branch's breakages as last derived, and the facts of its runs."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row, or_

from bot.model.breakages import BranchRun, Breakage, RunFacts
from bot.store.blobs import DAMAGED, Blobs
from bot.store.database import Database
from bot.store.tables import breakages, run_facts

# Of each workflow. Creep is measured against the level of 100 runs ago.
DERIVED_RUNS = 150
_LISTED_RUNS = 20_000
_READERS = 8
_BREAKAGE, _RUN = TypeAdapter(Breakage), TypeAdapter(BranchRun)


@dataclass(frozen=True)
class Breakages:
    db: Database
    blobs: Blobs
    repo_id: int

    def remember(self, suite: str, branch: str, facts: RunFacts) -> None:
        key = {"repo_id": self.repo_id, "suite": suite, "run_id": facts.run.run_id}
        old, run, folder = self.db.one(run_facts, **key), facts.run, ""
        run = replace(run, live=run.live or bool(old and old.run["live"]))
        if facts != RunFacts(facts.run):
            folder = self.blobs.new_folder(self.repo_id, "facts")
            self.blobs.save(folder, facts)
        self.db.put(
            run_facts,
            **key,
            branch=branch,
            workflow=run.workflow,
            created_at=run.created_at,
            run=_RUN.dump_python(run, mode="json"),
            folder=folder,
        )

    def forget(self, run_id: int) -> None:
        self.db.remove(run_facts, repo_id=self.repo_id, run_id=run_id)

    def facts(self, suite: str, branch: str, back_to: datetime | None) -> list[RunFacts]:
        """Each workflow's latest, and as many again as are needed to reach `back_to`."""
        query = run_facts.select().filter_by(repo_id=self.repo_id, suite=suite, branch=branch)
        taken, before, rows = Counter[str](), Counter[str](), []
        for row in self.db.rows(query.order_by(run_facts.c.created_at.desc()).limit(_LISTED_RUNS)):
            taken[row.workflow] += 1
            before[row.workflow] += not back_to or row.created_at < back_to
            # A step is told from noise by the runs before it.
            if taken[row.workflow] <= DERIVED_RUNS or before[row.workflow] <= DERIVED_RUNS // 3:
                rows.append(row)
        with ThreadPoolExecutor(_READERS) as pool:
            return list(pool.map(self._facts, rows))

    def tracks(self) -> list[tuple[str, str]]:
        """Each suite and branch that has facts."""
        query = run_facts.select().with_only_columns(run_facts.c.suite, run_facts.c.branch)
        rows = self.db.rows(query.where(run_facts.c.repo_id == self.repo_id).distinct())
        return sorted((row.suite, row.branch) for row in rows)

    def listed(self, ended_after: datetime | None = None, **equal: str) -> list[Breakage]:
        """Oldest first. `equal` may give the suite and the branch."""
        query = breakages.select().filter_by(repo_id=self.repo_id, **equal)
        if ended_after:
            ended = breakages.c.ended_at
            query = query.where(or_(ended.is_(None), ended > ended_after))
        found = [_BREAKAGE.validate_python(row.breakage) for row in self.db.rows(query)]
        return sorted(found, key=lambda each: (each.first_bad.created_at, each.parts))

    def replace(self, suite: str, branch: str, found: Sequence[Breakage]) -> None:
        key = {"repo_id": self.repo_id, "suite": suite, "branch": branch}
        rows = {
            each.id: {
                **key,
                "id": each.id,
                "began_at": (each.last_good or each.first_bad).created_at,
                "ended_at": _ended_at(each),
                "breakage": _BREAKAGE.dump_python(each, mode="json"),
            }
            for each in found
        }
        with self.db.transaction() as connection:
            connection.execute(breakages.delete().filter_by(**key))
            if rows:
                connection.execute(breakages.insert(), list(rows.values()))

    def _facts(self, row: Row[Any]) -> RunFacts:
        run = _RUN.validate_python(row.run)
        try:
            facts = self.blobs.load(row.folder, RunFacts) if row.folder else RunFacts(run)
        except DAMAGED:
            # A lost run says nothing, which can only widen a range.
            facts = RunFacts(run)
        return replace(facts, run=run)


def _ended_at(breakage: Breakage) -> datetime | None:
    """What was accepted goes on failing, and must be remembered for as long."""
    ending = breakage.ending
    return max(ending.run.created_at, breakage.last_bad.created_at) if ending else None
