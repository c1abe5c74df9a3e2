"""The runs that could be a head run's baseline, nearest first."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from bot.config.schema import SuiteConfig
from bot.gather.context import Context
from bot.gather.target import Target
from bot.gather.trust import age_order, feeds, is_trusted, target_branch
from bot.model.ci import PullRequest, Run

MOST_COMMITS = 50
_NIGHTLY = "nightly"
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
        yield from find(run, suite, run.workflow_id)
        if other_workflows and not standalone and not self._listed(run, suite, run.workflow_id):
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
        pushes = partial(self._github.actions.runs, branch=branch, event="push", most=100)
        # Lists that are filtered by time can be stale, so that is only for a run long ago.
        latest = list(pushes())
        earlier = [push for push in latest if push.created_at <= run.created_at]
        if latest and not earlier:
            earlier = list(pushes(until=run.created_at))
        ours = [push for push in earlier if is_trusted(push, (), "")]
        return max(ours, key=age_order).sha if ours else pull.base_sha

    def _earlier_runs(
        self, run: Run, suite: SuiteConfig, workflow: int | None
    ) -> Iterator[Candidate]:
        runs = [other for other in self._listed(run, suite, workflow) if other.finished]
        if self._against:
            runs = [other for other in runs if other.event != "push"]
        else:
            runs = [other for other in runs if age_order(other) < age_order(run)]
        runs = [other for other in runs if other.branch == self._branches(run)[0]] or runs
        return (Candidate(r, number, True) for number, r in enumerate(runs[:MOST_COMMITS]))

    def _ancestors_runs(
        self, run: Run, suite: SuiteConfig, workflow: int | None
    ) -> Iterator[Candidate]:
        if (anchor := self.anchor(run, suite)) is None:
            return
        at_anchor = self._once(anchor, lambda: list(self._github.actions.runs(sha=anchor)))
        for other in self._usable(at_anchor, run, suite):
            if workflow in (None, other.workflow_id):
                yield Candidate(other, 0)
        # The usual case ends above, before any of these calls.
        runs = self._listed(run, suite, workflow)
        for distance, sha in enumerate(self._first_parents(anchor)[1:] if runs else (), 1):
            yield from (Candidate(other, distance) for other in runs if other.sha == sha)

    def _listed(self, run: Run, suite: SuiteConfig, workflow: int | None) -> list[Run]:
        branches = self._branches(run)
        if self._against and self._against != _NIGHTLY:
            branches.append(self._against)
        runs = self._github.actions.runs
        listed = self._once(
            (workflow, *branches),
            lambda: [other for each in branches for other in runs(workflow=workflow, branch=each)],
        )
        return self._usable(listed, run, suite)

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
        chain = self._github.code.first_parents(ref)
        return self._once(("parents", ref), lambda: list(itertools.islice(chain, MOST_COMMITS + 1)))

    def _once(self, key: object, fetch: Callable[[], Value]) -> Value:
        if key not in self._known:
            self._known[key] = fetch()
        value: Value = self._known[key]
        return value
