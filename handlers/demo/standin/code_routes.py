"""A repository's commits, files, pull requests and people."""

from functools import partial

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from handlers.demo.standin.protocol import found, hub, paged, repo_for
from handlers.demo.standin.state import Commit, Pull

routes = Blueprint("code", __name__)

_MOST_INLINE = 1024 * 1024


@routes.get("")
def repository() -> ResponseReturnValue:
    return hub().shapes.repo(repo_for())


@routes.get("/commits")
def commits() -> ResponseReturnValue:
    repo = repo_for("contents")
    start = found(repo.resolve(request.args.get("sha", repo.default_branch)))
    return paged(start.ancestry(), partial(hub().shapes.commit, repo))


@routes.get("/compare/<path:span>")
def compare(span: str) -> ResponseReturnValue:
    repo = repo_for("contents")
    base, head = (found(repo.resolve(ref)) for ref in span.split("..."))
    merge_base, shapes = _merge_base(base, head), hub().shapes
    files = [
        shapes.changed_file(repo, path, merge_base, head) for path in _changed(merge_base, head)
    ]
    return {**shapes.comparison(repo, base, merge_base), "files": files}


@routes.get("/pulls/<int:number>/files")
def pull_files(number: int) -> ResponseReturnValue:
    pull = _pull(number)
    repo, head = pull.repo, pull.repo.commits[pull.sha]
    base = _merge_base(found(repo.resolve(pull.base)), head)
    paths = _changed(base, head)
    return paged(paths, lambda path: hub().shapes.changed_file(repo, path, base, head))


@routes.get("/contents/<path:path>")
def contents(path: str) -> ResponseReturnValue:
    repo = repo_for("contents")
    commit = found(repo.resolve(request.args.get("ref", repo.default_branch)))
    data = found(commit.files.get(path))
    if "raw" in request.headers.get("Accept", ""):
        return data, {"Content-Type": "application/vnd.github.raw+json; charset=utf-8"}
    return hub().shapes.file(repo, path, data, inline=len(data) <= _MOST_INLINE)


@routes.get("/pulls")
def pulls() -> ResponseReturnValue:
    state, head = request.args.get("state", "open"), request.args.get("head")
    listed = [
        pull
        for pull in repo_for("pull_requests").pulls()
        if state in ("all", pull.state) and head in (None, f"{pull.head_repo.owner}:{pull.branch}")
        if request.args.get("base") in (None, pull.base)
    ]
    listed = listed[::-1] if state == "closed" else listed
    return paged(listed, hub().shapes.pull)


@routes.get("/pulls/<int:number>")
def pull(number: int) -> ResponseReturnValue:
    return hub().shapes.pull(_pull(number))


@routes.get("/pulls/<int:number>/reviews")
def reviews(number: int) -> ResponseReturnValue:
    pull = _pull(number)
    return paged(pull.reviews, partial(hub().shapes.review, pull))


@routes.get("/commits/<sha>/pulls")
def pulls_of_commit(sha: str) -> ResponseReturnValue:
    """Like GitHub's, it misses a fork's until that is merged."""
    repo = repo_for("pull_requests")
    listed = [
        pull
        for pull in repo.pulls()
        if pull.merged_as == sha or (pull.sha == sha and pull.head_repo is repo)
    ]
    return paged(listed, hub().shapes.pull)


@routes.get("/collaborators/<login>/permission")
def permission(login: str) -> ResponseReturnValue:
    repo = repo_for()
    role = repo.roles.get(login, "none" if repo.private else "read")
    return {"permission": role, "role_name": role, "user": None}


def _pull(number: int) -> Pull:
    return found({pull.number: pull for pull in repo_for("pull_requests").pulls()}.get(number))


def _merge_base(base: Commit, head: Commit) -> Commit:
    shared = set(base.ancestry())
    return found(next((commit for commit in head.ancestry() if commit in shared), None))


def _changed(base: Commit, head: Commit) -> list[str]:
    return sorted({path for path, _ in base.files.items() ^ head.files.items()})
