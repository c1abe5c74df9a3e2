"""Finding runs and commits, where GitHub's answers may be late, partial or misleading."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from cachetools import cachedmethod

from bot.gather.trust import BRANCH_EVENTS, PULL_EVENTS, STANDALONE_EVENTS, age_order
from bot.github.actions import Actions
from bot.github.errors import NotFoundError, RefusedError, UnavailableError
from bot.github.repository import RepoApi
from bot.github.transport import PAGE_SIZE
from bot.model.caching import cached_property
from bot.model.ci import Commit, Run, SeenRun
from bot.store.in_memory import Unknown
from bot.store.values import Values

# Counted from the first refusal, so that every look arrives at the same times.
_LOOKS = [timedelta(seconds=s) for s in (5, 10, 20, 40, 60, 120, 300, 600, 3600, 6 * 3600)]
_RECENT = timedelta(seconds=30)


class Late:
    """What GitHub says exists and does not give yet, and when to ask for it again."""

    def __init__(self, values: Values, now: datetime) -> None:
        self._values, self._now = values, now
        self._again: dict[int, datetime] = {}
        # What a verdict is held back for, in a report's words.
        self.waiting: list[str] = []
        # Something was first missed so lately that it is worth a short wait.
        self.is_recent = False

    def note(
        self, what: str, run_id: int, awaited: str = "", patience: timedelta = timedelta(0)
    ) -> bool:
        """Whether it will be asked for again. For `patience`, the verdict waits for `awaited`."""
        first = self._values.late_since(what).first(self._now.isoformat(), self._now)
        since = datetime.fromisoformat(first)
        if awaited and self._now < since + patience and awaited not in self.waiting:
            self.waiting.append(awaited)
        self.is_recent |= self._now < since + _RECENT
        again = next((since + pause for pause in _LOOKS if since + pause > self._now), None)
        if again:
            self._again[run_id] = min(again, self._again.get(run_id, again))
        return again is not None

    def look_again(self, run_id: int | None = None) -> datetime | None:
        """Tells when to ask again, for one run's sake or for any."""
        return self._again.get(run_id) if run_id else min(self._again.values(), default=None)


if TYPE_CHECKING:
    from bot.store.seen import Seen

_EVENTS = (*PULL_EVENTS, *BRANCH_EVENTS, *STANDALONE_EVENTS)
# GitHub ends a filtered list here.
_MOST_OF_A_COMMIT = 1000
# Each that a branch's list lacks costs a call.
_MOST_KNOWN = 50
# After this long, a run that was announced and never found has been deleted.
_UNACCOUNTED = timedelta(minutes=10)


@dataclass(frozen=True)
class _Query:
    workflow: int | None = None
    sha: str | None = None
    branch: str | None = None
    event: str | None = None

    def fits(self, run: Run) -> bool:
        given = self.workflow, self.sha, self.branch, self.event
        own = run.workflow_id, run.sha, run.branch, run.event
        return all(wanted in (None, value) for wanted, value in zip(given, own, strict=True))


