"""What the repository's own pull requests have shown to be flaky."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from bot.model.past import FAILURES
from bot.model.volatile import is_named
from bot.store.database import Database
from bot.store.tables import pull_flakes

# More than this on one commit is a sick runner, and says nothing of the tests.
_MOST_TESTS = 200
_LATEST_COMMITS = 500


@dataclass(frozen=True)
class PullFlakes:
    db: Database
    repo_id: int

    def remember(
        self, suite: str, pull_request: int, sha: str, failures: pl.DataFrame, now: datetime
    ) -> None:
        if 0 < failures.height <= _MOST_TESTS:
            key = {"suite": suite, "pull_request": pull_request, "sha": sha}
            self.db.put(
                pull_flakes, repo_id=self.repo_id, **key, failures=failures.rows(), seen_at=now
            )

    def seen(
        self, suite: str, names: Collection[str] | None = None, but_in: int | None = None
    ) -> pl.DataFrame:
        """As rows of `PAST_RESULTS`."""
        query = pull_flakes.select().filter_by(repo_id=self.repo_id, suite=suite)
        rows = self.db.rows(query.order_by(pull_flakes.c.seen_at.desc()).limit(_LATEST_COMMITS))
        found = [
            (*test, r.pull_request) for r in rows if r.pull_request != but_in for test in r.failures
        ]
        table = pl.DataFrame(found, {**FAILURES, "pull_request": pl.Int64}, orient="row")
        table = table.with_columns(flaky=True)
        return table if names is None else table.filter(is_named(names))
