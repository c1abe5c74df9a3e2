"""Verdicts with up to three attempts, each project judged by a bar fitted without it.

    python -m benchmarks.verdict_tuning HISTORIES SCORER

The arguments are those of verdict_figures.py. The bar is THRICE, in noise/bars.py.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import product
from typing import Any

import numpy as np

from benchmarks.verdict_figures import load, stacked
from bot.compare.benchmarks.noise import Flags, Floats
from bot.compare.benchmarks.noise.arrays import Counts, present
from bot.compare.benchmarks.noise.attempts import decide
from bot.compare.benchmarks.noise.bars import THRICE, Bars, Rule, learn_bars
from bot.compare.benchmarks.noise.verdict import WINDOW, least_height
from bot.compare.benchmarks.threshold import MOST_ATTEMPTS

CANDIDATES = [Rule(*each) for each in product((0, 0.25, 0.5), (1, 1.5, 2, 2.5), (0.25, 0.5, 0.75))]
MAX_FALSE_ALARMS, MAX_STACKED_FALSE_ALARMS = 0.02, 0.04
MAX_ATTEMPTS = 1.35  # 1.3, to one decimal
COLUMNS = ("False alarms", "10% slower", "25% slower", "Whole suite 25%", "Attempts")


@dataclass(frozen=True)
class Pull:
    bars: Bars
    heads: Floats
    steady: Flags
    victims: Flags
    owners: Counts  # the project that each series came from


def pulls(scorer: Any, project: Any, owners: Counts) -> list[Pull]:
    # The scorer drops columns without saying which, so they are known by their values.
    owner_of = {
        project.costs[run : run + MOST_ATTEMPTS, column].tobytes(): owner
        for run in range(len(project.costs))
        for column, owner in enumerate(owners)
    }
    return [
        Pull(
            learn_bars(np.log(trial.history[-WINDOW:])),
            np.log(trial.heads),
            trial.steady,
            trial.victims,
            np.array([owner_of[column.tobytes()] for column in trial.heads.T]),
        )
        for trial in scorer.make_trials(project, MOST_ATTEMPTS)
    ]


@dataclass(frozen=True)
class Policy:
    rule: Rule = THRICE
    jobs: int = 1  # the suite is cut into so many, and only those in doubt run again
    suspects_only: bool = False  # a slowdown that one attempt called regressed is not run again

    def settle(self, pull: Pull, slowdown: Floats | float) -> tuple[Flags, int]:
        """What ends up regressed, and after how many attempts."""
        heads = pull.heads + np.log1p(slowdown)
        job = np.arange(heads.shape[1]) * self.jobs // heads.shape[1]
        for count in range(1, MOST_ATTEMPTS + 1):
            found = decide(pull.bars, heads[:count], least_height(None), self.rule)
            seen_once = found.regressed & (present(heads[:count]) == 1)
            in_doubt = found.suspect if self.suspects_only else found.suspect | seen_once
            if not in_doubt.any():
                break
            heads[count : count + 1, ~np.isin(job, job[in_doubt])] = np.nan
        return found.regressed, count


def rates(group: Sequence[Pull], policies: Sequence[Policy]) -> Floats:
    """COLUMNS, where each series gets the verdict of its own project's policy."""
    rows = []
    for pull in group:
        row = []
        for slowdown in (0, 0.1 * pull.victims, 0.25 * pull.victims, 0.25):
            settled = {p: p.settle(pull, slowdown) for p in {policies[o] for o in set(pull.owners)}}
            flags = np.zeros_like(pull.steady)
            for owner in set(pull.owners):
                flags |= settled[policies[owner]][0] & (pull.owners == owner)
            row.append((flags, max(count for _, count in settled.values())))
        (clean, attempts), (small, _), (large, _), (whole, _) = row
        caught = small[pull.victims].mean(), large[pull.victims].mean()
        rows.append([clean[pull.steady].any(), *caught, whole[pull.steady].any(), attempts])
    return np.asarray(np.mean(rows, axis=0))


def recorded_scores(group: Sequence[Pull], policy: Policy) -> list[float]:
    """False alarms, recall at 25% and attempts."""
    clean = [(pull, *policy.settle(pull, 0)) for pull in group]
    caught = [policy.settle(pull, 0.25 * pull.victims)[0][pull.victims].mean() for pull in group]
    alarms = [flags[pull.steady].any() for pull, flags, _ in clean]
    return [float(np.mean(each)) for each in (alarms, caught, [count for *_, count in clean])]


def stacked_counts(group: Sequence[Pull], policy: Policy, projects: int) -> Counts:
    """Pull requests × (false alarms, caught, slowed) × the projects whose series those were."""

    def by_project(pull: Pull) -> list[Counts]:
        alarms = policy.settle(pull, 0)[0] & pull.steady
        caught = policy.settle(pull, 0.25 * pull.victims)[0] & pull.victims
        chosen = (alarms, caught, pull.victims)
        return [np.bincount(pull.owners[flags], minlength=projects) for flags in chosen]

    return np.array([by_project(pull) for pull in group])


def fit(scores: Floats, counts: Counts, seen: Flags) -> Rule:
    """The best recall within the budgets, or else the least over them, on the projects `seen`."""
    false_alarms, recall, attempts = scores[:, seen].mean(axis=1).T
    alarms, caught, slowed = counts[..., seen].sum(axis=-1).T
    merit = recall + caught.sum(axis=0) / slowed.sum(axis=0)
    shares = false_alarms / MAX_FALSE_ALARMS, (alarms > 0).mean(axis=0) / MAX_STACKED_FALSE_ALARMS
    over = np.max([*shares, attempts / MAX_ATTEMPTS], axis=0)
    return CANDIDATES[int(np.argmax(np.where(over <= 1, merit, -over)))]


def print_row(label: str, row: Floats) -> None:
    shares = " | ".join(f"{100 * share:.1f}" for share in row[:-1])
    print(f"| {label} | {shares} | {row[-1]:.2f} |", flush=True)


def main() -> None:
    scorer, projects = load(__doc__)
    count = len(projects)
    groups = [pulls(scorer, p, np.full(p.costs.shape[1], i)) for i, p in enumerate(projects)]
    owners = np.repeat(np.arange(count), [stacked([p]).shape[1] for p in projects])
    stack = pulls(scorer, scorer.Project("stacked", stacked(projects)), owners)
    print(f"{sum(map(len, groups))} recorded pull requests, and {len(stack)} stacked")

    scores = np.array([[recorded_scores(g, Policy(rule)) for g in groups] for rule in CANDIDATES])
    counts = np.array([stacked_counts(stack, Policy(rule), count) for rule in CANDIDATES])
    print(f"Fitted on all: {fit(scores, counts, np.ones(count, dtype=bool))}\n")
    left_out = [Policy(fit(scores, counts, np.arange(count) != i)) for i in range(count)]

    print(f"| | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for project, group, policy in zip(projects, groups, left_out, strict=True):
        print_row(f"{project.name}, left out: {astuple(policy.rule)}", rates(group, left_out))
    for label, policies in {
        "left out": left_out,
        "as shipped": [Policy()] * count,
        "in four jobs": [Policy(jobs=4)] * count,
        "only suspects re-run": [Policy(suspects_only=True)] * count,
    }.items():
        print_row(f"Recorded, {label}", np.mean([rates(g, policies) for g in groups], axis=0))
        print_row(f"Stacked, {label}", rates(stack, policies))


if __name__ == "__main__":
    main()
