"""Benchmarks' steps and creep, as breakages."""

from collections.abc import Iterator, Sequence

import polars as pl

from bot.compare.benchmarks.bisecting import side_of
from bot.compare.benchmarks.noise.steps import SIDE
from bot.compare.benchmarks.slowdowns import slowdowns
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Slowdown
from bot.model.breakages import Breakage, Ending, Part, RunFacts
from bot.model.history import History
from bot.model.units import convert


def slowdown_breakages(
    history: History, runs: Sequence[RunFacts], suite: SuiteConfig
) -> Iterator[Breakage]:
    """`runs` gives the order. Imported history teaches the noise, and opens nothing."""
    places = {facts.run.run_id: place for place, facts in enumerate(runs)}
    order = sorted(
        range(len(history.runs)), key=lambda i: places.get(history.runs[i].run_id or 0, -1)
    )
    moved = pl.col("run").replace({old: new for new, old in enumerate(order)})
    points = history.points.with_columns(moved).sort("run", maintain_order=True)
    history = History(tuple(history.runs[i] for i in order), points)
    ours = {
        index: runs[places[run.run_id]]
        for index, run in enumerate(history.runs)
        if run.run_id in places
    }
    for slowdown in slowdowns(history, threshold=suite.threshold, better=suite.better):
        if slowdown.first_bad in ours and (found := _breakage(slowdown, ours)):
            yield found


def _breakage(slowdown: Slowdown, runs: dict[int, RunFacts]) -> Breakage | None:
    first = runs[slowdown.first_bad]
    confirmed = runs[slowdown.confirmed_at] if slowdown.confirmed_at is not None else None
    confirmed = first if _repeats(slowdown, first) else confirmed
    ending, last = None, slowdown.last_measured
    if slowdown.returned_at is not None:
        ending, last = Ending("mended", runs[slowdown.returned_at].run), slowdown.returned_at - 1
    elif not confirmed and last - slowdown.first_bad >= SIDE:
        return None
    else:
        later = (f for i, f in runs.items() if i > last and f.run.workflow == first.run.workflow)
        without = (
            Ending("removed", facts.run)
            for facts in later
            if slowdown.series[:2] in facts.whole and facts.run.standalone == first.run.standalone
            if not any(fault.part.key[:5] == slowdown.series[:5] for fault in facts.faults)
        )
        ending = next(without, None)
    good = runs.get(slowdown.last_good)
    return Breakage(
        (Part("creep" if slowdown.kind == "creep" else "slowdown", tuple(slowdown.series)),),
        "",
        good.run if good else None,
        first.run,
        runs[last].run,
        confirmed.run if confirmed else None,
        ending,
        slowdown=slowdown,
    )


def _repeats(slowdown: Slowdown, facts: RunFacts) -> bool:
    """Whether an earlier attempt of that run was as slow."""
    values = [
        convert(value, unit, slowdown.unit) or 0
        for series, value, unit in facts.earlier_values
        if series == slowdown.series
    ]
    side = side_of(values, good=slowdown.before, bad=slowdown.after, noise=slowdown.noise)
    return slowdown.kind == "step" and side == "bad"
