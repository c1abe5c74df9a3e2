"""The runs that could be a head run's baseline, nearest first."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from bot.config.schema import Suite
from bot.gather.context import Context
from bot.gather.target import Target
from bot.model.ci import PullRequest, Run
from bot.selection import is_trusted, target_branch

MOST_COMMITS = 50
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

    def branches(self, run: Run | None) -> list[str]:
        """Whose runs may be baselines. A young branch has only the default branch's."""
        pull = self._target.pull
        own = pull.base_branch if pull else target_branch(run) if run else ""
        return list(dict.fromkeys(filter(None, [own, self._github.repo.default_branch])))

    def candidates(self, run: Run, rules: Suite) -> Iterator[Candidate]:
        standalone = run.event == "schedule" or (run.manual and not self._target.pull)
        nightly = rules.baseline == "nightly" or standalone
        if self._against == "nightly" or (nightly and not self._against):
            return self._earlier_runs(run, rules)
        return self._ancestors_runs(run, rules)

    def anchor(self, run: Run | None, rules: Suite) -> str | None:
        pull = self._target.pull
        if self._against:
            return next(iter(self._first_parents(self._against)), None)
        if pull is None:
            return next(iter(self._first_parents(self._target.subject.sha)[1:]), None)
        if run is None:
            return pull.base_sha
        if run.event == "pull_request" and rules.baseline != "merge-base":
            return self._once(("tip", run.id), lambda: self._base_when_created(run, pull))
        merge_base = self._github.code.merge_base
        return self._once("merge base", lambda: merge_base(pull.base_branch, pull.head_sha))

    def _base_when_created(self, run: Run, pull: PullRequest) -> str:
        """Actions tests the merge commit, but a run does not record what was merged."""
        pushes = partial(self._github.actions.runs, branch=pull.base_branch, event="push", most=100)
        # Lists that are filtered by time can be stale, so that is only for a run long ago.
        latest = list(pushes())
        earlier = [push for push in latest if push.created_at <= run.created_at]
        if latest and not earlier:
            earlier = list(pushes(until=run.created_at))
        ours = [push for push in earlier if is_trusted(push, (), "")]
        return max(ours, key=lambda r: (r.created_at, r.id)).sha if ours else pull.base_sha

    def _earlier_runs(self, run: Run, rules: Suite) -> Iterator[Candidate]:
        earlier = [
            other
            for other in self._usable(self._of_workflow(run), run, rules)
            if (other.created_at, other.id) < (run.created_at, run.id) and other.finished
            if self._against != "nightly" or other.event != "push"
        ]
        return (Candidate(r, number, True) for number, r in enumerate(earlier[:MOST_COMMITS]))

    def _ancestors_runs(self, run: Run, rules: Suite) -> Iterator[Candidate]:
        if (anchor := self.anchor(run, rules)) is None:
            return
        actions = self._github.actions
        at_anchor = self._usable(
            self._once(anchor, lambda: list(actions.runs(sha=anchor))), run, rules
        )
        yield from (
            Candidate(other, 0) for other in at_anchor if other.workflow_id == run.workflow_id
        )
        # The usual case ends above, before any of these calls.
        runs = self._usable(self._of_workflow(run), run, rules)
        if not runs:
            # This workflow only runs on pull requests, and another tests the branch.
            yield from (
                Candidate(other, 0) for other in at_anchor if other.workflow_id != run.workflow_id
            )
            runs = self._usable(self._of_workflow(run, any_workflow=True), run, rules)
        for distance, sha in enumerate(self._first_parents(anchor)[1:] if runs else (), 1):
            yield from (Candidate(other, distance) for other in runs if other.sha == sha)

    def _of_workflow(self, run: Run, any_workflow: bool = False) -> list[Run]:
        workflow = None if any_workflow else run.workflow_id
        branches = [*self.branches(run), *filter(None, [self._against])]

        def listed() -> list[Run]:
            runs = self._github.actions.runs
            return [
                other for branch in branches for other in runs(workflow=workflow, branch=branch)
            ]

        return self._once((workflow, *branches), listed)

    def _usable(self, runs: Iterable[Run], head: Run, rules: Suite) -> list[Run]:
        """Newest first."""
        usable = {
            run.id: run
            for run in runs
            if is_trusted(run, rules.dispatched_by, self._context.own_login)
            if self._against or run.branch in self.branches(head)
            if run.conclusion != "skipped" and not run.cut_short
        }
        return sorted(usable.values(), key=lambda run: (run.created_at, run.id), reverse=True)

    def _first_parents(self, ref: str) -> list[str]:
        chain = self._github.code.first_parents(ref)
        return self._once(("parents", ref), lambda: list(itertools.islice(chain, MOST_COMMITS + 1)))

    def _once(self, key: object, fetch: Callable[[], Value]) -> Value:
        if key not in self._known:
            self._known[key] = fetch()
        value: Value = self._known[key]
        return value
