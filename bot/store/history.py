"""What trusted runs measured, and which of their tests failed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

import polars as pl
from sqlalchemy import Row

from bot.model.history import History, LostRun, PastRun, history_of, history_points
from bot.model.past import PastFailures, TestedRun, past_failures
from bot.model.results import Results
from bot.model.tests import IDENTITY, KEY, TESTS, ever_failed
from bot.model.volatile import is_named
from bot.store.blobs import Blobs
from bot.store.database import Database, where
from bot.store.tables import branches, past_runs, visited_runs
from bot.store.windows import latest, newest_of_each_workflow

# The detector learns nothing more from a longer past.
BENCHMARK_RUNS = 100
TEST_RUNS = 50
POINTS, FAILURES, STATUSES = "points.parquet", "failures.parquet", "statuses.parquet"
ERRORS = "errors.parquet"
_READERS = 8


@dataclass(frozen=True)
class PastRuns:
    db: Database
    blobs: Blobs
    repo_id: int
    # The rows whose files a read has found to be gone.
    lost: list[Row[Any]] = field(default_factory=list)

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
        folder = self.blobs.new_folder(self.repo_id, "history")
        points = history_points(results.measurements)
        statuses = results.tests.select("platform", *KEY, "status", "flaky", "seconds")
        frames = {POINTS: points, FAILURES: failures, STATUSES: statuses.sort(*KEY, "platform")}
        red = results.tests.filter(ever_failed())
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
            workflow_id=run.workflow_id,
            created_at=run.created_at or datetime.fromtimestamp(0, UTC),
            measured=sorted(points["platform"].unique()),
            tested=sorted(statuses["platform"].unique()),
            has_failures=bool(failures.height),
            versions=dict(results.versions),
            platform_versions={name: dict(own) for name, own in results.platform_versions.items()},
            folder=folder,
        )

    def forget(self, run_id: int) -> None:
        """Retention deletes its files."""
        self.db.remove(past_runs, repo_id=self.repo_id, run=str(run_id))

    def of_run(self, run_id: int) -> Sequence[Row[Any]]:
        return self.db.find(past_runs, repo_id=self.repo_id, run=str(run_id))

    def benchmarks(
        self,
        suite: str,
        branch: str,
        before: Mapping[str, datetime] | None = None,
        most: int = BENCHMARK_RUNS,
        workflows: Collection[int] | None = None,
    ) -> History:
        """`before` gives each platform's baseline time. Without it, the latest runs are taken."""
        chosen = list(latest(self.listed(suite, branch), "measured", before, most, workflows))[::-1]
        frames = self._frames([row for row, _ in chosen], POINTS)
        history = history_of(
            [
                (past_run(row), _only(frame, platforms, row.measured))
                for (row, platforms), frame in zip(chosen, frames, strict=True)
                if frame is not None
            ]
        )
        pairs = zip(chosen, frames, strict=True)
        lost = (LostRun(row.sha, tuple(platforms)) for (row, platforms), f in pairs if f is None)
        return replace(history, lost=tuple(lost))

    def failures(
        self,
        suite: str,
        branch: str,
        before: Mapping[str, datetime] | None = None,
        names: Collection[str] | None = None,
        workflows: Collection[int] | None = None,
    ) -> PastFailures:
        """How the tests that ever failed did in each run. `names` spares reading the others."""
        listed = self.listed(suite, branch)
        chosen = list(latest(listed, "tested", before, TEST_RUNS, workflows))[::-1]
        red = [row for row, _ in chosen if row.has_failures]
        wanted = pl.lit(True) if names is None else is_named(names)
        errors = dict(
            zip((row.run for row in red), self._frames(red, FAILURES, wanted), strict=True)
        )
        ever_red = {name for f in errors.values() if f is not None for name in f["name"]}
        rows = [row for row, _ in chosen] if ever_red else []
        statuses = self._frames(rows, STATUSES, is_named(ever_red))
        tested = []
        for (row, platforms), found in zip_longest(chosen, statuses):
            if found is not None:
                found = _only(found, platforms, row.tested)
                found = found.with_columns(sha=pl.lit(row.sha), url=pl.lit(row.url))
            tested.append(TestedRun(row.workflow_id, platforms, found, errors.get(row.run)))
        gone = {row.folder for row in self.lost}
        lost = tuple(
            LostRun(row.sha, tuple(platforms), _hides(errors.get(row.run)) and row.has_failures)
            for row, platforms in chosen
            if row.folder in gone
        )
        return past_failures(tested, lost)

    def results_since(
        self, suite: str, branch: str, since: datetime, names: Collection[str], fewest: int
    ) -> pl.DataFrame:
        """How these tests did in the latest runs. None are read unless there are `fewest` runs."""
        chosen = latest(self.listed(suite, branch), "tested", None, TEST_RUNS)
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
        # A lost run may be the one in which they failed.
        return pl.concat([columns.to_frame(), *(found if len(found) == len(rows) else ())])

    def listed(self, suite: str, branch: str) -> Sequence[Row[Any]]:
        """Newest first."""
        ours = where(past_runs, repo_id=self.repo_id, suite=suite, branch=branch)
        return self.db.rows(newest_of_each_workflow(*ours))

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
            path = f"{row.folder}/{name}"
            frame = self.blobs.scan(path, lambda t: t if wanted is None else t.filter(wanted))
            if frame is None:
                self.lost.append(row)
            return frame

        with ThreadPoolExecutor(_READERS) as pool:
            return list(pool.map(read, rows))


def past_run(row: Row[Any]) -> PastRun:
    run_id = int(row.run) if row.run.isdecimal() else None
    return PastRun(row.sha, run_id, row.created_at, row.url, row.workflow_id)


def _name(run: PastRun, imported_as: str) -> str:
    return str(run.run_id) if run.run_id else f"import:{imported_as}:{run.sha}:{run.created_at}"


def _hides(failures: pl.DataFrame | None) -> bool:
    return failures is None or not failures.is_empty()


def _only(frame: pl.DataFrame, platforms: list[str], held: list[str]) -> pl.DataFrame:
    return frame if platforms == held else frame.filter(pl.col("platform").is_in(platforms))
