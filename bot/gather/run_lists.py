"""Finding runs. A filtered list comes from a search index, and so is only a hint."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from bot.gather.late import Late
from bot.gather.trust import BRANCH_EVENTS, PULL_EVENTS, STANDALONE_EVENTS, age_order
from bot.github.actions import Actions
from bot.github.errors import NotFoundError, RefusedError, UnavailableError
from bot.github.transport import PAGE_SIZE
from bot.model.caching import cached_property
from bot.model.ci import Run, SeenRun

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
    """Each list is fetched once for one look, and is newest first."""

    def __init__(self, actions: Actions, seen: "Seen | None", late: Late, now: datetime) -> None:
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
        """Comments and schedules pile runs on a branch's tip, which must not hide the others."""
        parts = [(_Query(sha=sha), PAGE_SIZE, events)]
        if len(self._listed(_Query(sha=sha), PAGE_SIZE)) == PAGE_SIZE:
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
        if not runs or not self._seen:
            runs += [run for run in self._latest if run.sha == sha and run.event in events]
        return _newest_first(runs)

    def of_branch(
        self, branch: str, workflow: int | None, most: int = PAGE_SIZE, up_to: int | None = None
    ) -> list[Run]:
        """Where other events crowd the list, those that can be trusted are asked for apart.

        `up_to` is the id of a run after which none is wanted.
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
        self._indexed = max([self._indexed, *(run.id for run in self._listed(query, most))])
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
        if not self._seen:
            return []
        equal = {"sha": query.sha, "branch": query.branch, "event": query.event, "run_id": run_id}
        return self._seen.runs(most, events, workflow_id=query.workflow, **equal)

    def _with_known(self, query: _Query, most: int, known: Iterable[SeenRun]) -> list[Run]:
        """A run that the list lacks, or shows as it was before its last event, is fetched."""
        runs = {run.id: run for run in self._listed(query, most)}
        oldest = min(runs) if len(runs) >= most else 0
        for sighting in known:
            listed = runs.get(sighting.run_id)
            if sighting.run_id < oldest or (listed and listed.sighting.stage >= sighting.stage):
                continue
            if (run := self._account_for(sighting)) and query.fits(run):
                runs[run.id] = run
        return list(runs.values())

    def _account_for(self, sighting: SeenRun) -> Run | None:
        run_id = sighting.run_id
        try:
            run = self.get(run_id)
        except NotFoundError:
            awaited = f"run {run_id}, which GitHub has announced and does not show yet"
            if not sighting.confirmed:
                self._late.note(f"run {run_id}", run_id, awaited, _UNACCOUNTED)
            if self._seen and awaited not in self._late.waiting:
                self._seen.forget_run(run_id)
            return None
        if run.sighting.stage < sighting.stage and not run.finished:
            self._late.note(f"stage {sighting.stage} of run {run_id}", run_id)
        return run

    def _confirm(self, runs: Iterable[Run], known: Sequence[SeenRun]) -> None:
        """A list may lose again what it has shown."""
        if self._seen:
            self._seen.saw_runs([r.sighting for r in runs if r.sighting not in known], self._now)


def _newest_first(runs: Iterable[Run]) -> list[Run]:
    """Of two views of one run, the later counts."""
    by_id = {run.id: run for run in sorted(runs, key=lambda run: run.sighting.stage)}
    return sorted(by_id.values(), key=age_order, reverse=True)
