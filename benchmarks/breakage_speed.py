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
from bot.compare.breakages.statuses import Statuses
from bot.config.schema import SuiteConfig
from bot.model.breakages import Failure, RunFacts
from bot.model.history import Item, PastRun
from bot.model.results import Results
from bot.model.tests import STATUS
from bot.store.repositories import RepoStore, Store

START = datetime(2026, 1, 1, tzinfo=UTC)


def remember(store: RepoStore, tests: pl.DataFrame, number: int) -> None:
    red = [f"test_{n}" for n in (*range(20 * (number > 3)), *range(100 * number, 100 * number + 5))]
    status = pl.when(pl.col("name").is_in(red)).then(pl.lit("failed")).otherwise(pl.lit("passed"))
    results = Results(tests.with_columns(status=status.cast(STATUS)))
    run = PastRun(f"{number:040x}", number, START + timedelta(hours=number), workflow="ci.yml")
    failures = tuple(Failure(Item("test", ("rocm", "", "", "T", n)), "KeyError: x") for n in red)
    facts = RunFacts(run, ("rocm",), (("rocm", ""),), failures)
    store.history.remember("unit", "main", run, results, facts)


def timed(store: RepoStore, label: str) -> None:
    began = time.process_time()
    history = store.history.of("unit", "main")
    statuses = Statuses(store.history.facts(history.runs), history.read, lambda _: {})
    found = derive(statuses, SuiteConfig())
    for learned in statuses.learned.values():
        store.history.add_to_facts("unit", learned)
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
