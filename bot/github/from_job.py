"""GitHub as a job in a workflow sees it: its own run, and the cache."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from bot.github.actions import Actions
from bot.github.errors import GitHubError
from bot.github.repository import RepoApi
from bot.github.transport import PAGE_SIZE
from bot.model.ci import Job, Run, conclusion_of, latest_of

# A job of this name is taken for one of ours in any workflow, so that two do not await each other.
_OUR_NAME = "paritybot"
KEY_PREFIX = "paritybot-1-"


@dataclass(frozen=True)
class OwnJob:
    run_id: int
    # Its key in the workflow file, which is its name unless `name:` gives another.
    key: str
    runner: str


@dataclass(frozen=True, kw_only=True)
class ActionsFromInside(Actions):
    """Runs as one of their own jobs sees them. Such a run cannot end while we look at it.

    Our jobs are left out, and a run in which only they are still going has ended.
    """

    own: OwnJob
    # The run to report on: our own, or the one whose end started ours.
    subject: Run

    def run(self, run_id: int) -> Run:
        return self._without_us(super().run(run_id))

    def runs(
        self,
        *,
        workflow: int | str | None = None,
        sha: str | None = None,
        branch: str | None = None,
        event: str | None = None,
        most: int = 300,
    ) -> Iterator[Run]:
        listed = super().runs(workflow=workflow, sha=sha, branch=branch, event=event, most=most)
        if sha != self.subject.sha or workflow or branch or event not in (None, self.subject.event):
            return map(self._without_us, listed)
        # The search index may lack it, or have it as an earlier attempt left it.
        others = (self._without_us(run) for run in listed if run.id != self.subject.id)
        return chain([self.run(self.subject.id)], others)

    def jobs(self, run_id: int) -> list[Job]:
        jobs = super().jobs(run_id)
        ours = self._our_names(run_id, jobs)
        return [job for job in jobs if job.name not in ours]

    def _our_names(self, run_id: int, jobs: list[Job]) -> set[str]:
        going = [job for job in jobs if run_id == self.own.run_id and not job.finished]
        here = {job.name for job in going if job.runner and job.runner == self.own.runner}
        here = here or {job.name for job in going if _last_part(job.name) == self.own.key.lower()}
        return here | {job.name for job in jobs if _last_part(job.name) == _OUR_NAME}

    def _without_us(self, run: Run) -> Run:
        has_not_begun = run.awaits_approval and not run.is_paused
        if run.sha != self.subject.sha or run.finished or has_not_begun:
            return run
        jobs = super().jobs(run.id)
        ours = self._our_names(run.id, jobs)
        at_us = run.id == self.own.run_id or any(j.name in ours and not j.finished for j in jobs)
        others = [job for job in jobs if job.name not in ours]
        left = [job for job in others if not job.finished]
        if not at_us or not all(job.is_paused for job in left):
            return run
        if left:
            return replace(run, status="waiting")
        is_skipped = {job.conclusion for job in latest_of(others)} == {"skipped"}
        is_skipped = is_skipped and run.event == "pull_request"
        conclusion = "skipped" if is_skipped else conclusion_of(others)
        return replace(run, status="completed", conclusion=conclusion)


def _last_part(name: str) -> str:
    # A called workflow's jobs are named after their caller.
    return name.rpartition(" / ")[2].lower()


def trusted_keys(github: RepoApi, own_ref: str) -> list[str]:
    """Gives the keys of the Actions cache that a job may trust, newest first.

    A pull request can write an entry under any key. GitHub looks in the job's own ref first, and
    takes any key that starts with the one asked for. So these are the default branch's keys, less
    those that would restore another's entry.
    """
    path, default = f"{github.actions.path}/actions/caches", github.repo.default_branch
    try:
        listed = github.api.get(path, key=KEY_PREFIX, sort="created_at", per_page=PAGE_SIZE)
        # Apart, so that a crowd of others cannot push one of these off the page.
        own = github.api.get(path, key=KEY_PREFIX, ref=own_ref, per_page=PAGE_SIZE)
    except GitHubError:
        return []
    if own_ref != f"refs/heads/{default}" and own["total_count"]:
        return []
    entries = [(entry["key"], entry["ref"]) for entry in listed["actions_caches"]]
    # Another pull request's entries are out of this job's reach, but a base branch's are not.
    reachable = [e for e in entries if not e[1].startswith("refs/pull/")]
    foreign = [key.lower() for key, ref in reachable if ref != f"refs/heads/{default}"]
    return [
        key
        for key, _ in reachable
        if key.removeprefix(KEY_PREFIX).replace("-", "").isdecimal()
        if not any(other.startswith(key) for other in foreign)
    ]
