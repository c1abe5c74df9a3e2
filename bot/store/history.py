"""The trusted runs of each branch, and what pull requests have shown to be flaky."""

from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import Row, Text, cast, func, select

from bot.compare.history import MESSAGES, STATUSES, History, to_remember
from bot.model.breakages import RunFacts
from bot.model.history import FAILURES, UNDATED, PastRun
from bot.model.manifest import Manifest
from bot.model.results import Results
from bot.model.volatile import is_named
from bot.store.blobs import DAMAGED, Blobs
from bot.store.database import Database, where
from bot.store.tables import branches, pull_flakes, runs

_LISTED_RUNS = 1000
_READERS = 8
# The columns that `PastRun` has under the same names.
_OF_THE_RUN = ("sha", "created_at", "url", "workflow", "standalone", "live")
_OF_ITS_RESULTS = ("tested", "measured", "has_failures", "versions", "folder")
# More than this on one commit is a sick runner, and says nothing of the tests.
_MOST_FLAKES = 200
_LATEST_COMMITS = 500


@dataclass(frozen=True)
class PastRuns:
    db: Database
    blobs: Blobs
    repo_id: int
    # The runs whose results, and those whose facts, a read has found to be gone.
    lost: list[PastRun] = field(default_factory=list)
    _lost_facts: set[str] = field(default_factory=set)

    def of(self, suite: str, branch: str, most: int = _LISTED_RUNS) -> History:
        """Gives a branch's history, which reaches back `most` runs in each line."""
        c = runs.c
        newest = c.created_at.desc(), c.run.desc()
        alike = (c.workflow, c.standalone, cast(c.tested, Text), cast(c.measured, Text))
        place = func.row_number().over(partition_by=alike, order_by=newest)
        ours = where(runs, repo_id=self.repo_id, suite=suite, branch=branch)
        ranked = select(runs, place.label("place")).where(*ours).subquery()
        query = select(ranked).where(ranked.c.place <= most)
        rows = self.db.rows(query.order_by(ranked.c.created_at, ranked.c.run))
        return History(_with_workflows([past_run(row) for row in rows]), self._read)

    def suites(self) -> list[tuple[str, str]]:
        """Gives each suite and branch that has a past."""
        query = select(runs.c.suite, runs.c.branch).filter_by(repo_id=self.repo_id).distinct()
        return sorted((row.suite, row.branch) for row in self.db.rows(query) if row.suite)

    def of_run(self, run_id: int) -> dict[tuple[str, str], PastRun]:
        """Gives what is stored of a run, by suite and branch."""
        rows = self.db.find(runs, repo_id=self.repo_id, run=str(run_id))
        return {(row.suite, row.branch): past_run(row) for row in rows}

    def remember(
        self,
        suite: str,
        branch: str,
        run: PastRun,
        results: Results,
        facts: RunFacts | None = None,
        imported_as: str = "",
    ) -> None:
        """Stores a run. Where it has no results or no facts, those that were stored stay."""
        dated = None if run.created_at == UNDATED else run.created_at
        name = str(run.run_id or f"import:{imported_as}:{run.sha}:{dated}")
        key = {"repo_id": self.repo_id, "suite": suite, "run": name}
        values = {column: getattr(run, column) for column in _OF_THE_RUN}
        if not run.live:
            del values["live"]
        if results.has_results:
            run, tables = to_remember(run, results)
            run = replace(run, folder=self.blobs.new_folder(self.repo_id, "history"))
            self.blobs.save(run.folder, results.manifest)
            for table, rows in tables.items():
                if rows.height:
                    self.blobs.put_frame(table_path(run, table), rows)
            values |= {column: getattr(run, column) for column in _OF_ITS_RESULTS}
        if facts:
            values["facts_folder"] = self._saved(facts)
        self.db.put(runs, **key, branch=branch, **values)

    def forget(self, run_id: int) -> None:
        """Removes a run from every suite's history. Retention deletes its files."""
        self.db.remove(runs, repo_id=self.repo_id, run=str(run_id))

    def visit(self, run: PastRun, attempt: int, now: datetime) -> None:
        """Notes that all of an attempt has been read, even if no suite had any use for it."""
        key, done = {"repo_id": self.repo_id, "run": str(run.run_id)}, {"attempt": attempt}
        if not self.db.change(runs, {**done, "visited_at": now}, **key):
            values = {column: getattr(run, column) for column in _OF_THE_RUN}
            self.db.put(runs, **key, suite="", branch="", **values, **done, visited_at=now)

    def visited(self, run_ids: Iterable[int]) -> dict[tuple[int, int], bool]:
        """Tells, by run and attempt, whether it had results."""
        c = runs.c
        query = select(c.run, c.attempt, c.folder).filter_by(repo_id=self.repo_id)
        rows = self.db.rows(query.where(c.run.in_(list(map(str, run_ids))), c.attempt > 0))
        fruitful = {row.run for row in rows if row.folder}
        return {(int(row.run), row.attempt): row.run in fruitful for row in rows}

    def manifest(self, run: PastRun) -> Manifest | None:
        """Gives what a run held and lacked. None if that is lost, or was not yet kept."""
        try:
            return self.blobs.load(run.folder, Manifest) if run.folder else None
        except DAMAGED:
            return None

    def facts(self, chosen: Sequence[PastRun]) -> list[RunFacts]:
        with ThreadPoolExecutor(_READERS) as pool:
            return list(pool.map(self._facts, chosen))

    def add_to_facts(self, suite: str, facts: RunFacts) -> None:
        """Stores what was learned of a run, unless it has been read again meanwhile."""
        run = facts.run
        # A backup may yet bring lost facts back.
        if run.facts_folder not in self._lost_facts:
            key = {"repo_id": self.repo_id, "suite": suite, "run": str(run.run_id)}
            values = {"facts_folder": self._saved(facts)}
            self.db.change(runs, values, **key, facts_folder=run.facts_folder)

    def keep_branch(self, branch: str) -> None:
        self.db.add(branches, repo_id=self.repo_id, name=branch)

    def keeps(self, branch: str) -> bool:
        return self.db.one(branches, repo_id=self.repo_id, name=branch) is not None

    def remember_flakes(
        self, suite: str, pull_request: int, sha: str, failures: pl.DataFrame, now: datetime
    ) -> None:
        if 0 < failures.height <= _MOST_FLAKES:
            key = {"suite": suite, "pull_request": pull_request, "sha": sha}
            self.db.put(
                pull_flakes, repo_id=self.repo_id, **key, failures=failures.rows(), seen_at=now
            )

    def pull_flakes(
        self, suite: str, names: Collection[str] | None = None, but_in: int | None = None
    ) -> pl.DataFrame:
        """Gives the tests that failed and passed on one commit of a pull request."""
        query = pull_flakes.select().filter_by(repo_id=self.repo_id, suite=suite)
        rows = self.db.rows(query.order_by(pull_flakes.c.seen_at.desc()).limit(_LATEST_COMMITS))
        found = [
            (*test, r.pull_request) for r in rows if r.pull_request != but_in for test in r.failures
        ]
        table = pl.DataFrame(found, {**FAILURES, "pull_request": pl.Int64}, orient="row")
        table = table.with_columns(flaky=True)
        return table if names is None else table.filter(is_named(names))

    def _read(
        self, chosen: Sequence[PastRun], table: str, wanted: pl.Expr
    ) -> list[pl.DataFrame | None]:
        def take(rows: pl.LazyFrame) -> pl.LazyFrame:
            # Earlier releases kept no paths.
            if table == STATUSES and "path" not in rows.collect_schema():
                rows = rows.with_columns(path=pl.lit(None, pl.String))
            return rows.filter(wanted)

        def read(run: PastRun) -> pl.DataFrame | None:
            found = self.blobs.scan(table_path(run, table), take)
            # The first release kept no messages.
            if found is None and table != MESSAGES:
                self.lost.append(run)
            return found

        with ThreadPoolExecutor(_READERS) as pool:
            return list(pool.map(read, chosen))

    def _saved(self, facts: RunFacts) -> str:
        if facts == RunFacts(facts.run):
            return ""
        folder = self.blobs.new_folder(self.repo_id, "facts")
        self.blobs.save(folder, facts)
        return folder

    def _facts(self, run: PastRun) -> RunFacts:
        """Without its facts a run shows only what passed in it, which can only widen a range."""
        try:
            if run.facts_folder:
                return replace(self.blobs.load(run.facts_folder, RunFacts), run=run)
        except DAMAGED:
            self._lost_facts.add(run.facts_folder)
        return RunFacts(run, tuple(sorted({*run.tested, *run.measured})))


def past_run(row: Row[Any]) -> PastRun:
    values = {name: getattr(row, name) for name in (*_OF_THE_RUN, *_OF_ITS_RESULTS, "facts_folder")}
    return PastRun(run_id=int(row.run) if row.run.isdecimal() else 0, **values)


def table_path(run: PastRun, table: str) -> str:
    return f"{run.folder}/{table}.parquet"


def _with_workflows(listed: list[PastRun]) -> list[PastRun]:
    """The first release kept no workflow. Its runs join the next line that has their platforms."""
    lines: dict[object, PastRun] = {}
    for number, run in reversed(list(enumerate(listed))):
        held = [(*run.tested, None, *run.measured), *run.tested, *run.measured]
        if run.workflow:
            lines |= dict.fromkeys(held, run)
        elif run.run_id and (later := next(filter(None, map(lines.get, held)), None)):
            listed[number] = replace(run, workflow=later.workflow, standalone=later.standalone)
    return listed
