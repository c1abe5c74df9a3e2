"""What is broken on a branch, and since when."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from bot.model.benchmarks import Series, Slowdown, VersionChange
from bot.model.history import Item, ItemKind, PastRun

# What a commit turned out to be. `absent` is a test that it does not have.
Answer = Literal["good", "bad", "absent", "ambiguous", "no result", "cancelled"]
BisectionState = Literal[
    "running", "busy", "no budget", "refused", "found", "range", "not repeated", "environment"
]


@dataclass(frozen=True)
class Failure:
    part: Item
    error: str
    # It failed just so in an earlier attempt too.
    repeated: bool = False
    # It passed in the end.
    flaky: bool = False


@dataclass(frozen=True)
class Changes:
    """The tests of one platform whose status is not that of the line's previous run."""

    # The folders of the two runs' results.
    between: tuple[str, str]
    # Each is a test's key, and then its status before and after. "" is no result.
    tests: tuple[tuple[str, ...], ...]
    is_all: bool


@dataclass(frozen=True)
class RunFacts:
    """The little of a run that breakages are derived from."""

    run: PastRun
    platforms: tuple[str, ...] = ()
    # The platforms and groups that ran to their end, so that what is absent there was removed.
    whole: tuple[tuple[str, str], ...] = ()
    faults: tuple[Failure, ...] = ()
    # What earlier attempts measured, with the unit.
    earlier_values: tuple[tuple[Series, float, str], ...] = ()

    # These two are added when they are first needed. The first is by platform.
    changes: Mapping[str, Changes] = field(default_factory=dict)
    # By name, and under "" that of any other: a job that fails keeps later ones from appearing.
    jobs: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Ending:
    how: Literal["mended", "removed", "accepted"]
    run: PastRun


@dataclass(frozen=True)
class Merged:
    """A commit of the branch, and the pull request that brought it."""

    sha: str
    looked_up: bool = False
    pull_request: int | None = None
    author: str = ""
    head_sha: str = ""


@dataclass(frozen=True)
class Bisection:
    # Breakages with one range share it, and so their runs.
    name: str
    state: BisectionState = "running"
    # By commit, the answer of each run that has ended.
    answers: dict[str, tuple[Answer, ...]] = field(default_factory=dict)
    values: dict[str, tuple[float, ...]] = field(default_factory=dict)
    # The commits that are still in question, oldest first.
    left: tuple[str, ...] = ()
    testing: str = ""
    # Of the latest run at the first bad commit that is known.
    url: str = ""
    repeated: bool = False

    @property
    def runs(self) -> int:
        return sum(map(len, self.answers.values()))

    @property
    def is_going(self) -> bool:
        return self.state in ("running", "busy", "no budget")


@dataclass(frozen=True)
class Breakage:
    """Items that broke in one range with one error."""

    # While it is open, those that are still broken.
    parts: tuple[Item, ...]
    error: str
    # None where no run that we know of passed.
    last_good: PastRun | None
    first_bad: PastRun
    last_bad: PastRun
    confirmed_by: PastRun | None = None
    ending: Ending | None = None
    # It also fails by chance, so where its streak began proves nothing.
    flaky: bool = False
    # The largest.
    slowdown: Slowdown | None = None
    versions: tuple[VersionChange, ...] = ()

    # History alone does not give the rest.
    id: str = ""
    suite: str = ""
    branch: str = ""
    # Whose runs they are.
    repo: str = ""
    # After the last good commit, along first parents. None where they cannot be listed.
    commits: tuple[Merged, ...] | None = None
    # Likewise after the last bad commit, up to the run that ended it.
    mends: tuple[Merged, ...] | None = None
    can_bisect: bool = False
    bisection: Bisection | None = None
    # It was news when it was confirmed, so people hear of its culprit and its end.
    announced: bool = False

    @property
    def kind(self) -> ItemKind:
        return self.parts[0].kind

    @property
    def confirmed(self) -> bool:
        return self.confirmed_by is not None or bool(self.bisection and self.bisection.repeated)

    @property
    def suspects(self) -> tuple[Merged, ...]:
        state = self.bisection.state if self.bisection else None
        if self.flaky or state in ("not repeated", "environment"):
            return ()
        left = self.bisection.left if self.bisection else ()
        return tuple(c for c in self.commits or () if not left or c.sha in left)

    @property
    def culprit(self) -> Merged | None:
        """Never from a range. Where packages changed too, only a bisection can tell."""
        if not self.confirmed or self.kind == "creep" or len(self.suspects) != 1:
            return None
        proven = self.bisection.state == "found" if self.bisection else not self.versions
        return self.suspects[0] if proven else None

    @property
    def offers_bisection(self) -> bool:
        state = self.bisection.state if self.bisection else None
        overtaken = state == "not repeated" and self.confirmed
        return self.can_bisect and (state in (None, "refused", "range") or overtaken)

    @property
    def since(self) -> str:
        return self.culprit.sha if self.culprit else self.first_bad.sha

    def stood_at(self, moment: datetime) -> bool:
        ended = self.ending is not None and self.ending.run.created_at <= moment
        return self.first_bad.created_at <= moment and not ended
