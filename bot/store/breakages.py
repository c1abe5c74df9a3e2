"""Each branch's breakages as last derived."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import or_

from bot.model.breakages import Breakage
from bot.store.database import Database
from bot.store.tables import breakages

_BREAKAGE = TypeAdapter(Breakage)


@dataclass(frozen=True)
class Breakages:
    db: Database
    repo_id: int

    def listed(self, ended_after: datetime | None = None, **equal: str) -> list[Breakage]:
        """Gives them oldest first. `equal` may give the suite and the branch."""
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


def _ended_at(breakage: Breakage) -> datetime | None:
    """What was accepted goes on failing, and must be remembered for as long."""
    ending = breakage.ending
    return max(ending.run.created_at, breakage.last_bad.created_at) if ending else None
