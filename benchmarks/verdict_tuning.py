"""Verdicts with up to three attempts, each project judged by bars fitted without it.

    python -m benchmarks.verdict_tuning HISTORIES SCORER

The arguments are those of verdict_figures.py. It fits Confirmation, in noise/bars.py, and
takes a quarter of an hour.
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from benchmarks.verdict_figures import load, narrowed, stacked
from bot.compare.benchmarks.noise import Flags, Floats
from bot.compare.benchmarks.noise.arrays import Counts, present
from bot.compare.benchmarks.noise.bars import Bars, Confirmation, learn_bars
from bot.compare.benchmarks.noise.verdict import WINDOW, decide, least_height
from bot.compare.benchmarks.outcomes import MOST_ATTEMPTS

GRID = (1, 2, 3), (1.5, 2, 2.5), (0.25, 0.375, 0.5, 0.625, 0.75), (10, 20, 30)
CANDIDATES = [Confirmation(*each) for each in product(*GRID)]
# One stacking has 58 pull requests, too few to tell 2% from 7%. These share histories and episodes.
SHIFTS = (0, 20, 40, 60, 80)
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


def pulls(trials: Iterable[Any], project: Any, owners: Counts) -> list[Pull]:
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
        for trial in trials
    ]


@dataclass(frozen=True)
class Policy:
    rule: Confirmation = field(default_factory=Confirmation)
    jobs: int = 1  # the suite is cut into so many, and only those in doubt run again
    suspects_only: bool = False  # a slowdown that one attempt called regressed is not run again

    def settle(self, pull: Pull, slowdown: Floats | float) -> tuple[Flags, int]:
        """What ends up regressed, and after how many attempts."""
        bars, heads = replace(pull.bars, confirmation=self.rule), pull.heads + np.log1p(slowdown)
        job = np.arange(heads.shape[1]) * self.jobs // heads.shape[1]
        for count in range(1, MOST_ATTEMPTS + 1):
            found = decide(bars, heads[:count], least_height(None))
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


def fit(scores: Floats, counts: Counts, seen: Flags, share: float) -> Confirmation:
    """The best recall within the budgets, or else the least over them, on the projects `seen`.

    Their series are a `share` of the stacked suite, and get that share of its budget.
    """
    false_alarms, recall, attempts = scores[:, seen].mean(axis=1).T
    alarms, caught, slowed = counts[..., seen].sum(axis=-1).T
    merit = recall + caught.sum(axis=0) / slowed.sum(axis=0)
    stacked_over = (alarms > 0).mean(axis=0) / (share * MAX_STACKED_FALSE_ALARMS)
    over = np.max([false_alarms / MAX_FALSE_ALARMS, stacked_over, attempts / MAX_ATTEMPTS], axis=0)
    return CANDIDATES[int(np.argmax(np.where(over <= 1, merit, -over)))]


def print_row(label: str, row: Floats) -> None:
    shares = " | ".join(f"{100 * share:.1f}" for share in row[:-1])
    print(f"| {label} | {shares} | {row[-1]:.2f} |", flush=True)


def main() -> None:
    scorer, projects = load(__doc__)
    count = len(projects)
    groups, small = [], []
    for i, project in enumerate(projects):
        trials = list(scorer.make_trials(project, MOST_ATTEMPTS))
        own = np.full(project.costs.shape[1], i)
        groups.append(pulls(trials, project, own))
        small.append(pulls(map(narrowed(3), trials), project, own))
    owners = np.repeat(np.arange(count), [stacked([p]).shape[1] for p in projects])
    stacks = []
    for shift in SHIFTS:
        suite = scorer.Project(f"stacked+{shift}" if shift else "stacked", stacked(projects, shift))
        stacks.append(pulls(scorer.make_trials(suite, MOST_ATTEMPTS), suite, owners))
    pooled = [pull for stack in stacks for pull in stack]
    print(f"{sum(map(len, groups))} recorded pull requests, and {len(pooled)} stacked", flush=True)

    scores = np.array([[recorded_scores(g, Policy(rule)) for g in groups] for rule in CANDIDATES])
    counts = np.array([stacked_counts(pooled, Policy(rule), count) for rule in CANDIDATES])
    print(f"Fitted on all: {fit(scores, counts, np.ones(count, dtype=bool), 1)}\n")
    others = ~np.eye(count, dtype=bool)
    left_out = [Policy(fit(scores, counts, seen, seen[owners].mean())) for seen in others]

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
        print_row(f"Three series, {label}", np.mean([rates(g, policies) for g in small], axis=0))
        by_shift = [rates(stack, policies) for stack in stacks]
        print_row(f"Stacked, {label}", by_shift[0])
        print_row(f"{len(SHIFTS)} stackings, {label}", np.mean(by_shift, axis=0))


if __name__ == "__main__":
    main()
