"""The figures of docs/reference/measurements.md that the scorer does not print.

    python -m benchmarks.verdict_figures HISTORIES SCORER

HISTORIES is the folder of *.csv.gz histories, SCORER the folder that holds score_verdicts.py.
"""

import argparse
import importlib
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bot.compare.benchmarks.noise import Floats, backtest, judge
from bot.compare.benchmarks.noise.arrays import highest, present

STACKED_RUNS = 100
COLUMNS = ("FA/PR", "any suspect/PR", "25% regressed", "or suspect", "100% regressed", "suite")


def load(description: str | None) -> tuple[Any, list[Any]]:
    """The scorer module and its projects, from the folders on the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("histories", type=Path)
    parser.add_argument("scorer", type=Path)
    args = parser.parse_args()
    if not (args.scorer / "score_verdicts.py").is_file():
        parser.error(f"no score_verdicts.py in {args.scorer}")
    sys.path.append(str(args.scorer))
    scorer = importlib.import_module("score_verdicts")
    warnings.filterwarnings("ignore", "All-NaN")  # from the scorer, on columns with gaps
    projects = scorer.load_projects(args.histories)
    if not projects:
        parser.error(f"no *.csv.gz in {args.histories}")
    return scorer, projects


def print_row(label: str, shares: Iterable[float]) -> None:
    print(f"| {label} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |", flush=True)


def rates(trials: Iterable[Any]) -> Floats:
    """One share for each of COLUMNS."""
    outcomes = []
    for trial in trials:
        untouched = judge(trial.history, trial.heads)
        slowed = judge(trial.history, trial.heads * (1 + 0.25 * trial.victims))
        doubled = judge(trial.history, trial.heads * (1 + trial.victims))
        outcomes.append(
            [
                untouched.regressed[trial.steady].any(),
                untouched.suspect.any(),
                slowed.regressed[trial.victims].mean(),
                (slowed.regressed | slowed.suspect)[trial.victims].mean(),
                doubled.regressed[trial.victims].mean(),
                judge(trial.history, trial.heads * 1.25).regressed[trial.steady].any(),
            ]
        )
    return np.asarray(np.mean(outcomes, axis=0))


def shortened(runs: int) -> Callable[[Any], Any]:
    return lambda trial: replace(trial, history=trial.history[-runs:])


def narrowed(series: int) -> Callable[[Any], Any]:
    """Keep one slowed series and a random few of the others."""
    rng = np.random.default_rng(series)

    def narrow(trial: Any) -> Any:
        victim = rng.choice(np.flatnonzero(trial.victims))
        others = rng.permutation(np.delete(np.arange(len(trial.steady)), victim))
        kept = np.append(others[: series - 1], victim)
        return replace(
            trial,
            history=trial.history[:, kept],
            heads=trial.heads[:, kept],
            steady=trial.steady[kept],
            victims=kept == victim,
        )

    return narrow


def stacked(projects: list[Any], shift: int = 0) -> Floats:
    """A large suite with real noise: every stretch of every history, side by side.

    With a `shift`, each stretch starts so many runs later, as far as its history goes.
    """
    stretches = [
        project.costs[: end + shift][-STACKED_RUNS:]
        for project in projects
        for end in range(STACKED_RUNS, len(project.costs) + 1, STACKED_RUNS)
    ]
    return np.hstack([np.empty((STACKED_RUNS, 0)), *stretches])


def lasting_slowdowns(costs: Floats) -> Iterable[tuple[bool, bool]]:
    """(Regressed, regressed or suspect) for each run that began a lasting slowdown.

    That is, a series cost 10% more in it and the ten runs after than in any of the ten before.
    """
    for run in range(30, len(costs) - 10):
        before, after = costs[:run], costs[run : run + 11]
        slowed = (
            (-highest(-after) >= 1.1 * highest(before[-10:]))
            & ~np.isnan(costs[run])
            & (present(before[-100:]) >= 30)
            & (present(before[-10:]) >= 5)
            & (present(after[1:]) >= 5)
        )
        if slowed.any():
            found = judge(before, after[:1])
            yield found.regressed[slowed].any(), (found.regressed | found.suspect)[slowed].any()


def print_cost() -> None:
    rng = np.random.default_rng(0)
    for series in (2_000, 20_000):
        costs = np.exp(0.02 * rng.standard_normal((101, series)))
        start = time.process_time()
        judge(costs[:-1], costs[-1:])
        judged = time.process_time()
        backtest(costs[:-1])
        replayed = time.process_time()
        tracemalloc.start()
        judge(costs[:-1], costs[-1:])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{series} series × 100 runs: judge {judged - start:.2f} s and {peak / 1e6:.0f} MB, "
            f"backtest {replayed - judged:.1f} s"
        )


def main() -> None:
    scorer, projects = load(__doc__)
    trials = [list(scorer.make_trials(project)) for project in projects]
    cases = {
        "as recorded": lambda trial: trial,
        **{f"last {runs} runs": shortened(runs) for runs in (20, 12, 8, 5)},
        **{f"{series} series": narrowed(series) for series in (8, 3, 1)},
    }
    print(f"| history | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for label, change in cases.items():
        print_row(label, np.mean([rates(map(change, group)) for group in trials], axis=0))
    large = scorer.Project("stacked", stacked(projects))
    print_row(f"{large.costs.shape[1]} series", rates(scorer.make_trials(large)))

    caught = [run for project in projects for run in lasting_slowdowns(project.costs)]
    regressed, seen = (sum(run[column] for run in caught) for column in (0, 1))
    print(f"\n{len(caught)} lasting slowdowns: {regressed} regressed, {seen} regressed or suspect")
    print_cost()


if __name__ == "__main__":
    main()
