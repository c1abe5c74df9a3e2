"""The stand-in's state in GitHub's JSON, with every field that its API description requires."""

import base64
import difflib
import zlib
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from urllib.parse import quote

from handlers.demo.standin import state
from handlers.demo.standin.state import Json

_USER_LINKS = (
    "avatar events followers following gists organizations received_events repos starred "
    "subscriptions"
)
_REPO_LINKS = (
    "archive assignees blobs branches collaborators comments commits compare contents contributors "
    "deployments downloads events forks git_commits git_refs git_tags hooks issue_comment "
    "issue_events issues keys labels languages merges milestones notifications pulls releases "
    "stargazers statuses subscribers subscription tags teams trees clone git ssh svn"
)
_REPO_COUNTS = (
    "forks forks_count open_issues open_issues_count size stargazers_count watchers "
    "watchers_count network_count subscribers_count"
)
_REPO_FLAGS = (
    "fork archived disabled has_downloads has_issues has_projects has_wiki has_pages "
    "has_discussions"
)
_PULL_LINKS = "comments commits diff issue patch review_comment review_comments statuses"
_PULL_RELATIONS = "comments commits statuses html issue review_comments review_comment self"
_PULL_COUNTS = "additions changed_files comments commits deletions review_comments"
_PULL_ABSENT = "assignee closed_at merge_commit_sha milestone auto_merge merged_by mergeable"
LONG_AGO = "2020-01-01T00:00:00Z"


