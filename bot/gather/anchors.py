"""The runs that could be a head run's baseline, nearest first."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from bot.config.schema import SuiteConfig
from bot.gather.context import Context
from bot.gather.target import Target
from bot.gather.trust import (
    BRANCH_EVENTS,
    STANDALONE_EVENTS,
    age_order,
    as_landed,
    feeds,
    is_trusted,
    target_branch,
)
from bot.github.transport import PAGE_SIZE
from bot.model.ci import PullRequest, Run

MOST_COMMITS = 50
_NIGHTLY = "nightly"
_BASE_EVENTS = (*BRANCH_EVENTS, *STANDALONE_EVENTS)
# Of all workflows together, a page covers few commits.
_MOST_RUNS = 300
Value = TypeVar("Value")


@dataclass(frozen=True)
class Candidate:
    run: Run
    # Commits from the anchor, or for a nightly, runs from the latest.
    distance: int
    nightly: bool = False


class Anchors:
    def __init__(self, context: Context, target: Target, against: str | None = None) -> None:
        """`against` overrules the usual choice: a SHA, a branch, or "nightly"."""
        self._context, self._target, self._against = context, target, against
        self._github = context.github
        self._known: dict[object, Any] = {}

    def candidates(
        self, run: Run, suite: SuiteConfig, other_workflows: bool = True
    ) -> Iterator[Candidate]:
        """Another workflow's runs stand in only if this one does not run on the base branch."""
        standalone = run.event == "schedule" or (run.manual and not self._target.pull)
        nightly = suite.baseline == "nightly" or standalone
        if self._against == _NIGHTLY or (nightly and not self._against):
            find = self._earlier_runs
        else:
            find = self._ancestors_runs
        may_borrow = other_workflows and not standalone
        for candidate in find(run, suite, run.workflow_id):
            may_borrow = False
            yield candidate
        if may_borrow and not self._listed(run, suite, run.workflow_id):
            yield from find(run, suite, None)

    def anchor(self, run: Run | None, suite: SuiteConfig) -> str | None:
        pull = self._target.pull
        if self._against:
            return next(iter(self._first_parents(self._against)), None)
        if pull is None:
            return next(iter(self._first_parents(self._target.subject.sha)[1:]), None)
        if run is None:
            return pull.base_sha
        if run.event == "pull_request" and suite.baseline != "merge-base":
            return self._once(("tip", run.id), lambda: self._base_when_created(run, pull))
        base, merge_base = self._branches(run)[0], self._github.code.merge_base
        return self._once(("merge base", base), lambda: merge_base(base, pull.head_sha))

    def _branches(self, run: Run) -> list[str]:
        """Whose runs may be baselines. A young branch has only the default branch's."""
        pull = self._target.pull
        own = (self._target.bases.get(run.id) or pull.base_branch) if pull else target_branch(run)
        return list(dict.fromkeys(filter(None, [own, self._github.repo.default_branch])))

    def _base_when_created(self, run: Run, pull: PullRequest) -> str:
        """Actions tests the merge commit, but a run does not record what was merged."""
        branch = self._branches(run)[0]
        anchor, later = None, []
        for commit in self._context.branches.chain(self._target.tips.get(run.id) or branch):
            if commit.committed_at and commit.committed_at > run.created_at:
                later.append(commit.sha)
            elif (self._arrival(commit.sha, branch) or run.created_at) <= run.created_at:
                anchor = commit.sha
                break
        # A committer's clock may be ahead of GitHub's.
        for sha in reversed(later):
            if not (arrival := self._arrival(sha, branch)) or arrival > run.created_at:
                break
            anchor = sha
        return anchor or pull.base_sha

    def _arrival(self, sha: str, branch: str) -> datetime | None:
        """When the commit became the branch's, as far as its runs tell."""
        runs = [r for r in self._at(sha) if r.branch == branch and not r.forked]
        pushed = [run.created_at for run in runs if run.event == "push"]
        queued = [run.updated_at or run.created_at for run in runs if run.landed and run.finished]
        return min(pushed or queued, default=None)

    def _at(self, sha: str) -> list[Run]:
        runs = self._context.runs
        return self._once(sha, lambda: list(map(as_landed, runs.of_commit(sha, _BASE_EVENTS))))

    def _earlier_runs(
        self, run: Run, suite: SuiteConfig, workflow: int | None
    ) -> Iterator[Candidate]:
        runs = [other for other in self._listed(run, suite, workflow) if other.finished]
        if self._against:
            runs = [other for other in runs if other.event not in BRANCH_EVENTS]
        else:
            runs = [other for other in runs if age_order(other) < age_order(run)]
        runs = [other for other in runs if other.branch == self._branches(run)[0]] or runs
        vouched = filter(self._context.branches.vouch_for, runs[:MOST_COMMITS])
        return (Candidate(other, number, True) for number, other in enumerate(vouched))

    def _ancestors_runs(
        self, run: Run, suite: SuiteConfig, workflow: int | None
    ) -> Iterator[Candidate]:
        if (anchor := self.anchor(run, suite)) is None:
            return
        at_anchor = self._usable(self._at(anchor), run, suite)
        for other in at_anchor:
            if workflow in (None, other.workflow_id) and self._is_the_bases(other):
                yield Candidate(other, 0)
        # The usual case ends above, before any of these calls.
        up_to = max((r.id for r in at_anchor if r.workflow_id == workflow), default=None)
        runs = [r for r in self._listed(run, suite, workflow, up_to) if r not in at_anchor]
        for distance, sha in enumerate(self._first_parents(anchor) if runs else ()):
            here = (other for other in runs if other.sha == sha)
            yield from (Candidate(other, distance) for other in here if self._is_the_bases(other))

    def _is_the_bases(self, run: Run) -> bool:
        """An ancestor may be an earlier entry of a merge queue, or a fork's commit."""
        branches = self._context.branches
        return branches.has(run.branch, run.sha) if run.landed else not branches.is_a_forks(run)

    def _listed(
        self, run: Run, suite: SuiteConfig, workflow: int | None, up_to: int | None = None
    ) -> list[Run]:
        branches = self._branches(run)
        if self._against and self._against != _NIGHTLY:
            branches.append(self._against)
        lists, most = self._context.runs, PAGE_SIZE if workflow else _MOST_RUNS

        def fetch() -> list[Run]:
            own = [r for each in branches for r in lists.of_branch(each, workflow, most, up_to)]
            return [*own, *map(as_landed, lists.of_event("merge_group", workflow, up_to=up_to))]

        return self._usable(self._once((workflow, up_to, *branches), fetch), run, suite)

    def _usable(self, runs: Iterable[Run], head: Run, suite: SuiteConfig) -> list[Run]:
        """Newest first."""
        usable = {
            run.id: run
            for run in runs
            if is_trusted(run, suite.dispatched_by, self._context.own_login) and feeds(run, suite)
            if self._against or run.branch in self._branches(head)
            if run.conclusion != "skipped" and not run.cut_short and run.id != head.id
        }
        return sorted(usable.values(), key=age_order, reverse=True)

    def _first_parents(self, ref: str) -> list[str]:
        return self._context.branches.shas(ref, MOST_COMMITS + 1)

    def _once(self, key: object, fetch: Callable[[], Value]) -> Value:
        if key not in self._known:
            self._known[key] = fetch()
        value: Value = self._known[key]
        return value
