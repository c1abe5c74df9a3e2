"""Taking in what a job of another CI sends. What it says of its commit is checked with GitHub."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import IO, Any

from bot.gather.run_lists import Branches
from bot.github.errors import NotFoundError
from bot.github.repository import RepoApi
from bot.model.builds import Build, Token, Upload, links_to, mark_of, sent_id
from bot.model.caching import cached_property
from bot.model.ci import PullRequest
from bot.model.stored import digest
from bot.model.tasks import Task
from bot.results.names import stable_name
from bot.store.builds import Part
from bot.store.repositories import RepoStore
from bot.tasks.builds import checks_on, end_build
from bot.tasks.perform import Services, installed_repository

_MOST_BUILDS, _MOST_UPLOADS = 100, 5000
_QUEUE = "gh-readonly-queue/"


class RejectedError(Exception):
    """Nothing was stored. `status` is that of our answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Claim:
    """What the sender says. Its form has been checked, and its truth has not."""

    pipeline: str
    build: str
    sha: str
    # Of the commit that was checked out, if that is a merge.
    parents: Sequence[str]
    branch: str
    pull_request: int | None
    url: str
    job_url: str
    statuses: Sequence[str]
    # Empty where it only ends the build.
    name: str
    has_results: bool
    failed: bool
    is_retry: bool
    is_scheduled: bool
    is_last: bool


