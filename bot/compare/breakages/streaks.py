"""The runs in a row in which a test, a benchmark or a job of one workflow failed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from bot.compare.tests.errors import error_of
from bot.compare.tests.flakes import Row, known_flake
from bot.model.breakages import Breakage, Ending, Fault, Part, RunFacts
from bot.model.tests import RAN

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
    _chance: dict[Part, list[Row]] = field(default_factory=lambda: defaultdict(list))

    def add(self, facts: RunFacts, faults: Sequence[Fault], gone: Iterable[Part] = ()) -> None:
        """`gone` is parts that no longer count, whatever their own status."""
        at = len(self.runs)
        self.runs.append(facts)
        failed = set()
        self._follow_moves(facts, [fault for fault in faults if not fault.flaky])
        for fault in faults:
            if fault.flaky:
                self._chance[fault.part].append(_chance(fault.error, retried=True))
            else:
                failed.add(fault.part)
                self._failed(fault, at)
        for part in gone:
            self._end(part, Ending("removed", facts.run))
        others = [part for part in self.open if part not in failed]
        for part, status in statuses_in(facts, others, self.statuses).items():
            alike = self._is_alike(self.open[part], facts)
            if _is_good(part, status):
                self._end(part, Ending("mended", facts.run))
            elif part.kind != "parity" and alike and status in _GONE:
                self._end(part, Ending("removed", facts.run))

    def breakages(self, elsewhere: Mapping[tuple[str, ...], Sequence[Row]]) -> list[Breakage]:
        """One for each streak. `elsewhere` is the chance failures that pull requests have shown."""
        self._find_last_good()
        for streak in self._all:
            if streak.ending and streak.ending.how == "mended" and streak.confirmed is None:
                retried = streak.ending.run.sha == self.runs[streak.bad[-1]].run.sha
                if retried or streak.good is not None:
                    self._chance[streak.part].append(_chance(streak.error, retried))
        found = (self._breakage(streak, elsewhere.get(streak.part.key, ())) for streak in self._all)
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
                    streak.good = at
            seeking += beginning[at]

    def _breakage(self, streak: _Streak, elsewhere: Sequence[Row]) -> Breakage | None:
        chance = [*self._chance.get(streak.part, ()), *elsewhere]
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

    def is_asked(part: Part) -> bool:
        if part.kind == "job":
            return part.key[0] == facts.run.workflow
        return part.key[0] in facts.platforms

    asked = [part for part in parts if is_asked(part)]
    found = statuses.of(facts, asked) if asked else {}
    return {
        part: found.get(part, "absent" if part.key[:2] in facts.whole else "unknown")
        for part in asked
    }


@lru_cache(4096)
def words_of(error: str) -> str:
    return error_of(error).words


def _is_good(part: Part, status: str) -> bool:
    return status in RAN if part.kind == "parity" else status == "passed"


def _chance(error: str, retried: bool) -> Row:
    return {
        "error": error,
        "retried": retried,
        "lone": not retried,
        "pull_request": None,
        "url": "",
    }
