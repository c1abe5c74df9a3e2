"""The runs in a row in which a test, a benchmark or a job of one workflow failed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from bot.compare.breakages.statuses import Statuses, repeats, words_of
from bot.compare.flakes import Row, chance_failures, known_flake
from bot.model.breakages import Breakage, Ending, Failure, RunFacts
from bot.model.history import PAST_RESULTS, Item, past_rows
from bot.model.tests import RAN

NOT_RUN = ("absent", "skipped")
_NO_RESULT = ("absent", "unknown")
_DISAGREES = "no longer runs, and passes on the reference"
# A known flake is broken once it has failed in this many runs in a row.
_FLAKE_STREAK = 5


@dataclass
class _Streak:
    item: Item
    # What it was called when it began. It may have been moved or renamed since.
    origin: Item
    # Those of its failures until it was confirmed. The last is the streak's.
    errors: list[str]
    # Indexes of runs. It looks for its last good one no further back than `floor`.
    bad: list[int]
    floor: int
    confirmed: int | None = None
    good: int | None = None
    ending: Ending | None = None


@dataclass
class Streaks:
    """`add` takes the runs in order."""

    statuses: Statuses
    reference: str | None
    _runs: list[RunFacts] = field(default_factory=list)
    _open: dict[Item, _Streak] = field(default_factory=dict)
    _all: list[_Streak] = field(default_factory=list)
    _may_have_moved: set[tuple[Item, int]] = field(default_factory=set)
    _floors: dict[Item, int] = field(default_factory=dict)
    # By item and run, each status that was looked at, with whether it was flaky and its error.
    _results: dict[Item, dict[int, tuple[str, bool, str]]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    def add(self, facts: RunFacts, same_commit: Sequence[RunFacts]) -> None:
        at = len(self._runs)
        self._runs.append(facts)
        disagreeing, gone = self._disagreements(same_commit)
        failures = [*facts.faults, *disagreeing]
        red = {failure.part: failure for failure in failures if not failure.flaky}
        self._follow_moves(red)
        for failure in red.values():
            self._failed(failure, at)
        for item in gone:
            self._end(item, Ending("removed", facts.run))
        for item, status in self._look_up(at, [i for i in self._open if i not in red]).items():
            is_gone = item.kind != "parity" and status in (*NOT_RUN, "xfailed")
            if _is_good(item, status):
                self._end(item, Ending("mended", facts.run))
            elif is_gone and self._covers(facts, self._open[item]):
                self._end(item, Ending("removed", facts.run))
        for each in failures:
            status = "passed" if each.flaky else "failed"
            self._results[each.part][at] = status, each.flaky, each.error

    def breakages(self, elsewhere: Mapping[tuple[str, ...], Sequence[Row]]) -> list[Breakage]:
        """Gives one for each streak. `elsewhere` is the chance failures of pull requests."""
        self._find_last_good()
        own = self._chance_failures() if self._all else {}
        found = (
            self._breakage(each, [*own.get(each.item, ()), *elsewhere.get(each.item.key, ())])
            for each in self._all
        )
        return [breakage for breakage in found if breakage]

    def _look_up(self, at: int, items: Sequence[Item]) -> dict[Item, str]:
        found = self.statuses.of(self._runs[at], items)
        for item, status in found.items():
            # A failure that the run's facts lack was the host's.
            shown = (
                "passed" if _is_good(item, status) else status if status in NOT_RUN else "unknown"
            )
            self._results[item].setdefault(at, (shown, False, ""))
        return found

    def _disagreements(self, same_commit: Sequence[RunFacts]) -> tuple[list[Failure], list[Item]]:
        """Gives the tests that do not run and pass on the reference, and those that left it too."""
        if not self.reference:
            return [], []
        facts = self._runs[-1]
        standing = [item for item in self._open if item.kind == "parity"]
        line = [each.run for each in self._runs if each.run.line == facts.run.line]
        dropped = [
            item
            for platform in facts.run.tested
            if platform != self.reference
            # A gap or a missing reference may have hidden the drop in the run before.
            for run in [run for run in line if platform in run.tested][-2:]
            for item in self.statuses.dropped(run, platform)
        ]
        own = self.statuses.of(facts, list(dict.fromkeys([*standing, *dropped])))
        lacking = [item for item, status in own.items() if status in NOT_RUN]
        there = on_reference(lacking, same_commit, self.reference, self.statuses)
        return (
            [Failure(item, _DISAGREES) for item in lacking if there.get(item) == "passed"],
            [i for i in standing if there.get(i) in NOT_RUN and self._covers(facts, self._open[i])],
        )

    def _follow_moves(self, red: Mapping[Item, Failure]) -> None:
        """Whoever renames what is already broken did not break it."""
        facts, vanished = self._runs[-1], defaultdict(list)
        new = [failure for item, failure in red.items() if item not in self._open]
        quiet = [item for item in self._open if item not in red and item.kind != "parity"]
        for item, status in self.statuses.of(facts, quiet if new else []).items():
            if status in _NO_RESULT:
                streak = self._open[item]
                is_gone = status == "absent" and self._covers(facts, streak)
                vanished[item.kind, item.platform, words_of(streak.errors[-1])].append(
                    (item, is_gone)
                )
        for failure in new:
            item = failure.part
            if not (alike := vanished[item.kind, item.platform, words_of(failure.error)]):
                continue
            old, is_gone = alike.pop(0)
            if is_gone:
                self._open[item] = self._open.pop(old)
                self._open[item].item = item
            else:
                self._may_have_moved.add((item, len(self._runs) - 1))

    def _failed(self, failure: Failure, at: int) -> None:
        item, error = failure.part, failure.error
        streak = self._open.get(item)
        if streak is None:
            streak = self._open[item] = _Streak(
                item, item, [error], [at], self._floors.get(item, 0)
            )
            self._all.append(streak)
        elif streak.confirmed is not None or repeats(failure, *streak.errors):
            streak.bad.append(at)
        else:
            # The one before may have been chance, so this error began anywhere since the last pass.
            alike = [each for each in streak.errors if words_of(each) == words_of(error)]
            streak.errors, streak.bad = [*alike, error], [at]
        if streak.confirmed is None and (len(streak.bad) > 1 or failure.repeated):
            streak.confirmed = at

    def _end(self, item: Item, ending: Ending) -> None:
        self._open.pop(item).ending = ending
        self._floors[item] = len(self._runs) - 1

    def _covers(self, facts: RunFacts, streak: _Streak) -> bool:
        """Tells whether a run should have had the item, so that its absence means something."""
        return any(self._runs[at].run.line == facts.run.line for at in streak.bad)

    def _find_last_good(self) -> None:
        beginning = defaultdict(list)
        for streak in self._all:
            beginning[streak.bad[0]].append(streak)
        seeking: list[_Streak] = []
        for at, facts in reversed(list(enumerate(self._runs))):
            seeking = [s for s in seeking if s.good is None and s.floor <= at]
            found = self._look_up(at, [streak.origin for streak in seeking])
            for streak in seeking:
                status = found.get(streak.origin, "unknown")
                added = status == "absent" and streak.item.kind != "parity"
                added = added and (streak.origin, streak.bad[0]) not in self._may_have_moved
                if _is_good(streak.item, status) or (added and self._covers(facts, streak)):
                    streak.good = at
            seeking += beginning[at]

    def _chance_failures(self) -> dict[Item, list[Row]]:
        """Only the results next to a failure bear on it, and those have all been looked at."""
        items, rows = list(self._results), []
        for number, item in enumerate(items):
            results = [
                (self._runs[at].run, *own) for at, own in sorted(self._results[item].items())
            ]
            lines = [*{run.line for run, status, *_ in results if status not in _NO_RESULT}]
            for run, status, *rest in results:
                if run.line in lines:
                    status = "missed" if status == "absent" else status
                    rows.append((str(number), lines.index(run.line), run.sha, status, *rest))
        columns = {c: PAST_RESULTS[c] for c in ("name", "line", "sha", "status", "flaky", "error")}
        found = chance_failures(past_rows(pl.DataFrame(rows, columns, orient="row")))
        return {items[int(name)]: failures for (*_, name), failures in found.items()}

    def _breakage(self, streak: _Streak, chance: Sequence[Row]) -> Breakage | None:
        flaky = bool(known_flake(streak.errors[-1], chance))
        if flaky and len(streak.bad) < _FLAKE_STREAK:
            return None
        confirmed = streak.bad[_FLAKE_STREAK - 1] if flaky else streak.confirmed
        return Breakage(
            (streak.item,),
            streak.errors[-1],
            last_good=None if streak.good is None else self._runs[streak.good].run,
            first_bad=self._runs[streak.bad[0]].run,
            last_bad=self._runs[streak.bad[-1]].run,
            confirmed_by=None if confirmed is None else self._runs[confirmed].run,
            ending=streak.ending,
            flaky=flaky,
        )


def on_reference(
    items: Sequence[Item], runs: Sequence[RunFacts], reference: str, statuses: Statuses
) -> dict[Item, str]:
    """Gives each test's status on the reference, where one of a commit's runs knows it."""
    found: dict[Item, str] = {}
    for facts in runs:
        known = statuses.of(facts, sorted({item.on(reference) for item in items}))
        found |= {i: s for i, s in known.items() if s != "unknown" and found.get(i) != "passed"}
    return {item: found[item.on(reference)] for item in items if item.on(reference) in found}


def _is_good(item: Item, status: str) -> bool:
    return status in RAN if item.kind == "parity" else status == "passed"
