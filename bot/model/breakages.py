"""What is broken on a branch, and since when."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from bot.model.benchmarks import Series, Slowdown, VersionChange

Kind = Literal["test", "parity", "benchmark", "slowdown", "creep", "job"]
# What a commit turned out to be. `absent` is a test that it does not have.
Answer = Literal["good", "bad", "absent", "ambiguous", "no result"]
BisectionState = Literal[
    "running", "no budget", "refused", "found", "range", "not repeated", "environment"
]


@dataclass(frozen=True, order=True, slots=True)
class Part:
    """What can break. `key` is a test's identity, a series, or a job's workflow and name."""

    kind: Kind
    key: tuple[str, ...]


@dataclass(frozen=True)
class BranchRun:
    sha: str
    run_id: int
    created_at: datetime
    url: str = ""
    workflow: str = ""
    # A nightly or manual run, which is reported by itself.
    standalone: bool = False
    # We saw it end, and did not come upon it while filling in the past.
    live: bool = False


@dataclass(frozen=True)
class Fault:
    part: Part
    error: str
    # It failed in an earlier attempt too.
    repeated: bool = False
    # It passed in the end.
    flaky: bool = False


@dataclass(frozen=True)
class RunFacts:
    """The little of a run that breakages are derived from. Statuses are looked up as needed."""

    run: BranchRun
    attempt: int = 1
    platforms: tuple[str, ...] = ()
    # The platforms and groups that ran to their end, so that what is absent there was removed.
    whole: tuple[tuple[str, str], ...] = ()
    faults: tuple[Fault, ...] = ()
    # By platform.
    versions: dict[str, dict[str, str]] = field(default_factory=dict)
    # What earlier attempts measured, with the unit.
    earlier_values: tuple[tuple[Series, float, str], ...] = ()


@dataclass(frozen=True)
class Ending:
    how: Literal["mended", "removed", "accepted"]
    run: BranchRun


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
        return self.state in ("running", "no budget")


@dataclass(frozen=True)
class Breakage:
    """Parts that broke in one range with one error."""

    # While it is open, those that are still broken.
    parts: tuple[Part, ...]
    error: str
    # None where no run that we know of passed.
    last_good: BranchRun | None
    first_bad: BranchRun
    last_bad: BranchRun
    confirmed_by: BranchRun | None = None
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
    can_bisect: bool = False
    bisection: Bisection | None = None
    # It was news when it was confirmed, so people hear of its culprit and its end.
    announced: bool = False

    @property
    def kind(self) -> Kind:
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
