"""One repository's part of the API."""

from bot.github.actions import Actions
from bot.github.checks import Checks
from bot.github.code import Code
from bot.github.errors import NotFoundError
from bot.github.issues import Issues
from bot.github.transport import Json, Transport
from bot.model.ci import Repository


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
        """Given an id, that decides: the name may have passed to another repository."""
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
