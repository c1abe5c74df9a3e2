"""Repositories, commits, pull requests and runs. What changes here is announced as an event."""

import hashlib
import io
import itertools
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]
Files = Mapping[str, str | bytes]
# The event's name, its action, the repository, and the things that it is about, by payload key.
Announce = Callable[[str, str, "Repo", Json], None]

ACTIONS_APP_ID = 15368

_ids = itertools.count(1000)


def new_id() -> int:
    return next(_ids)


def zipped(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@dataclass(eq=False)
class Commit:
    sha: str
    parents: list["Commit"]
    files: dict[str, bytes]
    date: datetime

    def ancestry(self) -> list["Commit"]:
        """Gives this commit and all before it, newest first."""
        seen, todo = {}, [self]
        while todo:
            if (commit := todo.pop()).sha not in seen:
                seen[commit.sha] = commit
                todo += commit.parents
        return sorted(seen.values(), key=lambda commit: commit.date, reverse=True)


@dataclass(eq=False)
class Artifact:
    name: str
    data: bytes
    created_at: datetime
    digest: str
    expired: bool = False
    # As listed, where that is to be more than `data`.
    size: int | None = None
    # While set, its download answers with this status, though it is listed.
    refusal: int | None = None
    id: int = field(default_factory=new_id)


@dataclass(eq=False)
class Job:
    name: str
    attempt: int
    conclusion: str | None
    started_at: datetime
    log: str | bytes = ""
    step: str = "Run tests"
    runner: str = "runner-1"
    annotations: Sequence[str] = ()
    # While set, its log answers with this status.
    refusal: int | None = None
    # A check that a reporter action made, which GitHub lists among the jobs.
    is_check: bool = False
    skipped_steps: Sequence[str] = ()
    # Until it has a conclusion. `waiting` is for a reviewer of its environment.
    status: str = "in_progress"
    id: int = field(default_factory=new_id)


@dataclass(eq=False)
class Run:
    repo: "Repo"
    head_repo: "Repo"
    sha: str
    branch: str
    workflow: str
    event: str
    actor: str
    created_at: datetime
    status: str = "in_progress"
    conclusion: str | None = None
    attempt: int = 1
    # What the workflow's `run-name` gives.
    title: str = ""
    # Whether the search index has it. Filtered lists come from there.
    indexed: bool = True
    # The index has it as it was at this status.
    indexed_as: str | None = None
    inputs: Json = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)
    # For each attempt after the first, the jobs that were asked for.
    restarts: list[list[str]] = field(default_factory=list)
    id: int = field(default_factory=new_id)

    def upload(self, name: str, content: Files | bytes) -> Artifact:
        data = content if isinstance(content, bytes) else zipped(content)
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        self.artifacts.append(Artifact(name, data, self.repo.tick(), digest))
        return self.artifacts[-1]

    def job(self, name: str, conclusion: str | None = "success", **details: Any) -> Job:
        self.jobs.append(Job(name, self.attempt, conclusion, self.repo.tick(), **details))
        return self.jobs[-1]

    def finish(self, conclusion: str | None = None) -> "Run":
        failed = any(
            job.conclusion == "failure" for job in self.jobs if job.attempt == self.attempt
        )
        self.status = "completed"
        self.conclusion = conclusion or ("failure" if failed else "success")
        self.repo.announce("workflow_run", "completed", self.repo, {"workflow_run": self})
        return self

    def await_approval(self, name: str) -> Job:
        """Adds a job whose environment needs a reviewer. No `workflow_run` event tells of that."""
        self.status = "waiting"
        job = self.job(name, None, status="waiting", runner="")
        fields = {"name": name, "status": "waiting"}
        check = CheckRun(self.sha, ACTIONS_APP_ID, "github-actions", job.started_at, fields)
        self.repo.announce("check_run", "created", self.repo, {"check_run": check})
        return job

    def latest_jobs(self) -> list[Job]:
        return list({job.name: job for job in self.jobs}.values())

    def restart(self, jobs: Sequence[str] = ()) -> "Run":
        """Begins another attempt, of these jobs or of all. The others are copied into it."""
        self.restarts.append(list(jobs))
        self.attempt += 1
        self.jobs += [
            replace(job, id=new_id(), attempt=self.attempt, log="", annotations=())
            for job in self.latest_jobs()
            if jobs and job.name not in jobs
        ]
        self.status, self.conclusion = "in_progress", None
        self.repo.displace_for(self)
        self.repo.announce("workflow_run", "in_progress", self.repo, {"workflow_run": self})
        return self


