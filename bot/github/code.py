"""Commits, files and pull requests."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote

from bot.github.errors import NotFoundError, RefusedError
from bot.github.transport import Json, Transport, time_of
from bot.model.ci import Commit, PullRequest

# The list is by date and holds merged branches too, so it is longer than the chain.
_LISTED_COMMITS = 500
_CLOSED_PULLS = 20
_SHA = re.compile(r"[0-9a-f]{40}")
# GitHub lists no more files than these.
_PULL_FILES, _COMPARED_FILES = 3000, 300


@dataclass(frozen=True)
class Code:
    api: Transport
    path: str

    def pull(self, number: int) -> PullRequest:
        return _pull(self.api.get(f"{self.path}/pulls/{number}"))

    def open_pulls(self, owner: str, branch: str) -> list[PullRequest]:
        """Gives a branch's open pull requests. This is the only way to find a fork's."""
        found = self.api.pages(f"{self.path}/pulls", state="open", head=f"{owner}:{branch}")
        return [_pull(pull) for pull in found]

    def pulls_with(self, sha: str) -> list[PullRequest]:
        try:
            return [_pull(pull) for pull in self.api.pages(f"{self.path}/commits/{sha}/pulls")]
        except RefusedError:
            return []

    def merged_into(self, branch: str) -> list[tuple[int, str]]:
        """Gives the numbers and heads of the pull requests that were merged last, newest first."""
        query = {"state": "closed", "base": branch, "sort": "updated", "direction": "desc"}
        closed = self.api.get(f"{self.path}/pulls", **query, per_page=_CLOSED_PULLS)
        merged = [pull for pull in closed if pull.get("merged_at")]
        merged.sort(key=lambda pull: pull["merged_at"], reverse=True)
        return [(pull["number"], pull["head"]["sha"]) for pull in merged]

    def review_times(self, number: int) -> list[datetime | None]:
        try:
            reviews = list(self.api.pages(f"{self.path}/pulls/{number}/reviews", most=300))
        except RefusedError:
            return []
        return [time_of(review.get("submitted_at")) for review in reviews]

    def first_parents(self, ref: str) -> Iterator[str]:
        return (commit.sha for commit in self.chain(ref))

    def chain(self, ref: str) -> Iterator[Commit]:
        """Gives the commit that `ref` names, its first parent, and so on.

        Empty for an unknown ref.
        """
        seen: dict[str, Commit] = {}
        wanted: str | None = None
        path = f"{self.path}/commits"
        try:
            for commit in self.api.listed(_commit, path, most=_LISTED_COMMITS, sha=ref):
                if not seen:
                    wanted = commit.sha
                seen[commit.sha] = commit
                while wanted in seen:
                    yield seen[wanted]
                    wanted = seen[wanted].parent
        except RefusedError as error:
            if error.status not in (404, 422):
                raise

    def merge_base(self, branch: str, sha: str) -> str | None:
        try:
            comparison = self.api.get(
                f"{self.path}/compare/{quote(branch, safe='')}...{sha}", per_page=1
            )
        except NotFoundError:
            return None
        return str(comparison["merge_base_commit"]["sha"])

    def patches_of(self, number: int) -> dict[str, str] | None:
        """Gives what a pull request changes in each file. None unless GitHub lists them all."""
        try:
            files = list(self.api.pages(f"{self.path}/pulls/{number}/files"))
        except RefusedError:
            return None
        patches = {file["filename"]: file.get("patch") or "" for file in files}
        paths = _paths(files, _PULL_FILES)
        return None if paths is None else dict.fromkeys(paths, "") | patches

    def files_between(self, base: str, head: str) -> list[str] | None:
        try:
            comparison = self.api.get(f"{self.path}/compare/{base}...{head}", per_page=1)
        except RefusedError:
            return None
        return _paths(comparison["files"], _COMPARED_FILES) if "files" in comparison else None

    def file(self, path: str, ref: str) -> bytes | None:
        """Gives the file, or None if there is none. Any other failure is raised."""
        found = self._contents(path, ref)
        if found is None:
            return None
        if found.get("encoding") == "base64":
            return base64.b64decode(found["content"])
        url = f"{self.path}/contents/{quote(path)}?ref={quote(ref, safe='')}"
        return self.api.read(url, "application/vnd.github.raw+json").body.encode()

    def has_file(self, path: str, ref: str) -> bool:
        return self._contents(path, ref) is not None

    def permission(self, login: str) -> str:
        """Gives admin, write, read or none."""
        try:
            found = self.api.get(f"{self.path}/collaborators/{quote(login, safe='')}/permission")
        except NotFoundError:
            return "none"
        return str(found["permission"])

    def _tip(self, branch: str) -> str | None:
        try:
            newest = self.api.get(f"{self.path}/commits", sha=branch, per_page=1)
        except RefusedError:
            return None
        return next((str(commit["sha"]) for commit in newest), None)

    def _contents(self, path: str, ref: str) -> Json:
        if {"", ".", ".."} & set(path.split("/")):
            return None
        url = f"{self.path}/contents/{quote(path)}"
        # A 404 has no ETag and always counts, but the tip of a branch can be confirmed for free.
        if not _SHA.fullmatch(ref) and self.api.was_absent(url, ref):
            ref = self._tip(ref) or ref
        if _SHA.fullmatch(ref) and self.api.was_absent(url, ref):
            return None
        try:
            found = self.api.get(url, ref=ref)
        except NotFoundError:
            self.api.note_absent(url, ref)
            return None
        return found if isinstance(found, dict) and found.get("type") == "file" else None


def _commit(commit: Json) -> Commit:
    date = (commit["commit"].get("committer") or {}).get("date")
    parent = next((each["sha"] for each in commit["parents"]), None)
    return Commit(commit["sha"], parent, datetime.fromisoformat(date) if date else None)


def _paths(files: list[Json], most: int) -> list[str] | None:
    names = [file.get(key) for file in files for key in ("filename", "previous_filename")]
    return list(filter(None, names)) if len(files) < most else None


def _pull(pull: Json) -> PullRequest:
    head, base = pull["head"], pull["base"]
    return PullRequest(
        number=pull["number"],
        is_open=pull["state"] == "open",
        author=(pull.get("user") or {}).get("login", ""),
        head_sha=head["sha"],
        head_branch=head["ref"],
        head_repo_id=(head.get("repo") or {}).get("id"),
        base_branch=base["ref"],
        base_sha=base["sha"],
        is_draft=bool(pull.get("draft")),
    )
