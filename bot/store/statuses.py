"""Single statuses out of past runs. Each is read once, and kept for the next derivation."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from bot.compare.breakages.facts import MOST_TESTS
from bot.model.benchmarks import Series
from bot.model.breakages import Part, RunFacts
from bot.model.tests import IDENTITY, RAN
from bot.store.blobs import DAMAGED
from bot.store.history import POINTS, STATUSES, PastRuns
from bot.store.tables import looked_up


@dataclass
class _Kept:
    # By a run's folder, which is new each time that the run is read, and then by part.
    statuses: dict[str, dict[str, str]] = field(default_factory=dict)
    dropped: dict[str, list[tuple[str, ...]]] = field(default_factory=dict)


class PastStatuses:
    def __init__(
        self, past: PastRuns, suite: str, branch: str, jobs: Callable[[int], dict[str, str]]
    ) -> None:
        """`jobs` gives the statuses of a run's jobs, by name."""
        self._past, self._jobs = past, jobs
        self._key = {"repo_id": past.repo_id, "suite": suite, "branch": branch}
        self._runs = {row.run: row for row in past.listed(suite, branch)}
        row = past.db.one(looked_up, **self._key)
        self._kept, self._new = _Kept(), _Kept()
        with suppress(*DAMAGED):
            self._kept = past.blobs.load(row.folder, _Kept) if row else _Kept()

    def of(self, facts: RunFacts, parts: Sequence[Part]) -> dict[Part, str]:
        place = self._folder(facts) or f"{facts.run.run_id}/{facts.attempt}"
        kept = self._new.statuses.setdefault(place, dict(self._kept.statuses.get(place, {})))
        names = {part: json.dumps([part.kind, *part.key]) for part in parts}
        if missing := [part for part, name in names.items() if name not in kept]:
            found = self._read(facts, missing)
            kept.update({names[part]: found.get(part, "") for part in missing})
        return {part: kept[name] for part, name in names.items() if kept[name]}

    def dropped(self, before: RunFacts, after: RunFacts, platform: str) -> list[tuple[str, ...]]:
        name = json.dumps([self._folder(before), self._folder(after), platform])
        if name in self._kept.dropped:
            self._new.dropped[name] = self._kept.dropped[name]
        if name not in self._new.dropped:
            ran = (pl.col("platform") == platform) & pl.col("status").is_in(RAN)
            old, new = (self._rows(facts, STATUSES, ran, IDENTITY) for facts in (before, after))
            gone = None if old is None or new is None else old.join(new, IDENTITY, "anti")
            self._new.dropped[name] = (
                [] if gone is None else gone.sort(IDENTITY)[:MOST_TESTS].rows()
            )
        return self._new.dropped[name]

    def keep(self, now: datetime) -> None:
        """Only what this derivation asked about, so that it does not grow."""
        if self._new not in (_Kept(), self._kept):
            folder = self._past.blobs.new_folder(self._past.repo_id, "statuses")
            self._past.blobs.save(folder, self._new)
            self._past.db.put(looked_up, **self._key, folder=folder, written_at=now)

    def _folder(self, facts: RunFacts) -> str:
        row = self._runs.get(str(facts.run.run_id))
        return row.folder if row else ""

    def _read(self, facts: RunFacts, parts: Sequence[Part]) -> dict[Part, str]:
        found: dict[Part, str] = {}
        if jobs := [part for part in parts if part.kind == "job"]:
            known = self._jobs(facts.run.run_id)
            found |= {job: known.get(job.key[1], known.get("", "unknown")) for job in jobs}
        if tests := [part for part in parts if part.kind in ("test", "parity")]:
            named = pl.col("name").is_in([test.key[-1] for test in tests])
            rows = self._rows(facts, STATUSES, named, [*IDENTITY, "status"])
            by_key = {} if rows is None else {row[:-1]: row[-1] for row in rows.iter_rows()}
            found |= {t: by_key.get(t.key, "unknown" if rows is None else "") for t in tests}
        if benchmarks := [part for part in parts if part.kind == "benchmark"]:
            named = pl.col("name").is_in([each.key[2] for each in benchmarks])
            rows = self._rows(facts, POINTS, named, Series._fields[:5])
            worked = set() if rows is None else set(rows.iter_rows())
            absent = "unknown" if rows is None else ""
            found |= {b: "passed" if b.key[:5] in worked else absent for b in benchmarks}
        return found

    def _rows(
        self, facts: RunFacts, file: str, wanted: pl.Expr, columns: Sequence[str]
    ) -> pl.DataFrame | None:
        path = f"{self._folder(facts)}/{file}"
        return self._past.blobs.scan(path, lambda rows: rows.filter(wanted).select(columns))
