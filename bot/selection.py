"""Which runs speak for a commit, and which may be trusted with a baseline."""

import re
from collections.abc import Iterable, Sequence

from bot.config.schema import Suite
from bot.model.ci import PullRequest, Repository, Run
from bot.patterns import matches

PULL_EVENTS = ("pull_request", "pull_request_target")
BRANCH_EVENTS = ("push", "merge_group")
# One commit can be measured many times by these, so each is reported by itself.
STANDALONE_EVENTS = ("schedule", "workflow_dispatch", "repository_dispatch")
_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/(.+)/pr-\d+-\w+")


def is_trusted(run: Run, dispatched_by: Sequence[str], own_login: str) -> bool:
    """A fork's branch can be named `main`, and what `/parity bench` starts runs anyone's code."""
    if run.head_repo_id != run.repo_id or (own_login and run.actor == own_login and run.manual):
        return False
    return run.event in ("push", "schedule") or (run.manual and matches(dispatched_by, run.actor))


def feeds(run: Run, rules: Suite) -> bool:
    workflows = [glob.rpartition("/")[2] for glob in rules.workflows()]
    return not workflows or matches(workflows, run.workflow) or matches(workflows, run.name)


def runs_of_commit(runs: Iterable[Run], repo: Repository, pull: PullRequest | None) -> list[Run]:
    """One for each workflow, and beside it the newest that was started by hand. Oldest first."""
    chosen = {}
    for run in sorted(runs, key=lambda run: _preference(run, repo)):
        if run.conclusion != "skipped" and _belongs(run, pull):
            chosen[run.workflow_id, run.manual] = run
    return sorted(chosen.values(), key=lambda run: (run.created_at, run.id))


def target_branch(run: Run) -> str:
    """The branch that a push is to, or that a merge queue merges into."""
    queued = _QUEUE_BRANCH.fullmatch(run.branch) if run.event == "merge_group" else None
    return queued[1] if queued else run.branch


def _belongs(run: Run, pull: PullRequest | None) -> bool:
    if pull is None:
        return run.event in BRANCH_EVENTS or run.event == "schedule"
    if run.event in PULL_EVENTS:
        return pull.head_repo_id in (None, run.head_repo_id)
    on_its_branch = (run.head_repo_id, run.branch) == (pull.head_repo_id, pull.head_branch)
    return on_its_branch and (run.event == "push" or run.manual)


def _preference(run: Run, repo: Repository) -> tuple[object, ...]:
    """The last wins. A duplicate that was cancelled gives way to the run that it duplicated."""
    return (
        run.conclusion != "cancelled",
        run.event != "schedule",
        run.event == "pull_request",
        run.branch == repo.default_branch,
        run.created_at,
        run.id,
    )
