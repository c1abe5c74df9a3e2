"""What is stored of one repository, over time."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import Row, select

from bot.model.history import History, history_of
from bot.model.tests import KEY, STATUS
from bot.store.blobs import Blobs
from bot.store.database import Database, where
from bot.store.history import ERRORS, POINTS, STATUSES, past_run
from bot.store.tables import diagnoses, past_runs, reports

_RUN_URL = re.compile(r"/([^/]+/[^/]+)/(?:actions/)?runs/\d")
_MOST_REPORTS, _MOST_FAULTS, _MOST_RUNS = 1000, 5000, 5000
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
_ERRORS = pl.Schema(
    {**dict.fromkeys(["platform", "message", "text", "job_url"], pl.String()), "run": pl.Int32()}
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

    def runs(self, suite: str, branch: str) -> Sequence[Row[Any]]:
        """The trusted ones, newest first."""
        own = where(past_runs, repo_id=self.repo_id, suite=suite, branch=branch)
        newest = past_runs.c.created_at.desc(), past_runs.c.run.desc()
        return self.db.rows(past_runs.select().where(*own).order_by(*newest).limit(_MOST_RUNS))

    def benchmarks(self, runs: Sequence[Row[Any]]) -> tuple[list[Row[Any]], History]:
        """Those of the runs whose file is still there, and their history in the same order."""
        frames = self._each(runs, POINTS, lambda rows, _: rows)
        found = [(run, frame) for run, frame in zip(runs, frames, strict=True) if frame is not None]
        return [run for run, _ in found], history_of([(past_run(r), frame) for r, frame in found])

    def statuses(self, runs: Sequence[Row[Any]], wanted: pl.Expr) -> pl.DataFrame:
        """The wanted tests, with `run` as an index into `runs`. A lost file has none."""
        return self._tests(runs, STATUSES, wanted, _FOUND)

    def errors(self, runs: Sequence[Row[Any]], wanted: pl.Expr) -> pl.DataFrame:
        """Likewise their failures' messages. Runs that the first release stored have none."""
        return self._tests(runs, ERRORS, wanted, _ERRORS)

    def _tests(
        self, runs: Sequence[Row[Any]], file: str, wanted: pl.Expr, schema: pl.Schema
    ) -> pl.DataFrame:
        def take(rows: pl.LazyFrame, index: int) -> pl.LazyFrame:
            return rows.filter(wanted).with_columns(run=index).select(schema.names()).cast(schema)

        frames = self._each(runs, file, take)
        return pl.concat([schema.to_frame(), *(f for f in frames if f is not None)])

    def _each(
        self, runs: Sequence[Row[Any]], file: str, take: Callable[[pl.LazyFrame, int], pl.LazyFrame]
    ) -> list[pl.DataFrame | None]:
        def read(index: int) -> pl.DataFrame | None:
            return self.blobs.scan(f"{runs[index].folder}/{file}", lambda rows: take(rows, index))

        with ThreadPoolExecutor(_READERS) as pool:
            return list(pool.map(read, range(len(runs))))