@dataclass(eq=False)
class Comment:
    body: str
    author: str
    created_at: datetime
    app_id: int | None = None
    reactions: list[str] = field(default_factory=list)
    id: int = field(default_factory=new_id)


@dataclass(eq=False)
class Issue:
    repo: "Repo"
    number: int
    author: str
    title: str = "A change"
    body: str = ""
    state: str = "open"
    app_id: int | None = None
    comments: list[Comment] = field(default_factory=list)

    def comment(self, body: str, author: str, app_id: int | None = None) -> Comment:
        comment = Comment(body, author, self.repo.tick(), app_id)
        self.comments.append(comment)
        about = {"issue": self, "comment": comment, "sender": author}
        self.repo.announce("issue_comment", "created", self.repo, about)
        return comment


@dataclass(eq=False, kw_only=True)
class Pull(Issue):
    head_repo: "Repo"
    branch: str
    base: str
    sha: str
    merged_as: str | None = None
    draft: bool = False
    # When each review was given.
    reviews: list[datetime] = field(default_factory=list)

    def merge(self) -> str:
        files = self.repo.commits[self.sha].files
        self.merged_as, self.state = self.repo.commit(self.base, files, self.sha), "closed"
        return self.merged_as

    def push(self, files: Files | None = None) -> str:
        self.sha = self.head_repo.commit(self.branch, files)
        self.repo.announce("pull_request", "synchronize", self.repo, {"pull_request": self})
        return self.sha

    def start_run(self, workflow: str = "ci.yml", **details: Any) -> Run:
        own = {"event": "pull_request", "head_repo": self.head_repo, "actor": self.author}
        return self.repo.start_run(self.branch, workflow, **{"sha": self.sha, **own, **details})


@dataclass(eq=False)
class CheckRun:
    sha: str
    app_id: int
    app_slug: str
    started_at: datetime
    # As last written, in the API's own keys.
    fields: Json
    annotations: list[Json] = field(default_factory=list)
    completed_at: datetime | None = None
    id: int = field(default_factory=new_id)


@dataclass(eq=False)
class Status:
    sha: str
    context: str
    state: str
    description: str
    created_at: datetime
    url: str = ""
    id: int = field(default_factory=new_id)


