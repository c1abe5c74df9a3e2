"""Fit the rules in bot/compare/noise/bars.py, and see how the fit holds on a project left out.

    python -m benchmarks.verdict_tuning HISTORIES SCORER

The arguments are those of verdict_figures.py.
"""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from benchmarks.verdict_figures import load, print_row
from bot.compare.benchmarks.noise import Floats
from bot.compare.benchmarks.noise.bars import REGRESSED, Rule, learn_bars
from bot.compare.benchmarks.noise.verdict import WINDOW, least_height

COLUMNS = ("FA/PR", "recall 10%", "recall 25%", "suite/PR", "family/bench")


def grid(shares: Iterable[float], noises: Iterable[float], surprises: Iterable[float]) -> Floats:
    return np.array(list(product(shares, noises, surprises)))


def rates(trials: Iterable[Any], candidates: Floats) -> Floats:
    """COLUMNS × candidates. A rule whose fields are columns gives one row of bars for each."""
    rule, least = Rule(*candidates.T[:, :, None]), least_height(None)
    outcomes: list[list[Any]] = [[] for _ in COLUMNS]
    for trial in trials:
        bars = learn_bars(np.log(trial.history[-WINDOW:]))
        flags = []
        for slowdown in (0, 0.1 * trial.victims, 0.25 * trial.victims, 0.25, 0.25 * trial.family):
            over = []
            for attempt in np.log(trial.heads * (1 + slowdown))[:, None]:
                bar = bars.heights(attempt, rule, least)
                if len(trial.heads) > 1:
                    bar = np.minimum(bar, bars.heights(attempt, REGRESSED, least))
                over.append(attempt - bars.series.level > bar)
            flags.append(np.all(over, axis=0).T)
        outcomes[0].append(flags[0][trial.steady].any(axis=0))
        outcomes[1].extend(flags[1][trial.victims])
        outcomes[2].extend(flags[2][trial.victims])
        outcomes[3].append(flags[3][trial.steady].any(axis=0))
        outcomes[4].extend(flags[4][trial.family & trial.steady])
    return np.array([np.mean(column, axis=0) for column in outcomes])


def best(by_project: Floats, max_false_alarms: float, weight_of_10: float) -> int:
    false_alarms, recall_10, recall_25, *_ = by_project.mean(axis=0)
    merit = recall_25 + weight_of_10 * recall_10
    return int(np.argmax(np.where(false_alarms <= max_false_alarms, merit, -false_alarms)))


def main() -> None:
    scorer, projects = load(__doc__)
    fits = (
        ("REGRESSED", 1, 0.05, 1.0, grid([1], np.arange(0, 2, 0.25), np.arange(2, 6, 0.25))),
        ("SUSPECT", 2, 0.025, 0.0, grid([0.5], np.arange(0.5, 2, 0.1), np.arange(1, 2, 0.1))),
    )
    for name, attempts, budget, weight, candidates in fits:
        table = np.array([rates(scorer.make_trials(p, attempts), candidates) for p in projects])
        print(f"\n| {name} | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
        chosen = best(table, budget, weight)
        print_row(f"fitted on all: {candidates[chosen].round(2)}", table[..., chosen].mean(axis=0))
        held_out = []
        for index, project in enumerate(projects):
            chosen = best(np.delete(table, index, axis=0), budget, weight)
            held_out.append(table[index, :, chosen])
            print_row(f"{project.name}, left out: {candidates[chosen].round(2)}", held_out[-1])
        print_row("mean of those left out", np.mean(held_out, axis=0))


if __name__ == "__main__":
    main()
