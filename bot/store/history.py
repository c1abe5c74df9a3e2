"""What trusted runs measured, and which of their tests failed."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

import polars as pl
from sqlalchemy import Row

from bot.model.changing_names import is_named
from bot.model.history import History, PastRun, history_of, history_points
from bot.model.past import PastFailures, past_results
from bot.model.results import Results
from bot.model.tests import IDENTITY, KEY, TESTS, failing
from bot.store.blobs import Blobs
from bot.store.database import Database, where
from bot.store.tables.history import branches, past_runs, visited_runs

# The detector learns nothing more from a longer past.
BENCHMARK_RUNS = 100
TEST_RUNS = 50
POINTS, FAILURES, STATUSES = "points.parquet", "failures.parquet", "statuses.parquet"
ERRORS = "errors.parquet"
_LISTED_RUNS = 1000
_READERS = 8


@dataclass(frozen=True)
class PastRuns:
    db: Database
    blobs: Blobs
    repo_id: int

    def remember(
        self,
        suite: str,
        branch: str,
        run: PastRun,
        results: Results,
        failures: pl.DataFrame,
        imported_as: str = "",
    ) -> None:
        key = {"repo_id": self.repo_id, "suite": suite, "run": _name(run, imported_as)}
        old = self.db.one(past_runs, **key)
        folder = self.blobs.new_folder(self.repo_id, "history")
        points = history_points(results.measurements)
        statuses = results.tests.select("platform", *KEY, "status", "flaky", "seconds")
        frames = {POINTS: points, FAILURES: failures, STATUSES: statuses.sort(*KEY, "platform")}
        red = results.tests.filter(failing() | pl.col("flaky"))
        frames[ERRORS] = red.select("platform", *KEY, "message", "text", "job_url")
        for name, frame in frames.items():
            if frame.height:
                self.blobs.put_frame(f"{folder}/{name}", frame)
        self.db.put(
            past_runs,
            **key,
            branch=branch,
            sha=run.sha,
            url=run.url,
            created_at=run.created_at or datetime.fromtimestamp(0, UTC),
            measured=sorted(points["platform"].unique()),
            tested=sorted(statuses["platform"].unique()),
            has_failures=bool(failures.height),
            versions=dict(results.versions),
            folder=folder,
        )
        if old:
            self.blobs.delete(old.folder)

    def forget(self, run_id: int) -> None:
        """Retention deletes its files."""
        this = where(past_runs, repo_id=self.repo_id, run=str(run_id))
        self.db.execute(past_runs.delete().where(*this))

    def benchmarks(
        self,
        suite: str,
        branch: str,
        before: Mapping[str, datetime] | None = None,
        most: int = BENCHMARK_RUNS,
    ) -> History:
        """`before` gives each platform's baseline time. Without it, the latest runs are taken."""
        chosen = list(_latest(self.listed(suite, branch), "measured", before, most))[::-1]
        frames = self._frames([row for row, _ in chosen], POINTS)
        return history_of(
            [
                (past_run(row), _only(frame, platforms, row.measured))
                for (row, platforms), frame in zip(chosen, frames, strict=True)
                if frame is not None
            ]
        )

    def failures(
        self,
        suite: str,
        branch: str,
        before: Mapping[str, datetime] | None = None,
        names: Collection[str] | None = None,
    ) -> PastFailures:
        """How the tests that ever failed did in each run. `names` spares reading the others."""
        chosen = list(_latest(self.listed(suite, branch), "tested", before, TEST_RUNS))[::-1]
        red = [row for row, _ in chosen if row.has_failures]
        wanted = pl.lit(True) if names is None else is_named(names)
        errors = dict(
            zip((row.run for row in red), self._frames(red, FAILURES, wanted), strict=True)
        )
        ever_red = {name for f in errors.values() if f is not None for name in f["name"]}
        rows = [row for row, _ in chosen] if ever_red else []
        statuses = self._frames(rows, STATUSES, is_named(ever_red))
        turns: Counter[str] = Counter()
        parts = []
        for (row, platforms), found in zip_longest(chosen, statuses):
            turns.update(platforms)
            if found is not None:
                part = _only(found, platforms, row.tested)
                if (own := errors.get(row.run)) is not None:
                    part = part.join(own, IDENTITY, "left")
                turn = pl.col("platform").replace_strict(turns, default=None, return_dtype=pl.Int32)
                parts.append(part.with_columns(turn=turn, sha=pl.lit(row.sha), url=pl.lit(row.url)))
        return PastFailures(dict(turns), past_results(*parts))

    def results_since(
        self, suite: str, branch: str, since: datetime, names: Collection[str], fewest: int
    ) -> pl.DataFrame:
        """How these tests did in the latest runs. None are read unless there are `fewest` runs."""
        chosen = _latest(self.listed(suite, branch), "tested", None, TEST_RUNS)
        rows = [row for row, _ in chosen if row.created_at > since]
        rows = rows if len(rows) >= fewest else []
        frames = zip(
            rows, self._frames(rows, STATUSES, pl.col("name").is_in(list(names))), strict=True
        )
        columns = pl.Schema(
            {
                **{c: TESTS[c] for c in (*IDENTITY, "status", "flaky")},
                "created_at": pl.Datetime("us", "UTC"),
            }
        )
        found = [
            f.with_columns(created_at=pl.lit(row.created_at)).select(columns.names()).cast(columns)
            for row, f in frames
            if f is not None
        ]
        return pl.concat([columns.to_frame(), *found])

    def listed(self, suite: str, branch: str) -> Sequence[Row[Any]]:
        """Newest first."""
        query = past_runs.select().where(
            *where(past_runs, repo_id=self.repo_id, suite=suite, branch=branch)
        )
        newest = past_runs.c.created_at.desc(), past_runs.c.run.desc()
        return self.db.rows(query.order_by(*newest).limit(_LISTED_RUNS))

    def suites(self) -> list[tuple[str, str]]:
        """Each suite and branch that has a past."""
        query = past_runs.select().with_only_columns(past_runs.c.suite, past_runs.c.branch)
        rows = self.db.rows(query.where(past_runs.c.repo_id == self.repo_id).distinct())
        return sorted((row.suite, row.branch) for row in rows)

    def keep_branch(self, branch: str) -> None:
        self.db.add(branches, repo_id=self.repo_id, name=branch)

    def keeps(self, branch: str) -> bool:
        return self.db.one(branches, repo_id=self.repo_id, name=branch) is not None

    def visit(self, run_id: int, attempt: int, had_results: bool, now: datetime) -> None:
        self.db.put(
            visited_runs,
            repo_id=self.repo_id,
            run_id=run_id,
            attempt=attempt,
            had_results=had_results,
            visited_at=now,
        )

    def visited(self, run_ids: Iterable[int]) -> dict[tuple[int, int], bool]:
        """By run and attempt, whether it had results."""
        query = visited_runs.select().where(
            visited_runs.c.repo_id == self.repo_id, visited_runs.c.run_id.in_(list(run_ids))
        )
        return {(row.run_id, row.attempt): row.had_results for row in self.db.rows(query)}

    def _frames(
        self, rows: Sequence[Row[Any]], name: str, wanted: pl.Expr | None = None
    ) -> list[pl.DataFrame | None]:
        def read(row: Row[Any]) -> pl.DataFrame | None:
            try:
                frame = pl.scan_parquet(self.blobs.get(f"{row.folder}/{name}"))
                return (frame if wanted is None else frame.filter(wanted)).collect()
            except (FileNotFoundError, pl.exceptions.PolarsError):
                return None

        with ThreadPoolExecutor(_READERS) as pool:
            return list(pool.map(read, rows))


def past_run(row: Row[Any]) -> PastRun:
    return PastRun(row.sha, int(row.run) if row.run.isdecimal() else None, row.created_at, row.url)


def _name(run: PastRun, imported_as: str) -> str:
    return str(run.run_id) if run.run_id else f"import:{imported_as}:{run.sha}:{run.created_at}"


def _latest(
    rows: Sequence[Row[Any]], column: str, before: Mapping[str, datetime] | None, most: int
) -> Iterator[tuple[Row[Any], list[str]]]:
    """The runs to use, each with the platforms to take from it."""

    def in_time(row: Row[Any], platform: str) -> bool:
        if before is None:
            return True
        # Imported history names no platform.
        limit = before.get(platform, None if row.run.isdecimal() else min(before.values()))
        return limit is not None and row.created_at < limit

    taken: Counter[str] = Counter()
    for row in rows:
        platforms = [p for p in getattr(row, column) if taken[p] < most and in_time(row, p)]
        taken.update(platforms)
        if platforms:
            yield row, platforms


def _only(frame: pl.DataFrame, platforms: list[str], held: list[str]) -> pl.DataFrame:
    return frame if platforms == held else frame.filter(pl.col("platform").is_in(platforms))
