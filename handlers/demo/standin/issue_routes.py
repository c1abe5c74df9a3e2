"""Issues, comments and reactions."""

from functools import partial

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from handlers.demo.standin.protocol import by_id, found, hub, paged, refuse, repo_for, require_token
from handlers.demo.standin.state import ACTIONS_APP_ID, Comment, Issue, Pull, Repo

routes = Blueprint("issues", __name__)

_MOST_CHARACTERS = 65_536
_ACTIONS = ("github-actions[bot]", ACTIONS_APP_ID)


@routes.get("/issues")
def issues() -> ResponseReturnValue:
    query = request.args
    listed = [
        issue
        for issue in list(repo_for("issues").issues.values())[::-1]
        if query.get("creator") in (None, issue.author)
        if query.get("state", "open") in ("all", issue.state)
    ]
    return paged(listed, hub().shapes.issue)


@routes.post("/issues")
def open_issue() -> ResponseReturnValue:
    repo = repo_for("issues", "write")
    title, number = request.get_json()["title"], len(repo.issues) + 1
    repo.issues[number] = Issue(repo, number, hub().login, title, _body(), app_id=hub().app_id)
    return hub().shapes.issue(repo.issues[number]), 201


@routes.get("/issues/<int:number>")
def one_issue(number: int) -> ResponseReturnValue:
    repo = repo_for("issues")
    url = f"{hub().url}/repos/{repo.full_name}"
    return {**hub().shapes.issue(found(repo.issues.get(number))), "repository_url": url}


@routes.patch("/issues/<int:number>")
def edit_issue(number: int) -> ResponseReturnValue:
    issue = found(repo_for("issues", "write").issues.get(number))
    issue.body = _body()
    return hub().shapes.issue(issue)


@routes.get("/issues/<int:number>/comments")
def comments(number: int) -> ResponseReturnValue:
    repo = repo_for("pull_requests")
    return paged(found(repo.issues.get(number)).comments, partial(hub().shapes.comment, repo))


@routes.post("/issues/<int:number>/comments")
def add_comment(number: int) -> ResponseReturnValue:
    issue = found(repo_for().issues.get(number))
    repo = repo_for("pull_requests" if isinstance(issue, Pull) else "issues", "write")
    author = _ACTIONS if require_token().job_in else (hub().login, hub().app_id)
    return hub().shapes.comment(repo, issue.comment(_body(), *author)), 201


@routes.patch("/issues/comments/<int:comment_id>")
def edit_comment(comment_id: int) -> ResponseReturnValue:
    repo = repo_for("pull_requests", "write")
    comment = _comment(repo, comment_id)
    comment.body = _body()
    return hub().shapes.comment(repo, comment)


@routes.delete("/issues/comments/<int:comment_id>")
def delete_comment(comment_id: int) -> ResponseReturnValue:
    repo = repo_for("pull_requests", "write")
    comment = _comment(repo, comment_id)
    for issue in list(repo.issues.values()):
        issue.comments[:] = [each for each in issue.comments if each is not comment]
    return "", 204


@routes.post("/issues/comments/<int:comment_id>/reactions")
def react(comment_id: int) -> ResponseReturnValue:
    comment = _comment(repo_for("pull_requests", "write"), comment_id)
    content = request.get_json()["content"]
    is_new = content not in comment.reactions
    comment.reactions += [content] if is_new else []
    return hub().shapes.reaction(hub().login, content), 201 if is_new else 200


def _comment(repo: Repo, comment_id: int) -> Comment:
    listed = (comment for issue in list(repo.issues.values()) for comment in issue.comments)
    return by_id(listed, comment_id)


def _body() -> str:
    body: str = request.get_json()["body"]
    if not 0 < len(body) <= _MOST_CHARACTERS:
        refuse(
            422, f"Validation Failed: body is blank or longer than {_MOST_CHARACTERS} characters"
        )
    return body