def stamp(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def workflow_name(file: str) -> str:
    return file.partition(".")[0]


@lru_cache(4096)
def _links(url: str, names: str) -> Json:
    return {"url": url, **{f"{name}_url": f"{url}/{name}" for name in names.split()}}


def _node(identifier: int) -> Json:
    return {"id": identifier, "node_id": f"node{identifier}"}


@dataclass(frozen=True)
class Shapes:
    url: str

    def of(self, repo: state.Repo, thing: object) -> object:
        """Whatever an event is about."""
        match thing:
            case state.Run():
                return self.run(thing)
            case state.Pull():
                return self.issue(thing) | self.pull(thing)
            case state.Issue():
                return self.issue(thing)
            case state.Comment():
                return self.comment(repo, thing)
            case state.CheckRun():
                return self.check(repo, thing)
            case str():
                return self.user(thing)
        return thing

    def user(self, login: str) -> Json:
        return {
            **_node(zlib.crc32(login.encode())),
            **_links(f"{self.url}/users/{quote(login)}", _USER_LINKS),
            "login": login,
            "type": "Bot" if login.endswith("[bot]") else "User",
            "html_url": f"{self.url}/{quote(login)}",
            "gravatar_id": "",
            "site_admin": False,
        }

    def app(
        self, app_id: int, slug: str, permissions: Json | None = None, events: tuple[str, ...] = ()
    ) -> Json:
        return {
            **_node(app_id),
            "slug": slug,
            "name": slug,
            "owner": self.user("operator"),
            "description": None,
            "external_url": self.url,
            "html_url": f"{self.url}/apps/{slug}",
            "created_at": LONG_AGO,
            "updated_at": LONG_AGO,
            "permissions": permissions or {},
            "events": list(events),
        }

    def repo(self, repo: state.Repo) -> Json:
        return {
            **_node(repo.id),
            **_links(self._api(repo), _REPO_LINKS),
            **dict.fromkeys(_REPO_COUNTS.split(), 0),
            **dict.fromkeys(_REPO_FLAGS.split(), False),
            **dict.fromkeys(["description", "homepage", "language", "mirror_url", "license"]),
            **dict.fromkeys(["pushed_at", "created_at", "updated_at"], LONG_AGO),
            "name": repo.full_name.partition("/")[2],
            "full_name": repo.full_name,
            "owner": self.user(repo.owner),
            "private": repo.private,
            "default_branch": repo.default_branch,
            "html_url": self._web(repo),
        }

    def commit(self, repo: state.Repo, commit: state.Commit) -> Json:
        def reference(sha: str) -> Json:
            return {"sha": sha, "url": f"{self._api(repo)}/commits/{sha}"}

        person = {"name": "author", "email": "author@example.com", "date": stamp(commit.date)}
        details = {"author": person, "committer": person, "comment_count": 0, "message": "A change"}
        return {
            **_links(reference(commit.sha)["url"], "html comments"),
            "sha": commit.sha,
            "node_id": commit.sha,
            "commit": {**details, "tree": reference(commit.sha), "url": self._api(repo)},
            "author": self.user("author"),
            "committer": self.user("author"),
            "parents": [reference(parent.sha) for parent in commit.parents],
        }

    def comparison(self, repo: state.Repo, base: state.Commit, merge_base: state.Commit) -> Json:
        return {
            **_links(f"{self._api(repo)}/compare", "html permalink diff patch"),
            **dict.fromkeys(["ahead_by", "behind_by", "total_commits"], 0),
            "base_commit": self.commit(repo, base),
            "merge_base_commit": self.commit(repo, merge_base),
            "status": "diverged",
            "commits": [],
        }

    def changed_file(
        self, repo: state.Repo, path: str, base: state.Commit, head: state.Commit
    ) -> Json:
        before, after = (c.files.get(path, b"").decode(errors="replace") for c in (base, head))
        diff = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="")
        return {
            "patch": "\n".join(list(diff)[2:]),
            **dict.fromkeys(["blob_url", "raw_url", "contents_url"], self._api(repo)),
            **dict.fromkeys(["additions", "deletions", "changes"], 1),
            "sha": head.sha,
            "filename": path,
            "status": "modified" if path in head.files else "removed",
        }

    def file(self, repo: state.Repo, path: str, data: bytes, inline: bool) -> Json:
        url = f"{self._api(repo)}/contents/{quote(path)}"
        return {
            **_links(url, "git html download"),
            "_links": dict.fromkeys(["git", "html", "self"], url),
            "type": "file",
            "name": path.rpartition("/")[2],
            "path": path,
            "sha": f"{zlib.crc32(data):040x}",
            "size": len(data),
            "encoding": "base64" if inline else "none",
            "content": base64.encodebytes(data).decode() if inline else "",
        }

    def run(self, run: state.Run) -> Json:
        links = "jobs logs check_suite cancel rerun artifacts workflow"
        return {
            **_node(run.id),
            **_links(f"{self._api(run.repo)}/actions/runs/{run.id}", links),
            **dict.fromkeys(["name", "display_title"], run.title or workflow_name(run.workflow)),
            **dict.fromkeys(["created_at", "updated_at"], stamp(run.created_at)),
            "html_url": f"{self._web(run.repo)}/actions/runs/{run.id}",
            "path": f".github/workflows/{run.workflow}",
            "workflow_id": run.repo.workflows[run.workflow],
            "run_number": run.id,
            "run_attempt": run.attempt,
            "event": run.event,
            "status": run.status,
            "conclusion": run.conclusion,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "head_commit": None,
            "actor": self.user(run.actor),
            "repository": self.repo(run.repo),
            "head_repository": self.repo(run.head_repo),
            # As for a fork, so that nothing comes to depend on it.
            "pull_requests": [],
        }

    def workflow(self, repo: state.Repo, file: str) -> Json:
        return {
            **_node(repo.workflows[file]),
            **_links(f"{self._api(repo)}/actions/workflows/{repo.workflows[file]}", "html badge"),
            **dict.fromkeys(["created_at", "updated_at"], LONG_AGO),
            "name": workflow_name(file),
            "path": f".github/workflows/{file}",
            "state": "disabled_manually" if file in repo.disabled_workflows else "active",
        }

    def job(self, run: state.Run, job: state.Job) -> Json:
        status = "completed" if job.conclusion else job.status
        step = {"name": job.step, "number": 1, "status": status, "conclusion": job.conclusion}
        has_steps = not job.is_check and status != "waiting"
        skipped = [{**step, "name": name, "conclusion": "skipped"} for name in job.skipped_steps]
        return {
            **_node(job.id),
            **_links(f"{self._api(run.repo)}/actions/jobs/{job.id}", "run check_run"),
            **dict.fromkeys(["completed_at", "runner_id", "runner_group_id", "runner_group_name"]),
            **dict.fromkeys(["created_at", "started_at"], stamp(job.started_at)),
            "html_url": f"{self._web(run.repo)}/actions/runs/{run.id}/job/{job.id}",
            "run_id": run.id,
            "run_attempt": job.attempt,
            "head_sha": run.sha,
            "head_branch": run.branch,
            "workflow_name": run.workflow,
            "name": job.name,
            "status": status,
            "conclusion": job.conclusion,
            "labels": [] if job.is_check else ["ubuntu-latest"],
            "runner_name": None if job.is_check else job.runner,
            "steps": [step, *skipped] if has_steps else [],
        }

    def artifact(self, repo: state.Repo, artifact: state.Artifact) -> Json:
        return {
            **_node(artifact.id),
            **_links(f"{self._api(repo)}/actions/artifacts/{artifact.id}", "archive_download"),
            **dict.fromkeys(["created_at", "updated_at"], stamp(artifact.created_at)),
            "name": artifact.name,
            "size_in_bytes": artifact.size or len(artifact.data),
            "expired": artifact.expired,
            "expires_at": None,
            "digest": artifact.digest,
        }

    def pull(self, pull: state.Pull) -> Json:
        def side(repo: state.Repo, branch: str, sha: str) -> Json:
            names = {"label": f"{repo.owner}:{branch}", "ref": branch, "sha": sha}
            return {**names, "repo": self.repo(repo), "user": self.user(repo.owner)}

        url = f"{self._api(pull.repo)}/pulls/{pull.number}"
        return {
            **self._issue_basics(pull),
            **_links(url, _PULL_LINKS),
            **dict.fromkeys(_PULL_COUNTS.split(), 0),
            **dict.fromkeys(_PULL_ABSENT.split()),
            **dict.fromkeys(["locked", "merged", "maintainer_can_modify"], False),
            "_links": {name: {"href": url} for name in _PULL_RELATIONS.split()},
            "html_url": f"{self._web(pull.repo)}/pull/{pull.number}",
            "labels": [],
            "draft": pull.draft,
            "merged_at": stamp(pull.repo.commits[pull.merged_as].date) if pull.merged_as else None,
            "mergeable_state": "unknown",
            "head": side(pull.head_repo, pull.branch, pull.sha),
            "base": side(pull.repo, pull.base, pull.repo.branches[pull.base]),
        }

    def issue(self, issue: state.Issue) -> Json:
        url = f"{self._api(issue.repo)}/issues/{issue.number}"
        pull = {"pull_request": _links(url, "diff html patch")}
        return {
            **self._issue_basics(issue),
            **_links(url, "comments events html labels repository"),
            **dict.fromkeys(["assignee", "closed_at", "milestone"]),
            **(pull if isinstance(issue, state.Pull) else {}),
            "comments": len(issue.comments),
            "labels": [],
            "locked": False,
            "performed_via_github_app": self.app(issue.app_id, "app") if issue.app_id else None,
        }

    def comment(self, repo: state.Repo, comment: state.Comment) -> Json:
        return {
            **_node(comment.id),
            **_links(f"{self._api(repo)}/issues/comments/{comment.id}", "html issue"),
            **dict.fromkeys(["created_at", "updated_at"], stamp(comment.created_at)),
            "body": comment.body,
            "user": self.user(comment.author),
            "author_association": "NONE",
            "performed_via_github_app": self.app(comment.app_id, "app") if comment.app_id else None,
        }

    def check(self, repo: state.Repo, check: state.CheckRun) -> Json:
        url, fields = f"{self._api(repo)}/check-runs/{check.id}", check.fields
        output = {key: fields.get("output", {}).get(key) for key in ("title", "summary", "text")}
        return {
            **_node(check.id),
            **{
                key: fields.get(key) for key in ("name", "conclusion", "external_id", "details_url")
            },
            "url": url,
            "html_url": f"{self._web(repo)}/runs/{check.id}",
            "head_sha": check.sha,
            "status": fields.get("status", "queued"),
            "started_at": stamp(check.started_at),
            "completed_at": check.completed_at and stamp(check.completed_at),
            "output": {
                **output,
                "annotations_count": len(check.annotations),
                "annotations_url": url,
            },
            "check_suite": {"id": check.app_id},
            "app": self.app(check.app_id, check.app_slug),
            "pull_requests": [],
        }

    def status(self, repo: state.Repo, status: state.Status) -> Json:
        return {
            **_node(status.id),
            **dict.fromkeys(["created_at", "updated_at"], stamp(status.created_at)),
            "url": f"{self._api(repo)}/statuses/{status.sha}",
            "avatar_url": None,
            "context": status.context,
            "state": status.state,
            "description": status.description or None,
            "target_url": status.url or f"{self.url}/builds/{status.id}",
        }

    def status_event(self, repo: state.Repo, status: state.Status) -> Json:
        own = {k: v for k, v in self.status(repo, status).items() if k not in ("node_id", "url")}
        commit = self.commit(repo, repo.commits[status.sha])
        return {**own, "sha": status.sha, "name": repo.full_name, "commit": commit, "branches": []}

    def review(self, pull: state.Pull, at: datetime) -> Json:
        url = f"{self._web(pull.repo)}/pull/{pull.number}"
        return {
            **_node(int(at.timestamp())),
            **dict.fromkeys(["html_url", "pull_request_url"], url),
            "_links": {name: {"href": url} for name in ("html", "pull_request")},
            "user": self.user("maintainer"),
            "body": "",
            "state": "APPROVED",
            "submitted_at": stamp(at),
            "commit_id": pull.sha,
            "author_association": "MEMBER",
        }

    def annotation(self, given: Json) -> Json:
        blank = dict.fromkeys(["start_column", "end_column", "title", "raw_details"])
        return {**blank, "blob_href": self.url, **given}

    def reaction(self, login: str, content: str) -> Json:
        return {**_node(1), "user": self.user(login), "content": content, "created_at": LONG_AGO}

    def _issue_basics(self, issue: state.Issue) -> Json:
        return {
            **_node(issue.repo.id * 1000 + issue.number),
            **{key: getattr(issue, key) for key in ("number", "title", "body", "state")},
            **dict.fromkeys(["created_at", "updated_at"], LONG_AGO),
            "user": self.user(issue.author),
            "author_association": "NONE",
        }

    def _api(self, repo: state.Repo) -> str:
        return f"{self.url}/repos/{repo.full_name}"

    def _web(self, repo: state.Repo) -> str:
        return f"{self.url}/{repo.full_name}"