class RunLists:
    """A filtered list comes from a search index, and so is only a hint.

    Each is fetched once for one evaluation, and is newest first.
    """

    def __init__(self, actions: Actions, seen: "Seen | Unknown", late: Late, now: datetime) -> None:
        self._actions, self._seen, self._late, self._now = actions, seen, late, now
        self._lists: dict[tuple[_Query, int], list[Run]] = {}
        self._fetched: dict[int, Run] = {}
        # The workflows that have no list of their own.
        self._unlisted: set[int] = set()
        # The newest run that the index has shown. It is late, but in order.
        self._indexed = 0

    def get(self, run_id: int) -> Run:
        if run_id not in self._fetched:
            self._fetched[run_id] = self._actions.run(run_id)
            self._confirm([self._fetched[run_id]], self._known(_Query(), 1, run_id=run_id))
        return self._fetched[run_id]

    def of_commit(self, sha: str, events: Sequence[str] = _EVENTS) -> list[Run]:
        """Lists a commit's runs by event, since comments and schedules pile runs on a tip."""
        parts = [(_Query(sha=sha), PAGE_SIZE, events)]
        if len(self._listed(_Query(sha=sha), PAGE_SIZE)) >= PAGE_SIZE:
            parts = [
                (_Query(sha=sha, event=e), PAGE_SIZE if e == "schedule" else _MOST_OF_A_COMMIT, [e])
                for e in events
            ]
        runs: list[Run] = []
        for query, most, its_events in parts:
            known = self._known(query, most, its_events)
            found = self._with_known(query, most, known)
            self._confirm([run for run in found if run.event in its_events], known)
            runs += found
        runs = [run for run in runs if run.event in events]
        if not (runs and self._seen.hears_events):
            runs += [run for run in self._latest if run.sha == sha and run.event in events]
        return _newest_first(runs)

    def of_branch(
        self, branch: str, workflow: int | None, most: int = PAGE_SIZE, up_to: int | None = None
    ) -> list[Run]:
        """Lists a branch's runs, up to the one whose id is `up_to`.

        Where other events crowd the list, those that can be trusted are asked for apart.
        """
        query = _Query(workflow, branch=branch)
        runs = self._matching(query, most, up_to)
        crowded = len(runs) >= most and sum(run.event == "push" for run in runs) < most / 2
        if crowded or workflow in self._unlisted:
            for event in ("push", *STANDALONE_EVENTS):
                runs += self._matching(replace(query, event=event), most, up_to)
        return _newest_first(runs)

    def of_event(
        self, event: str, workflow: int | None, most: int = PAGE_SIZE, up_to: int | None = None
    ) -> list[Run]:
        return _newest_first(self._matching(_Query(workflow, event=event), most, up_to))

    def _matching(self, query: _Query, most: int, up_to: int | None) -> list[Run]:
        runs = self._with_known(query, most, self._known(query, _MOST_KNOWN))
        indexed = (run.id for run in self._listed(query, most) if not run.is_sent)
        self._indexed = max([self._indexed, *indexed])
        may_be_behind = up_to is None or self._indexed < up_to
        return [*runs, *filter(query.fits, self._latest)] if may_be_behind else runs

    @cached_property
    def _latest(self) -> list[Run]:
        """The list with no filter is not the index's, and has what no event has told us."""
        return self._listed(_Query(), PAGE_SIZE)

    def _listed(self, query: _Query, most: int) -> list[Run]:
        if (query, most) not in self._lists:
            try:
                runs = list(self._actions.runs(**vars(query), most=most))
            except (RefusedError, UnavailableError):
                if query.workflow is None:
                    raise
                # One that an organisation's ruleset requires has runs here, and no list of them.
                self._unlisted.add(query.workflow)
                every = self._listed(replace(query, workflow=None), max(most, 3 * PAGE_SIZE))
                runs = list(filter(query.fits, every))
            self._lists[query, most] = runs
        return self._lists[query, most]

    def _known(
        self, query: _Query, most: int, events: Sequence[str] = (), run_id: int | None = None
    ) -> list[SeenRun]:
        equal = {"sha": query.sha, "branch": query.branch, "event": query.event, "run_id": run_id}
        return self._seen.runs(most, events, workflow_id=query.workflow, **equal)

    def _with_known(self, query: _Query, most: int, known: Iterable[SeenRun]) -> list[Run]:
        """Fetches each run that the list lacks, or shows as it was before its last event."""
        runs = {run.id: run for run in self._listed(query, most)}
        oldest = min(runs) if len(runs) >= most else 0
        for seen in known:
            listed = runs.get(seen.run_id)
            if seen.run_id < oldest or (listed and listed.sighting.stage >= seen.stage):
                continue
            if (run := self._account_for(seen)) and query.fits(run):
                runs[run.id] = run
        return list(runs.values())

    def _account_for(self, seen: SeenRun) -> Run | None:
        run_id = seen.run_id
        try:
            run = self.get(run_id)
        except NotFoundError:
            awaited = f"run {run_id}, which GitHub has announced and does not show yet"
            if not seen.confirmed:
                self._late.note(f"run {run_id}", run_id, awaited, _UNACCOUNTED)
            if awaited not in self._late.waiting:
                self._seen.forget_run(run_id)
            return None
        if run.sighting.stage < seen.stage and not run.finished:
            self._late.note(f"stage {seen.stage} of run {run_id}", run_id)
        return run

    def _confirm(self, runs: Iterable[Run], known: Sequence[SeenRun]) -> None:
        # A list may lose again what it has shown.
        new = [run.sighting for run in runs if run.sighting not in known and not run.is_sent]
        self._seen.saw_runs(new, self._now)


def _newest_first(runs: Iterable[Run]) -> list[Run]:
    # Of two views of one run, the later counts.
    by_id = {run.id: run for run in sorted(runs, key=lambda run: run.sighting.stage)}
    return sorted(by_id.values(), key=age_order, reverse=True)


class Branches:
    """What is on a branch. A run's branch is only a name, which a tag or a queue can bear too."""

    def __init__(self, github: RepoApi, seen: "Seen | Unknown") -> None:
        self._code, self._repo, self._seen = github.code, github.repo, seen
        self._chains: dict[str, Iterator[Commit]] = {}
        self._on: dict[tuple[str, str], bool] = {}

    def chain(self, ref: str) -> Iterator[Commit]:
        """Walks its first parents, from itself back. Each page is fetched once, when reached."""
        source = self._chains.get(ref) or self._code.chain(ref)
        self._chains[ref], copy = itertools.tee(source)
        return copy

    def shas(self, ref: str, most: int) -> list[str]:
        return [commit.sha for commit in itertools.islice(self.chain(ref), most)]

    @cachedmethod(lambda self: self._on)
    def has(self, branch: str, sha: str) -> bool:
        recent = itertools.islice(self.chain(branch), PAGE_SIZE)
        return any(c.sha == sha for c in recent) or self._code.merge_base(branch, sha) == sha

    def vouch_for(self, run: Run) -> bool:
        """Whether what it ran is the code of the branch that it names."""
        if run.event == "schedule":
            return True
        return self.has(run.branch, run.sha) and not self.is_a_forks(run)

    def is_a_forks(self, run: Run) -> bool:
        """Whether its commit is a fork's proposal, which was pushed to a ref of ours to test it."""
        if run.branch == self._repo.default_branch:
            return False
        pulls = map(self._code.pull, self._seen.pulls_once_at(run.sha))
        return any(p.head_repo_id != self._repo.id and p.base_branch != run.branch for p in pulls)
