"""Replay recorded histories run by run, and count the breakages that open and that last.

    python -m benchmarks.verdict_breakages HISTORIES SCORER

The arguments are those of verdict_figures.py.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.verdict_figures import load
from bot.compare.benchmarks.noise import Floats
from bot.compare.benchmarks.noise.rises import Rise, rises

LASTING = 10


@dataclass
class Opened:
    """A confirmed rise, as it was first seen. Runs are the project's."""

    kind: str
    last_good: int
    first_bad: int
    lasted: bool = True  # no return within ten runs that a second run confirmed
    unbroken: bool = True  # nor one that the next run took back


def replay(costs: Floats) -> list[Opened]:
    """One series. Rises that began in its last ten runs are too young to score."""
    runs = np.flatnonzero(~np.isnan(costs))
    logs = np.log(costs[runs])
    opened: dict[tuple[bool, int], Opened] = {}
    for count in range(2, len(logs) + 1):
        now = {(r.creep, r.first_bad): r for r in rises(logs[:count]) if r.confirmed is not None}
        assert opened.keys() <= now.keys(), "a later run took back a confirmed rise"
        for key, rise in now.items():
            if rise.first_bad + LASTING > len(logs):
                continue
            if key not in opened:
                ends = int(runs[rise.last_good]), int(runs[rise.first_bad])
                opened[key] = Opened(_kind(rise), *ends)
            if rise.returned is not None and rise.returned < rise.first_bad + LASTING:
                opened[key].unbroken = False
                opened[key].lasted &= rise.returned == count - 1
    return list(opened.values())


def _kind(rise: Rise) -> str:
    return "creep" if rise.creep else "jump" if rise.confirmed == rise.first_bad + 1 else "step"


def breakages(opened: list[Opened]) -> list[list[Opened]]:
    """Those whose ranges all have a commit in common are one."""
    groups: list[list[Opened]] = []
    for each in sorted(opened, key=lambda each: each.first_bad):
        if groups and each.last_good < groups[-1][0].first_bad:
            groups[-1].append(each)
        else:
            groups.append([each])
    return groups


def print_row(label: str, runs: int, groups: list[list[Opened]]) -> None:
    lasted = sum(any(each.lasted for each in group) for group in groups)
    unbroken = sum(any(each.unbroken for each in group) for group in groups)
    shares = " | ".join(f"{n} ({n / max(len(groups), 1):.0%})" for n in (lasted, unbroken))
    print(f"| {label} | {len(groups)} | {100 * len(groups) / runs:.1f} | {shares} |", flush=True)


def main() -> None:
    _, projects = load(__doc__)
    print("| | Breakages | Per 100 runs | Lasted ten runs | Never closed |\n|---|--:|--:|--:|--:|")
    steps, creep = [], []
    for project in projects:
        opened = [each for series in project.costs.T for each in replay(series)]
        own = breakages([each for each in opened if each.kind != "creep"])
        print_row(f"{project.name}, steps", len(project.costs), own)
        steps += own
        creep += breakages([each for each in opened if each.kind == "creep"])
    runs = sum(len(project.costs) for project in projects)
    jumps = [group for group in steps if any(each.kind == "jump" for each in group)]
    print_row("Steps", runs, steps)
    print_row("Of those, confirmed by the second run", runs, jumps)
    print_row("Creep", runs, creep)
    print_row("All", runs, steps + creep)


if __name__ == "__main__":
    main()
