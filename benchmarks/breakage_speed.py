"""How long deriving breakages takes on a large suite, at first and after one more run.

    python -m benchmarks.breakage_speed [TESTS] [RUNS]

Each run has 20 standing failures and 5 that fail only in it, so every run ends a streak.
"""

import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta

import polars as pl

from bot.compare.breakages.derive import derive
from bot.compare.breakages.streaks import Statuses
from bot.config.schema import SuiteConfig
from bot.model.breakages import BranchRun, Fault, Part, RunFacts
from bot.model.history import PastRun
from bot.model.past import FAILURES
from bot.model.results import Results
from bot.model.tests import STATUS
from bot.store.repositories import RepoStore, Store
from bot.store.statuses import PastStatuses

START = datetime(2026, 1, 1, tzinfo=UTC)


def remember(store: RepoStore, tests: pl.DataFrame, number: int) -> None:
    red = [f"test_{n}" for n in (*range(20 * (number > 3)), *range(100 * number, 100 * number + 5))]
    status = pl.when(pl.col("name").is_in(red)).then(pl.lit("failed")).otherwise(pl.lit("passed"))
    results = Results(tests.with_columns(status=status.cast(STATUS)))
    run = BranchRun(f"{number:040x}", number, START + timedelta(hours=number), workflow="ci.yml")
    past = PastRun(run.sha, number, run.created_at)
    store.history.remember("unit", "main", past, results, FAILURES.to_frame())
    faults = tuple(Fault(Part("test", ("rocm", "", "", "T", name)), "KeyError: x") for name in red)
    store.breakages.remember("unit", "main", RunFacts(run, 1, ("rocm",), (("rocm", ""),), faults))


def timed(store: RepoStore, label: str) -> None:
    began = time.process_time()
    past = PastStatuses(store.history, "unit", "main", lambda _: {})
    facts = store.breakages.facts("unit", "main", START)
    found = derive(facts, [], Statuses(past.of, past.dropped), SuiteConfig())
    past.keep(START)
    standing = sum(not each.ending for each in found)
    print(f"{label}: {time.process_time() - began:.2f} CPU seconds, {standing} open")


def main(count: int = 400_000, runs: int = 150) -> None:
    same = {
        "platform": "rocm",
        "group": "",
        "file": "",
        "class": "T",
        "flaky": False,
        "seconds": 0.0,
    }
    same |= dict.fromkeys(["message", "text", "job_url"], "")
    tests = pl.DataFrame({"name": [f"test_{n}" for n in range(count)]})
    tests = tests.with_columns(pl.lit(value).alias(name) for name, value in same.items())
    with tempfile.TemporaryDirectory() as folder:
        store = Store(f"sqlite:///{folder}/db", f"file://{folder}/results")
        store.db.migrate()
        for number in range(1, runs):
            remember(store.of(1), tests, number)
        timed(store.of(1), "first")
        remember(store.of(1), tests, runs)
        timed(store.of(1), "after one more run")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
