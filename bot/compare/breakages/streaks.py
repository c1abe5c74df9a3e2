"""The runs in a row in which a test, a benchmark or a job of one workflow failed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from itertools import accumulate

import polars as pl

from bot.compare.tests.flakes import Row, chance_failures, known_flake
from bot.model.breakages import Breakage, Ending, Fault, Part, RunFacts
from bot.model.past import PAST_RESULTS, PastFailures, past_results
from bot.model.tests import RAN
from bot.triage.errors import error_of

_GONE = ("absent", "skipped", "xfailed")
# A known flake is broken once it has failed in this many runs in a row.
_FLAKE_STREAK = 5


@dataclass(frozen=True)
class Statuses:
    """A run may have a million, so they are asked for only where a streak begins or ends."""

    # Leaves out the parts that the run does not have.
    of: Callable[[RunFacts, Sequence[Part]], Mapping[Part, str]]
    # The tests that ran on a platform in the first run, and not in the second.
    dropped: Callable[[RunFacts, RunFacts, str], Sequence[tuple[str, ...]]]


@dataclass
class _Streak:
    part: Part
    error: str
    # Indexes of runs. It looks for its last good one no further back than `floor`.
    bad: list[int]
    floor: int
    confirmed: int | None = None
    good: int | None = None
    ending: Ending | None = None
    mended: int | None = None
    # Its last good run lacks it.
    is_new: bool = False
    # What it was called when it began, if it has been moved or renamed since.
    began_as: Part | None = None

    @property
    def origin(self) -> Part:
        return self.began_as or self.part


@dataclass
class Streaks:
    """`add` takes the runs in order."""

    statuses: Statuses
    runs: list[RunFacts] = field(default_factory=list)
    open: dict[Part, _Streak] = field(default_factory=dict)
    _all: list[_Streak] = field(default_factory=list)
    _may_have_moved: set[tuple[Part, int]] = field(default_factory=set)
    _floors: dict[Part, int] = field(default_factory=dict)
    _retried: list[tuple[Fault, int]] = field(default_factory=list)

    def add(self, facts: RunFacts, faults: Sequence[Fault], gone: Iterable[Part] = ()) -> None:
        """`gone` is parts that no longer count, whatever their own status."""
        at = len(self.runs)
        self.runs.append(facts)
        failed = set()
        self._follow_moves(facts, [fault for fault in faults if not fault.flaky])
        for fault in faults:
            if fault.flaky:
                self._retried.append((fault, at))
            else:
                failed.add(fault.part)
                self._failed(fault, at)
        for part in gone:
            self._end(part, Ending("removed", facts.run))
        others = [part for part in self.open if part not in failed]
        for part, status in statuses_in(facts, others, self.statuses).items():
            alike = self._is_alike(self.open[part], facts)
            if _is_good(part, status):
                self.open[part].mended = at
                self._end(part, Ending("mended", facts.run))
            elif part.kind != "parity" and alike and status in _GONE:
                self._end(part, Ending("removed", facts.run))

    def breakages(self, elsewhere: Mapping[tuple[str, ...], Sequence[Row]]) -> list[Breakage]:
        """One for each streak. `elsewhere` is the chance failures that pull requests have shown."""
        self._find_last_good()
        own = self._chance_failures() if self._all else {}
        found = (
            self._breakage(each, [*own.get(each.part, ()), *elsewhere.get(each.part.key, ())])
            for each in self._all
        )
        return [breakage for breakage in found if breakage]

    def _follow_moves(self, facts: RunFacts, faults: Sequence[Fault]) -> None:
        """Whoever renames what is already broken did not break it."""
        new = [fault for fault in faults if fault.part not in self.open]
        red = {fault.part for fault in faults}
        quiet = [part for part in self.open if part not in red and part.kind != "parity"]
        vanished = defaultdict(list)
        for part, status in statuses_in(facts, quiet if new else [], self.statuses).items():
            if status in ("absent", "unknown"):
                vanished[part.kind, part.key[0], words_of(self.open[part].error)].append(
                    (part, status)
                )
        for fault in new:
            if not (alike := vanished[fault.part.kind, fault.part.key[0], words_of(fault.error)]):
                continue
            old, status = alike.pop(0)
            if status == "absent":
                streak = self.open[fault.part] = self.open.pop(old)
                streak.began_as, streak.part = streak.origin, fault.part
            else:
                self._may_have_moved.add((fault.part, len(self.runs) - 1))

    def _failed(self, fault: Fault, at: int) -> None:
        streak = self.open.get(fault.part)
        if streak is None:
            streak = _Streak(fault.part, fault.error, [at], self._floors.get(fault.part, 0))
            self.open[fault.part] = streak
            self._all.append(streak)
        elif streak.confirmed is None and words_of(streak.error) != words_of(fault.error):
            # The one before may have been chance, so this error began anywhere since the last pass.
            streak.error, streak.bad = fault.error, [at]
        else:
            streak.bad.append(at)
        if streak.confirmed is None and (len(streak.bad) > 1 or fault.repeated):
            streak.confirmed = at

    def _end(self, part: Part, ending: Ending) -> None:
        self.open.pop(part).ending = ending
        self._floors[part] = len(self.runs) - 1

    def _is_alike(self, streak: _Streak, facts: RunFacts) -> bool:
        """A workflow may run more by night than for a push."""
        return any(self.runs[at].run.standalone == facts.run.standalone for at in streak.bad)

    def _find_last_good(self) -> None:
        beginning = defaultdict(list)
        for streak in self._all:
            beginning[streak.bad[0]].append(streak)
        seeking: list[_Streak] = []
        for at, facts in reversed(list(enumerate(self.runs))):
            seeking = [s for s in seeking if s.good is None and s.floor <= at]
            found = statuses_in(facts, [streak.origin for streak in seeking], self.statuses)
            for streak in seeking:
                status = found.get(streak.origin, "unknown")
                added = status == "absent" and streak.part.kind != "parity"
                added = added and (streak.origin, streak.bad[0]) not in self._may_have_moved
                if _is_good(streak.part, status) or (added and self._is_alike(streak, facts)):
                    streak.good, streak.is_new = at, added
            seeking += beginning[at]

    def _chance_failures(self) -> dict[Part, list[Row]]:
        """By the verdict's own rule. Only the results around the end of a streak bear on it."""
        seen = [(fault.part, at, "passed", True, fault.error) for fault, at in self._retried]
        for each in self._all:
            if each.mended is not None:
                seen.append((each.part, each.bad[-1], "failed", False, each.error))
                passes = (each.mended, None if each.is_new else each.good)
                seen += [(each.part, at, "passed", False, "") for at in passes if at is not None]

        @cache
        def turns(is_job: bool, place: str) -> list[int]:
            return list(accumulate(_speaks_for(facts, is_job, place) for facts in self.runs))

        names = {part: str(number) for number, (part, *_) in enumerate(seen)}
        rows = [
            (names[part], self.runs[at].run.sha, turns(part.kind == "job", part.key[0])[at], *rest)
            for part, at, *rest in seen
        ]
        columns = {c: PAST_RESULTS[c] for c in ("name", "sha", "turn", "status", "flaky", "error")}
        table = past_results(pl.DataFrame(rows, columns, orient="row"))
        found = chance_failures(PastFailures(rows=table)).rows_by_key("name", named=True)
        return {part: found[name] for part, name in names.items() if name in found}

    def _breakage(self, streak: _Streak, chance: Sequence[Row]) -> Breakage | None:
        flaky = bool(chance and known_flake(streak.error, None, chance))
        if flaky and len(streak.bad) < _FLAKE_STREAK:
            return None
        confirmed = streak.bad[_FLAKE_STREAK - 1] if flaky else streak.confirmed
        first, last = (self.runs[streak.bad[end]].run for end in (0, -1))
        return replace(
            Breakage((streak.part,), streak.error, None, first, last, flaky=flaky),
            last_good=None if streak.good is None else self.runs[streak.good].run,
            confirmed_by=None if confirmed is None else self.runs[confirmed].run,
            ending=streak.ending,
        )


def statuses_in(facts: RunFacts, parts: Sequence[Part], statuses: Statuses) -> dict[Part, str]:
    """Of those that the run speaks for. One is `absent` only where nothing may hide it."""
    asked = [part for part in parts if _speaks_for(facts, part.kind == "job", part.key[0])]
    found = statuses.of(facts, asked) if asked else {}
    return {
        part: found.get(part, "absent" if part.key[:2] in facts.whole else "unknown")
        for part in asked
    }


def _speaks_for(facts: RunFacts, is_job: bool, place: str) -> bool:
    return place == facts.run.workflow if is_job else place in facts.platforms


@lru_cache(4096)
def words_of(error: str) -> str:
    return error_of(error).words


def _is_good(part: Part, status: str) -> bool:
    return status in RAN if part.kind == "parity" else status == "passed"
