"""What is stored of one repository, over time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Row, select

from bot.store.database import Database
from bot.store.tables import diagnoses, reports, runs

_RUN_URL = re.compile(r"/([^/]+/[^/]+)/(?:actions/)?runs/\d")
_MOST_REPORTS, _MOST_FAULTS = 1000, 5000


def repository_in(url: str) -> str | None:
    """Whose run or job this is. A suite may watch another repository's."""
    return found[1] if (found := _RUN_URL.search(url)) else None


def repositories_with_data(db: Database) -> set[int]:
    return {
        row[0]
        for row in db.rows(
            select(reports.c.repo_id).union(select(runs.c.repo_id).where(runs.c.folder != ""))
        )
    }


@dataclass(frozen=True)
class Trends:
    db: Database
    repo_id: int

    def reports(self, most: int = _MOST_REPORTS) -> list[Row[Any]]:
        """Newest first, and without their long columns."""
        columns = (c for c in reports.c if c.name not in ("comment", "concerns"))
        query = select(*columns).where(reports.c.repo_id == self.repo_id)
        newest = reports.c.created_at.desc(), reports.c.subject
        return list(self.db.rows(query.order_by(*newest).limit(most)))

    def faults(self, since: datetime) -> Sequence[Row[Any]]:
        """Jobs that failed because of the infrastructure, newest first."""
        c = diagnoses.c
        query = select(c.runner, c.runner_label, c.category, c.job, c.url, c.created_at).where(
            c.repo_id == self.repo_id, c.cause == "infrastructure", c.created_at >= since
        )
        return self.db.rows(query.order_by(c.created_at.desc()).limit(_MOST_FAULTS))

    def archived(self) -> list[Row[Any]]:
        """The archived reports, newest first."""
        c = reports.c
        query = select(*(column for column in c if column.name != "comment")).where(
            c.repo_id == self.repo_id, c.archived.is_not(None)
        )
        return list(self.db.rows(query.order_by(c.created_at.desc(), c.subject)))