@dataclass(frozen=True)
class Intake:
    services: Services
    # Any task of the token's repository.
    here: Task
    token: Token
    claim: Claim
    now: datetime

    def take(self, files: Mapping[Part, IO[bytes]]) -> tuple[Build, list[Task]]:
        """Stores the upload, and gives its build and the tasks to queue. It is safe to repeat."""
        claim, builds = self.claim, self._store.builds
        if claim.pull_request is None and not self.token.baselines:
            raise RejectedError(
                403,
                f"this token may send results only for pull requests, and not for the branch "
                f"{claim.branch}. That takes one made with `paritybot token create --baselines`",
            )
        build = self._known_build() or self._new_build()
        earlier = builds.uploads(build)
        if claim.name:
            build = self._add(build, claim, files, earlier)
        elif not earlier and not build.conclusion:
            # A build that ends with nothing must not pass for one whose tests passed.
            build = self._add(build, replace(claim, name="results", has_results=True), {}, earlier)
        if claim.is_last and not self._awaits_its_status(build):
            end_build(builds, build, "success", self.now)
        is_routine = bool(earlier) and not (claim.is_last or claim.failed)
        [build] = builds.listed(id=build.id, attempt=build.attempt)
        tasks = [replace(self.here.then("commit", build.sha), routine=is_routine)]
        return build, tasks + [self.here.then("run", build.id)] * (build.event == "schedule")

    @cached_property
    def _store(self) -> RepoStore:
        return self.services.store.of(self.here.repo_id)

    @cached_property
    def _github(self) -> RepoApi:
        return installed_repository(self.services, self.here, self.now)

    def _awaits_its_status(self, build: Build) -> bool:
        """Whether only its own status may end it, since a replaced upload may have been a failure.

        Whoever holds a pull request's token can replace one, but cannot post the status.
        """
        names = [stable_name(each.name) for each in self._store.builds.uploads(build)]
        is_in_doubt = bool(build.pull_request) and len(set(names)) < len(names)
        return is_in_doubt and build.is_going(checks_on(self._github, build.sha))

    def _add(
        self, build: Build, claim: Claim, files: Mapping[Part, IO[bytes]], earlier: Sequence[Upload]
    ) -> Build:
        measured = {part: _measured(file) for part, file in files.items()}
        content = digest([sorted(measured.items()), claim.failed, claim.has_results], 64)
        same_job = [each.digest for each in earlier if each.name == claim.name]
        if same_job[-1:] == [content]:
            return build
        if len(earlier) >= _MOST_UPLOADS:
            raise RejectedError(400, f"a build takes at most {_MOST_UPLOADS:,} uploads")
        if build.conclusion and claim.is_retry:
            build = self._begin(replace(build, attempt=build.attempt + 1, conclusion=None))
        upload_id = sent_id(build.id, claim.name, len(same_job), content)
        sizes = {part: size for part, (size, _) in measured.items()}
        if not build.conclusion:
            upload = Upload(
                id=upload_id,
                build_id=build.id,
                attempt=build.attempt,
                name=claim.name,
                failed=claim.failed,
                has_results=claim.has_results,
                size=sizes.get("results", 0),
                log_size=sizes.get("log", 0),
                digest=content,
                # A job is known by its address, so each needs its own. Buildbot's have a #.
                url=claim.job_url or f"{build.url}{'?' if '#' in build.url else '#'}{upload_id}",
                folder=self._store.builds.keep_files(files),
                created_at=self.now,
            )
            if self._store.builds.add(build, upload):
                return build
        raise RejectedError(
            409,
            f"build {build.number} of {build.pipeline} has ended, and cannot be changed. "
            "Send --last only after every other job, and --retry from a job that is run again",
        )

    def _known_build(self) -> Build | None:
        """Finds the build without asking GitHub, as all but its first job can."""
        claim = self.claim
        listed = self._store.builds.listed(pipeline=claim.pipeline, number=claim.build)
        for build in listed:
            is_same = build.pull_request == claim.pull_request and claim.branch in (
                "",
                build.branch,
            )
            if is_same and claim.sha in (build.sha, build.tested):
                return build
        return None

    def _new_build(self) -> Build:
        claim = self.claim
        place = self._on_pull(claim.pull_request) if claim.pull_request else self._on_branch()
        identity = claim.pipeline, claim.build, claim.pull_request, claim.branch, place["sha"]
        build_id = sent_id(self.here.repo_id, *identity)
        # Each job of a Jenkins build may make a merge commit of its own.
        for build in self._store.builds.listed(1, id=build_id):
            return build
        return self._begin(
            Build(
                id=build_id,
                attempt=1,
                pipeline=claim.pipeline,
                number=claim.build,
                tested=claim.sha,
                pull_request=claim.pull_request,
                url=claim.url or f"{self._github.repo.url}/commit/{place['sha']}",
                token_id=self.token.id,
                statuses=list(claim.statuses),
                old_endings=[],
                held=False,
                created_at=self.now,
                updated_at=self.now,
                **place,
            )
        )

    def _begin(self, build: Build) -> Build:
        on_commit = self._store.builds.listed(sha=build.sha)
        # A branch's commit may have a nightly for as long as nothing else is pushed.
        if build.pull_request and sum(bool(b.pull_request) for b in on_commit) >= _MOST_BUILDS:
            raise RejectedError(400, f"a pull request's commit takes at most {_MOST_BUILDS} builds")
        is_later = any(
            each.pipeline == build.pipeline and (each.id, each.attempt) != (build.id, build.attempt)
            for each in on_commit
        )
        ended = [c for c in build.own_checks(checks_on(self._github, build.sha)) if c.conclusion]
        held = is_later and bool(build.pull_request)
        build = replace(
            build, old_endings=list(map(mark_of, ended)), held=held, updated_at=self.now
        )
        self._store.builds.begin(build)
        return build

    def _on_branch(self) -> dict[str, Any]:
        sha, branch, repo = self.claim.sha, self.claim.branch, self._github.repo
        if not Branches(self._github, self._store.seen).has(branch, sha):
            raise RejectedError(422, f"GitHub does not have commit {sha} on the branch {branch}")
        event = "schedule" if self.claim.is_scheduled else "push"
        return {
            "event": "merge_group" if branch.startswith(_QUEUE) else event,
            "sha": sha,
            "branch": branch,
            "head_repo_id": repo.id,
            "head_owner": repo.full_name.partition("/")[0],
            "base_branch": "",
            "base_sha": "",
        }

    def _on_pull(self, number: int) -> dict[str, Any]:
        code, repo = self._github.code, self._github.repo
        try:
            pull = code.pull(number)
        except NotFoundError:
            raise RejectedError(422, f"{repo.full_name} has no pull request {number}") from None
        self._store.seen.saw_pull(number, pull.head_sha, self.now)
        head, merged_with = self._head_and_base(pull)
        # The newest commit of the base branch that the tested code holds.
        base = merged_with and code.merge_base(pull.base_branch, merged_with)
        is_ours = pull.head_repo_id == repo.id
        return {
            "event": "pull_request",
            "sha": head,
            "branch": pull.head_branch,
            "head_repo_id": pull.head_repo_id,
            "head_owner": repo.full_name.partition("/")[0] if is_ours else pull.author,
            "base_branch": pull.base_branch,
            "base_sha": base or code.merge_base(pull.base_branch, head) or pull.base_sha,
        }

    def _head_and_base(self, pull: PullRequest) -> tuple[str, str]:
        """Finds which of the pull request's heads was tested, and what it was merged with."""
        claim, branches = self.claim, Branches(self._github, self._store.seen)
        heads = self._store.seen.heads_of(pull.number)
        if head := next((sha for sha in (claim.sha, *claim.parents) if sha in heads), None):
            others = [sha for sha in claim.parents if sha != head and head in claim.parents]
            return head, "".join(others[:1])
        # A merge that the CI made itself. Guessing could credit a new push with the last's results.
        if not claim.parents and not branches.shas(claim.sha, 1):
            checks = checks_on(self._github, pull.head_sha) if len(heads) > 1 else []
            if len(heads) == 1 or any(links_to(check, claim.url) for check in checks):
                return pull.head_sha, "".join(branches.shas(pull.base_branch, 1))
        raise RejectedError(
            422,
            f"commit {claim.sha} is not a head of pull request {pull.number}, nor a merge of one. "
            "Give the head that was tested with --sha",
        )


def _measured(file: IO[bytes]) -> tuple[int, str]:
    """Gives its size and its hash."""
    file.seek(0)
    hashed = hashlib.sha256()
    while piece := file.read(1 << 20):
        hashed.update(piece)
    return file.tell(), hashed.hexdigest()
