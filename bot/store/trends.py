"""What is stored of one repository, over time."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import Row, select

from bot.model.tests import KEY, STATUS
from bot.store.blobs import Blobs
from bot.store.database import Database
from bot.store.history import STATUSES
from bot.store.tables.history import past_runs
from bot.store.tables.results import diagnoses, reports

_RUN_URL = re.compile(r"/([^/]+/[^/]+)/(?:actions/)?runs/\d")
_MOST_REPORTS, _MOST_FAULTS = 1000, 5000
_READERS = 4
_FOUND = pl.Schema(
    {
        **dict.fromkeys(["platform", *KEY], pl.String()),
        "status": STATUS,
        "flaky": pl.Boolean(),
        "seconds": pl.Float64(),
        "run": pl.Int32(),
    }
)


def repository_in(url: str) -> str | None:
    """Whose run or job this is. A suite may watch another repository's."""
    return found[1] if (found := _RUN_URL.search(url)) else None


def repositories_with_data(db: Database) -> set[int]:
    return {row[0] for row in db.rows(select(reports.c.repo_id).union(select(past_runs.c.repo_id)))}


@dataclass(frozen=True)
class Trends:
    db: Database
    blobs: Blobs
    repo_id: int

    def reports(self, *, trusted_only: bool = False, most: int = _MOST_REPORTS) -> list[Row[Any]]:
        """Newest first, and without their long columns."""
        columns = (c for c in reports.c if c.name not in ("comment", "concerns"))
        query = select(*columns).where(reports.c.repo_id == self.repo_id)
        if trusted_only:
            query = query.where(reports.c.trusted, reports.c.pull_request.is_(None))
        newest = reports.c.created_at.desc(), reports.c.subject
        return list(self.db.rows(query.order_by(*newest).limit(most)))

    def faults(self, since: datetime) -> Sequence[Row[Any]]:
        """Jobs that failed because of the infrastructure, newest first."""
        c = diagnoses.c
        query = select(c.runner, c.category, c.job, c.url, c.created_at).where(
            c.repo_id == self.repo_id, c.cause == "infrastructure", c.created_at >= since
        )
        return self.db.rows(query.order_by(c.created_at.desc()).limit(_MOST_FAULTS))

    def statuses(self, runs: Sequence[Row[Any]], wanted: pl.Expr) -> pl.DataFrame:
        """The wanted tests, with `run` as an index into `runs`. A lost file has none."""

        def read(index: int) -> pl.DataFrame | None:
            try:
                rows = pl.scan_parquet(self.blobs.get(f"{runs[index].folder}/{STATUSES}"))
                found = rows.filter(wanted).with_columns(run=index)
                return found.select(_FOUND.names()).cast(_FOUND).collect()
            except (FileNotFoundError, pl.exceptions.PolarsError):
                return None

        with ThreadPoolExecutor(_READERS) as pool:
            frames = list(pool.map(read, range(len(runs))))
        return pl.concat([_FOUND.to_frame(), *(f for f in frames if f is not None)])
