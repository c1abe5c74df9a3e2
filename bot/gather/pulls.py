"""The pull requests whose head a commit is."""

from collections.abc import Sequence
from contextlib import suppress

from bot.gather.context import Context
from bot.gather.trust import PULL_EVENTS, pull_named_by
from bot.github.errors import NotFoundError
from bot.model.ci import PullRequest, Run


def pulls_once_at(
    context: Context, sha: str, known: Sequence[PullRequest] = ()
) -> list[PullRequest]:
    """`known`, and those that we have seen with this head."""
    seen = set(context.store.seen.pulls_once_at(sha) if context.store else ())
    return [*known, *map(context.github.code.pull, sorted(seen - {p.number for p in known}))]


def pulls_at(
    context: Context, sha: str, runs: Sequence[Run], known: Sequence[PullRequest]
) -> list[PullRequest]:
    """Open ones first, and then the oldest."""
    repo = context.github.repo
    pushed_to = {run.branch for run in runs if run.event == "push" and not run.forked}
    found = _candidates(context, sha, runs, known, repo.default_branch in pushed_to)
    # A tag can be named like a branch.
    bases = {repo.default_branch, *(pull.base_branch for pull in found)} if found else set()
    pushed_to -= {name for name in pushed_to & bases if not context.branches.has(name, sha)}
    # A commit that has landed or is queued is the branch's, whatever a fork opens on it.
    landed = repo.default_branch in pushed_to or any(run.event == "merge_group" for run in runs)
    pulls = [
        pull
        for pull in found
        if pull.base_branch not in pushed_to
        if not landed or (pull.head_repo_id == repo.id and pull.head_branch in pushed_to)
    ]
    return sorted(pulls, key=lambda pull: (not pull.is_open, pull.number))


def _candidates(
    context: Context, sha: str, runs: Sequence[Run], known: Sequence[PullRequest], on_default: bool
) -> list[PullRequest]:
    """A run's own list of pull requests is empty for forks, and wrong for superseded pushes."""
    code, default = context.github.code, context.github.repo.default_branch
    elsewhere = [r for r in runs if (r.event == "push" or r.manual) and r.branch != default]
    merged = [run for run in runs if run.event in PULL_EVENTS]
    heads = {
        (run.head_owner, run.branch, run.head_repo_id)
        for run in (*merged, *elsewhere)
        if not run.mirrored or run in merged
    }
    found = {pull.number: pull for pull in known}

    def at_head() -> list[PullRequest]:
        return [pull for pull in found.values() if pull.head_sha == sha]

    for owner, branch, repo_id in sorted(heads, key=str):
        found |= {p.number: p for p in code.open_pulls(owner, branch) if p.head_repo_id == repo_id}
    if not at_head() and not on_default:
        found |= {pull.number: pull for pull in code.pulls_with(sha)}
    if not at_head():
        for number in sorted({n for run in elsewhere if (n := pull_named_by(run))} - found.keys()):
            with suppress(NotFoundError):
                found[number] = code.pull(number)
    return at_head()