@dataclass(eq=False)
class Repo:
    full_name: str
    announce: Announce
    installation_id: int | None = None
    private: bool = False
    default_branch: str = "main"
    # By login: admin, write, read or none.
    roles: dict[str, str] = field(default_factory=dict)
    clock: datetime = field(default_factory=lambda: datetime.now(UTC) - timedelta(hours=1))
    # A fork shares these with its parent.
    commits: dict[str, Commit] = field(default_factory=dict)
    branches: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    workflows: dict[str, int] = field(default_factory=dict)
    # The files that an organisation's ruleset requires. They run, and are not the repository's.
    required_workflows: set[str] = field(default_factory=set)
    # The files whose `concurrency` group is the workflow and the ref, with `cancel-in-progress`.
    exclusive_workflows: set[str] = field(default_factory=set)
    # While set, new runs do not reach the search index.
    stale_lists: bool = False
    # A larger page of a run's jobs or artifacts answers 502.
    heaviest_page: int = 100
    runs: list[Run] = field(default_factory=list)
    issues: dict[int, Issue] = field(default_factory=dict)
    checks: list[CheckRun] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)
    disabled_workflows: set[str] = field(default_factory=set)
    # The entries of the Actions cache, oldest first: each one's key and the ref that wrote it.
    caches: list[tuple[str, str]] = field(default_factory=list)
    former_names: list[str] = field(default_factory=list)
    id: int = field(default_factory=new_id)

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]

    def tick(self) -> datetime:
        """GitHub's times are whole seconds, and no two here are equal."""
        self.clock = self.clock.replace(microsecond=0) + timedelta(seconds=2)
        return self.clock

    def resolve(self, ref: str) -> Commit | None:
        if sha := self.branches.get(ref) or self.tags.get(ref):
            return self.commits[sha]
        return next(
            (c for sha, c in list(self.commits.items()) if len(ref) > 6 and sha.startswith(ref)),
            None,
        )

    def commit(
        self, branch: str = "main", files: Files | None = None, merge: str | None = None
    ) -> str:
        """A new branch starts at the default branch."""
        parent = self.resolve(branch) or self.resolve(self.default_branch)
        parents = [commit for commit in (parent, merge and self.resolve(merge)) if commit]
        added = {n: c.encode() if isinstance(c, str) else c for n, c in (files or {}).items()}
        sha = hashlib.sha1(f"{self.full_name} {branch} {len(self.commits)}".encode()).hexdigest()
        date = max([self.tick(), *(commit.date + timedelta(seconds=1) for commit in parents)])
        self.commits[sha] = Commit(sha, parents, (parent.files if parent else {}) | added, date)
        self.branches[branch] = sha
        return sha

    def fork(self, owner: str) -> "Repo":
        name = f"{owner}/{self.full_name.partition('/')[2]}"
        return Repo(name, self.announce, commits=self.commits, branches=dict(self.branches))

    def open_pull(
        self,
        branch: str = "feature",
        files: Files | None = None,
        *,
        base: str = "main",
        author: str = "author",
        fork: "Repo | None" = None,
    ) -> Pull:
        head_repo = fork or self
        head_repo.branches.setdefault(branch, self.branches[base])
        sha, number = head_repo.commit(branch, files), len(self.issues) + 1
        pull = Pull(self, number, author, head_repo=head_repo, branch=branch, base=base, sha=sha)
        self.issues[number] = pull
        self.announce("pull_request", "opened", self, {"pull_request": pull})
        return pull

    def start_run(
        self,
        branch: str = "main",
        workflow: str = "ci.yml",
        *,
        event: str = "push",
        sha: str | None = None,
        head_repo: "Repo | None" = None,
        actor: str = "maintainer",
        **details: Any,
    ) -> Run:
        self.workflows.setdefault(workflow, new_id())
        sha = sha or (head_repo or self).branches[branch]
        details.setdefault("indexed", not self.stale_lists)
        run = Run(
            self, head_repo or self, sha, branch, workflow, event, actor, self.tick(), **details
        )
        self.runs.append(run)
        self.displace_for(run)
        self.announce("workflow_run", "requested", self, {"workflow_run": run})
        return run

    def displace_for(self, run: Run) -> None:
        for other in list(self.runs) if run.workflow in self.exclusive_workflows else ():
            is_alike = (other.workflow, other.branch) == (run.workflow, run.branch)
            if is_alike and other is not run and other.status != "completed":
                other.finish("cancelled")

    def push_tag(self, tag: str, sha: str, workflow: str = "ci.yml") -> Run:
        self.tags[tag] = sha
        return self.start_run(tag, workflow, sha=sha)

    def enqueue(self, pull: Pull, workflow: str = "ci.yml", behind: Run | None = None) -> Run:
        """Starts the merge queue's run for it, on top of its base or of an earlier entry."""
        parent = behind.sha if behind else self.branches[pull.base]
        ref = f"gh-readonly-queue/{pull.base}/pr-{pull.number}-{parent}"
        self.branches[ref] = parent
        self.commit(ref, merge=pull.sha)
        return self.start_run(ref, workflow, event="merge_group")

    def merge_queued(self, pull: Pull, run: Run) -> None:
        """The queue's commit becomes the branch's."""
        self.branches[pull.base], pull.state = self.branches.pop(run.branch), "closed"
        group = {"head_sha": run.sha, "base_ref": f"refs/heads/{pull.base}"}
        self.announce("merge_group", "destroyed", self, {"merge_group": group})

    def pulls(self) -> Iterator[Pull]:
        return (issue for issue in list(self.issues.values()) if isinstance(issue, Pull))

    def other_check(self, sha: str, name: str, conclusion: str | None, output: Json) -> CheckRun:
        """Adds the check of another App, such as Jenkins. With no conclusion it is in progress."""
        status, now = "completed" if conclusion else "in_progress", self.tick()
        fields = {"name": name, "status": status, "conclusion": conclusion, "output": output}
        check = CheckRun(sha, 1, "other-ci", now, fields, completed_at=now if conclusion else None)
        self.checks.append(check)
        action = "completed" if conclusion else "created"
        self.announce("check_run", action, self, {"check_run": check})
        return check

    def set_status(
        self, sha: str, context: str, state: str, description: str = "", url: str = ""
    ) -> None:
        """Adds a commit status, such as Buildkite posts."""
        self.statuses.append(Status(sha, context, state, description, self.tick(), url))
        self.announce("status", "", self, {"status": self.statuses[-1]})

    def click(self, check: CheckRun, button: str, who: str) -> None:
        about = {"check_run": check, "requested_action": {"identifier": button}, "sender": who}
        self.announce("check_run", "requested_action", self, about)

    def rerequest(self, check: CheckRun) -> None:
        """Follows GitHub's own "Re-run" link."""
        self.announce("check_run", "rerequested", self, {"check_run": check})
