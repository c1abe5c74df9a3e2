"""How long comparing benchmarks takes, as multiples of the command's start-up.

    python benchmarks/compare_speed.py [--rows 2000] [--runs 100] [--repeats 7]

Start-up is `paritybot compare` on two files of one row. Each time is the fastest of the repeats,
which are interleaved so that a busy machine affects all alike.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from bot.compare.benchmarks import compare_benchmarks
from bot.config.schema import SuiteConfig
from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File
from bot.model.benchmarks import Measurement
from bot.model.history import PastRun, history_of, history_points


def write_run(path: Path, rows: int, seed: int) -> Path:
    """In github-action-benchmark's custom format, with 1% to 5% of noise."""
    rng = random.Random(seed)
    results = [
        {
            "name": f"kernels/matmul_{row // 20}/{64 << row % 20}",
            "unit": "us",
            "value": (10 + row) * rng.lognormvariate(0, 0.01 * (1 + row % 5)),
        }
        for row in range(rows)
    ]
    path.mkdir()
    (path / "results.json").write_text(json.dumps(results))
    return path


def read_run(path: Path) -> list[Measurement]:
    file = File("results.json", (path / "results.json").read_bytes())
    return list(read_contents([file], ReadOptions()).measurements)


def command(*arguments: Path | str) -> Callable[[], None]:
    line = [sys.executable, "-m", "handlers", "compare", *map(str, arguments)]
    # Without bytecode, start-up is slower and every ratio looks better than it is.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}

    def run() -> None:
        done = subprocess.run(line, capture_output=True, text=True, env=environment)
        if done.returncode not in (0, 1) or "Benchmarks" not in done.stdout:
            sys.exit(f"paritybot compare exited {done.returncode}:\n{done.stdout}{done.stderr}")

    return run


def from_parquet(past: list[Path], base: Path, head: Path) -> Callable[[], None]:
    """As the App judges: each past run is a stored frame."""
    for path in past:
        history_points(read_run(path)).write_parquet(path.with_suffix(".parquet"))
    base_rows, head_rows = read_run(base), read_run(head)

    def run() -> None:
        frames = [pl.read_parquet(path.with_suffix(".parquet")) for path in past]
        history = history_of([(PastRun("", None, None), frame) for frame in frames])
        result = compare_benchmarks(head_rows, base_rows, SuiteConfig(), history=history)
        if any(change.noise is None for change in result.changes):
            sys.exit("some series were not judged by their history")

    return run


def fastest(jobs: dict[str, Callable[[], None]], repeats: int) -> dict[str, float]:
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tiny = [write_run(folder / f"tiny{i}", 1, i) for i in range(2)]
        *past, base, head = (
            write_run(folder / f"run{i}", options.rows, i) for i in range(options.runs + 2)
        )
        history = [f"--history={path}" for path in past]
        jobs = {
            "start-up": command(*tiny),
            "compare": command(base, head),
            "stored": from_parquet(past, base, head),
            "files": command(base, head, *history),
        }
        seconds = fastest(jobs, options.repeats)

    start_up = seconds["start-up"]
    judging = f"judge with {options.runs} runs"
    print(f"start-up: {start_up:.2f} s")
    for label, taken in (
        (f"compare {options.rows:,} rows, start-up included", seconds["compare"]),
        (f"{judging} from Parquet, in process", seconds["stored"]),
        (f"{judging} from --history files, on top of start-up", seconds["files"] - start_up),
    ):
        print(f"{label}: {taken:.2f} s, {taken / start_up:.2f}× start-up (target 2×)")


if __name__ == "__main__":
    main()
