"""How often `paritybot bench` is right, and after how many pairs.

    python -m benchmarks.paired_verdicts [--trials N] [--seed N] [TIMINGS.csv ...]

It replays timings through the product's test and stopping rule, with no processes or files. A CSV
file has a column for each benchmark, and a row for each run of unchanged code, in the order in
which they ran. A trial starts at a random row, and slows one benchmark on the head.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bot.compare.benchmarks.paired import DEFAULT_THRESHOLD
from bot.compare.benchmarks.sequential import FALSE_CLEAR, alarm_chance, look_at, outcomes
from bot.compare.benchmarks.signed_ranks import Costs, Floats

PAIRS = 60
RUNS = 2 * (PAIRS + 1)
SLOWDOWNS = (0.05, 0.10, 0.25)
RECORDED = Path(__file__).with_name("busy_machine.csv")

Machine = Callable[[np.random.Generator], Floats]


class Trial(NamedTuple):
    blamed: set[int]
    pairs: int
    costs: Costs


def trial(timings: Floats, slowdown: float, chance: np.random.Generator) -> Trial:
    """Plays one call, in which the first benchmark is slowed. The first two runs warm up."""
    first, second = np.log(timings[2:RUNS:2].T), np.log(timings[3:RUNS:2].T)
    swapped = chance.random(PAIRS) < 0.5
    base, head = np.where(swapped, first, second), np.where(swapped, second, first)
    head[0] += np.log1p(slowdown)
    limit, directed = np.full(len(base), np.log1p(DEFAULT_THRESHOLD)), np.full(len(base), True)
    for pairs in range(1, PAIRS + 1):
        costs = Costs(base[:, :pairs], head[:, :pairs], limit)
        if share := look_at(pairs):
            found = outcomes(costs, directed, alarm_chance([costs]), share)
            if not {"suspect", "unsettled"} & set(found):
                break
    found = outcomes(costs, directed, alarm_chance([costs]))
    return Trial({n for n, outcome in enumerate(found) if outcome == "regressed"}, pairs, costs)


def replayed(rows: Floats, copies: int, chance: np.random.Generator) -> Floats:
    """Gives a stretch of the recording, or several side by side as a larger suite."""
    starts = chance.integers(len(rows) - RUNS, size=copies)
    return chance.permutation(np.hstack([rows[at : at + RUNS] for at in starts]), axis=1)


def simulated(count: int, noise: float, spikes: float, chance: np.random.Generator) -> Floats:
    shape = RUNS, count
    spiked = (chance.random(shape) < spikes) * chance.exponential(0.4, shape)
    return np.exp(chance.normal(0, noise, shape) + spiked)


def machines(files: list[Path]) -> Iterator[tuple[str, Machine, int]]:
    """Gives each machine, and by how much to divide its trials."""
    for file in files or [RECORDED]:
        rows = np.loadtxt(file, delimiter=",", skiprows=1, ndmin=2)
        width = rows.shape[1]
        yield f"{file.stem}, {width}", partial(replayed, rows, 1), 1
        copies = -(-1000 // width)
        yield f"{file.stem}, {copies * width:,}", partial(replayed, rows, copies), 5
    if not files:
        yield "3% noise with spikes, 8", partial(simulated, 8, 0.03, 0.2), 1
        yield "0.9% noise, 8", partial(simulated, 8, 0.009, 0), 1
        yield "0.5% noise, 1,000", partial(simulated, 1000, 0.005, 0), 5
        yield "0.9% noise, 1,000", partial(simulated, 1000, 0.009, 0), 5


def score(machine: Machine, trials: int, chance: np.random.Generator) -> list[str]:
    def play(slowdown: float, times: int) -> list[Trial]:
        return [trial(machine(chance), slowdown, chance) for _ in range(times)]

    unchanged = play(0, 5 * trials)
    slowed = [play(slowdown, trials) for slowdown in SLOWDOWNS]
    held = []
    for each in slowed[0]:
        victim = Costs(each.costs.base[:1], each.costs.head[:1], each.costs.limit[:1])
        low, high = victim.interval(FALSE_CLEAR)
        held.append(low[0] <= np.log1p(SLOWDOWNS[0]) <= high[0])
    return [
        f"{sum(bool(each.blamed) for each in unchanged)} of {len(unchanged):,}",
        *(f"{np.mean([0 in each.blamed for each in own]):.1%}" for own in slowed),
        f"{np.mean([each.pairs for each in unchanged]):.1f}",
        f"{np.mean([each.pairs for each in slowed[1]]):.1f}",
        f"{np.mean(held):.0%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    caught = [f"{slowdown:.0%} caught" for slowdown in SLOWDOWNS]
    pairs = ["Pairs, unchanged", "Pairs, 10% slower"]
    print("Machine, benchmarks", "False alarms", *caught, *pairs, "Interval right", sep=" | ")
    for name, machine, divisor in machines(args.files):
        chance = np.random.default_rng(args.seed)
        print(name, *score(machine, args.trials // divisor, chance), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
