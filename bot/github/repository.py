"""One repository's part of the API, with its checks and comments."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from bot.github.actions import Actions
from bot.github.code import Code
from bot.github.errors import NotFoundError, RefusedError
from bot.github.transport import PAGE_SIZE, Json, Transport, time_of
from bot.model.ci import Annotation, Check, Comment, Repository


def repository_from(found: Json) -> Repository:
    return Repository(
        int(found["id"]),
        found["full_name"],
        found["default_branch"],
        bool(found["private"]),
        found.get("html_url", ""),
    )


class RepoApi:
    def __init__(self, api: Transport, full_name: str, repo_id: int | None = None) -> None:
        # Given an id, that decides: the name may have passed to another repository.
        try:
            found = api.get(f"/repos/{full_name}")
        except NotFoundError:
            if repo_id is None:
                raise
            found = {"id": None}
        if repo_id not in (None, found["id"]):
            found = api.get(f"/repositories/{repo_id}")
        self.api = api
        self.repo = repository_from(found)
        path = f"/repos/{self.repo.full_name}"
        self.actions = Actions(api, path)
        self.code = Code(api, path)
        self.checks = Checks(api, path)
        self.issues = Issues(api, path)


@dataclass(frozen=True)
class Checks:
    """Check runs, ours and other Apps', and commit statuses."""

    api: Transport
    path: str
    # Asking for such a commit's list again is free, unless it has changed.
    _with_few: set[str] = field(default_factory=set)

    def latest(self, sha: str) -> list[Check]:
        return self._listed(sha, filter="latest")

    def every_if_few(self, sha: str) -> list[Check] | None:
        """Gives all of the commit's checks, even hidden ones, or None if they fill a page."""
        listed = self._listed(sha, PAGE_SIZE, filter="all")
        if len(listed) == PAGE_SIZE:
            return None
        self._with_few.add(sha)
        return listed

    def statuses(self, sha: str) -> list[Check] | None:
        """Gives the newest status of each context, or None where we may not read them."""
        try:
            return list(self.api.listed(_status, f"{self.path}/commits/{sha}/status", "statuses"))
        except RefusedError:
            return None

    def of_app(self, sha: str, app_id: int) -> list[Check]:
        """Gives the App's checks, oldest first, even those that a newer one hides."""
        every = self.every_if_few(sha) if sha in self._with_few else None
        listed = self._listed(sha, filter="all", app_id=app_id) if every is None else every
        return sorted((check for check in listed if check.app_id == app_id), key=lambda c: c.id)

    def failure_messages(self, check_id: int) -> list[str]:
        """Gives a job's failure annotations, which can tell what its log does not."""
        try:
            found = list(self.api.pages(f"{self.path}/check-runs/{check_id}/annotations", most=100))
        except RefusedError:
            return []
        return [a["message"] for a in found if a["annotation_level"] == "failure" and a["message"]]

    def create(self, sha: str, check: Check, annotations: Sequence[Annotation] = ()) -> None:
        body = {"head_sha": sha, **_body(check, annotations)}
        self.api.write("POST", f"{self.path}/check-runs", body)

    def update(self, check_id: int, check: Check, annotations: Sequence[Annotation] = ()) -> None:
        """Updates a check. Annotations are added to those that it has."""
        self.api.write("PATCH", f"{self.path}/check-runs/{check_id}", _body(check, annotations))

    def _listed(self, sha: str, most: int = 5000, **query: str | int) -> list[Check]:
        found = self.api.pages(f"{self.path}/commits/{sha}/check-runs", "check_runs", most, **query)
        return [_check(check) for check in found]


def _body(check: Check, annotations: Sequence[Annotation]) -> Json:
    output: Json = {"title": check.title, "summary": check.summary}
    if annotations:
        output["annotations"] = [
            {
                "path": annotation.path,
                "start_line": annotation.line,
                "end_line": annotation.line,
                "annotation_level": "failure",
                "title": annotation.title,
                "message": annotation.message,
            }
            for annotation in annotations
        ]
    body = {
        "name": check.name,
        "external_id": check.external_id,
        "status": "completed" if check.conclusion else "in_progress",
        "conclusion": check.conclusion,
        "completed_at": check.conclusion
        and check.ended_at
        and f"{check.ended_at:%Y-%m-%dT%H:%M:%SZ}",
        "details_url": check.details_url or None,
        "output": output,
        "actions": [asdict(button) for button in check.buttons],
    }
    return {key: value for key, value in body.items() if value is not None}


def _check(check: Json) -> Check:
    output, app = check.get("output") or {}, check.get("app") or {}
    return Check(
        name=check["name"],
        conclusion=check["conclusion"] if check["status"] == "completed" else None,
        title=output.get("title") or "",
        summary=output.get("summary") or "",
        text=output.get("text") or "",
        external_id=check.get("external_id") or "",
        id=check["id"],
        url=check.get("html_url") or "",
        their_url=check.get("details_url") or "",
        app_id=app.get("id"),
        app_slug=app.get("slug", ""),
        annotation_count=output.get("annotations_count", 0),
        started_at=time_of(check.get("started_at")),
        ended_at=time_of(check.get("completed_at")),
    )


def _status(status: Json) -> Check:
    conclusion = {"pending": None, "success": "success"}.get(status["state"], "failure")
    at, url = time_of(status.get("updated_at")), status.get("target_url") or ""
    return Check(
        name=status["context"],
        conclusion=conclusion,
        title=status.get("description") or "",
        summary="",
        # Anyone with write access can give any address.
        url=url if url.startswith(("https://", "http://")) else "",
        started_at=at,
        ended_at=at if conclusion else None,
        is_status=True,
    )


@dataclass(frozen=True)
class Issues:
    """Comments, reactions and issues."""

    api: Transport
    path: str

    def comments(self, number: int) -> list[Comment]:
        found = self.api.pages(f"{self.path}/issues/{number}/comments")
        return [_comment(comment, comment["id"]) for comment in found]

    def add_comment(self, number: int, body: str) -> int:
        added = self.api.write("POST", f"{self.path}/issues/{number}/comments", {"body": body})
        return int(added["id"])

    def delete_comment(self, comment_id: int) -> None:
        self.api.write("DELETE", f"{self.path}/issues/comments/{comment_id}")

    def edit_comment(self, comment_id: int, body: str) -> None:
        self.api.write("PATCH", f"{self.path}/issues/comments/{comment_id}", {"body": body})

    def react(self, comment_id: int, content: str) -> None:
        path = f"{self.path}/issues/comments/{comment_id}/reactions"
        self.api.write("POST", path, {"content": content})

    def is_closed(self, number: int) -> bool | None:
        """Tells whether it is closed. None if it has moved to another repository."""
        found = self.api.get(f"{self.path}/issues/{number}")
        return found["state"] == "closed" if found["repository_url"].endswith(self.path) else None

    def opened_by(self, login: str) -> list[Comment]:
        found = self.api.pages(f"{self.path}/issues", creator=login, state="all")
        return [_comment(issue, issue["number"]) for issue in found]

    def open(self, title: str, body: str) -> None:
        self.api.write("POST", f"{self.path}/issues", {"title": title, "body": body})

    def edit(self, number: int, body: str) -> None:
        self.api.write("PATCH", f"{self.path}/issues/{number}", {"body": body})


def _comment(comment: Json, identifier: int) -> Comment:
    return Comment(
        identifier,
        comment.get("body") or "",
        (comment.get("user") or {}).get("login", ""),
        (comment.get("performed_via_github_app") or {}).get("id"),
    )
