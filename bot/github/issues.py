"""Comments, reactions and issues."""

from dataclasses import dataclass

from bot.github.transport import Json, Transport
from bot.model.ci import Comment


@dataclass(frozen=True)
class Issues:
    api: Transport
    path: str

    def comments(self, number: int) -> list[Comment]:
        found = self.api.pages(f"{self.path}/issues/{number}/comments")
        return [_comment(comment, comment["id"]) for comment in found]

    def add_comment(self, number: int, body: str) -> None:
        self.api.write("POST", f"{self.path}/issues/{number}/comments", {"body": body})

    def edit_comment(self, comment_id: int, body: str) -> None:
        self.api.write("PATCH", f"{self.path}/issues/comments/{comment_id}", {"body": body})

    def react(self, comment_id: int, content: str) -> None:
        path = f"{self.path}/issues/comments/{comment_id}/reactions"
        self.api.write("POST", path, {"content": content})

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
