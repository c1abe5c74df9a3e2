"""From a SHA or a run to what the report is about."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.gather.context import Context
from bot.model.ci import PullRequest, Run
from bot.model.report import Subject
from bot.selection import (
    BRANCH_EVENTS,
    PULL_EVENTS,
    is_trusted,
    runs_of_commit,
    target_branch,
)


@dataclass(frozen=True)
class Target:
    subject: Subject
    # The kind and ref of the task that reports on it.
    key: str
    runs: Sequence[Run]
    # Several pull requests can share a head, and so its checks. The first decides the baseline.
    pulls: Sequence[PullRequest] = ()
    # It was the head of a pull request, which has moved on.
    superseded: bool = False

    @property
    def pull(self) -> PullRequest | None:
        return self.pulls[0] if self.pulls else None


def commit_target(context: Context, sha: str) -> Target:
    github, store = context.github, context.store
    every_run = [run for run in github.actions.runs(sha=sha) if run.event != "schedule"]
    known = [github.code.pull(number) for number in store.sightings.pulls_once_at(sha)]
    pulls = _pulls_at(context, sha, every_run, known)
    for pull in pulls:
        store.sightings.saw_pull(pull.number, sha, context.now)

    benches = [github.actions.run(run_id) for run_id in store.dispatches.runs_for(sha)]
    # What we started for another pull request may sit on this commit too.
    runs = [run for run in every_run if not (run.manual and run.actor == context.own_login)]
    runs = runs_of_commit(runs, github.repo, pulls[0] if pulls else None)
    runs += {run.workflow_id: run for run in sorted(benches, key=lambda r: r.created_at)}.values()

    left = {pull.head_branch for pull in known}
    stands_alone = any(run.event in BRANCH_EVENTS and run.branch not in left for run in runs)
    was_pull = bool(known) or any(run.event in PULL_EVENTS for run in every_run)
    branch = pulls[0].head_branch if pulls else next(map(target_branch, runs), "")
    subject = Subject(github.repo.full_name, sha, branch, pulls[0].number if pulls else None)
    return Target(
        subject, f"commit:{sha}", runs, pulls, was_pull and not pulls and not stands_alone
    )


def run_target(context: Context, run: Run) -> Target:
    """With the nightlies of the other workflows that hold platforms of the same suites."""
    suites = [s for s in context.live.config.suites.values() if not s.repo]
    spread = [s for s in suites if len({p.workflow for p in s.platforms.values()}) > 1]
    companions: dict[int, Run] = {}
    for other in context.github.actions.runs(sha=run.sha) if spread else ():
        trusted = any(is_trusted(other, s.dispatched_by, context.own_login) for s in spread)
        if trusted and other.workflow_id != run.workflow_id and other.finished:
            companions.setdefault(other.workflow_id, other)
    subject = Subject(context.github.repo.full_name, run.sha, run.branch, run_id=run.id)
    return Target(subject, f"run:{run.id}", [run, *companions.values()])


def commit_behind(context: Context, run: Run) -> str | None:
    """The pull request's head that a manual run is for, if it is for one."""
    if not run.manual:
        return None
    if run.actor == context.own_login:
        context.store.dispatches.claim([run])
    if sha := context.store.dispatches.sha_of(run.id):
        return sha
    if run.branch == context.github.repo.default_branch:
        return None
    pulls = context.github.code.open_pulls(run.head_owner, run.branch)
    return run.sha if any(pull.head_sha == run.sha for pull in pulls) else None


def _pulls_at(
    context: Context, sha: str, runs: Sequence[Run], known: Sequence[PullRequest]
) -> list[PullRequest]:
    """A run's own list of pull requests is empty for forks, and wrong for superseded pushes."""
    github, default = context.github, context.github.repo.default_branch
    pushed_to = {run.branch for run in runs if run.event == "push"}
    heads = {
        (run.head_owner, run.branch, run.head_repo_id)
        for run in runs
        if run.event in PULL_EVENTS or (run.event == "push" and run.branch != default)
    }
    found = {pull.number: pull for pull in known}
    for owner, branch, repo_id in sorted(heads, key=str):
        found |= {
            p.number: p for p in github.code.open_pulls(owner, branch) if p.head_repo_id == repo_id
        }
    if not any(pull.head_sha == sha for pull in found.values()) and default not in pushed_to:
        found |= {pull.number: pull for pull in github.code.pulls_with(sha)}
    # A commit that has landed is the branch's, whatever pull request someone opens on it.
    pulls = [
        pull
        for pull in found.values()
        if pull.head_sha == sha and pull.base_branch not in pushed_to
        if default not in pushed_to or pull.head_repo_id == github.repo.id
    ]
    return sorted(pulls, key=lambda p: (not p.is_open, p.base_branch != default, p.number))
