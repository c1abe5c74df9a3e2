"""Where other CIs' builds join GitHub's runs, with their jobs, artifacts and logs."""

import heapq
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import IO, TYPE_CHECKING

from bot.github.actions import Actions
from bot.github.errors import NotFoundError, TooLargeError
from bot.model.builds import Build, Upload, latest_attempts
from bot.model.ci import Artifact, Job, PullRequest, Run, is_sent
from bot.results.names import role_of

if TYPE_CHECKING:
    from bot.store.builds import Builds

_RECENT, _RECENT_PULLS, _RECENT_BUILDS = timedelta(days=14), 3, 200


@dataclass(frozen=True, kw_only=True)
class ActionsAndBuilds(Actions):
    """A pipeline is a workflow, a build is a run, and an upload is a job with its artifact."""

    builds: "Builds"

    def run(self, run_id: int) -> Run:
        if not is_sent(run_id):
            return super().run(run_id)
        return self.build(run_id).as_run(self.builds.repo_id)

    def runs(
        self,
        *,
        workflow: int | str | None = None,
        sha: str | None = None,
        branch: str | None = None,
        event: str | None = None,
        most: int = 300,
    ) -> Iterator[Run]:
        theirs = super().runs(workflow=workflow, sha=sha, branch=branch, event=event, most=most)
        if isinstance(workflow, str):
            return theirs
        equal = {"workflow_id": workflow, "sha": sha, "branch": branch, "event": event}
        listed = latest_attempts(self.builds.listed(most, held=False, **equal))
        sent = [build.as_run(self.builds.repo_id) for build in listed]
        if workflow and is_sent(workflow):
            return iter(sent)
        return heapq.merge(theirs, sent, key=lambda run: run.created_at, reverse=True)

    def workflow_ids(self) -> list[int]:
        return [*super().workflow_ids(), *self.builds.workflow_ids()]

    def jobs(self, run_id: int) -> list[Job]:
        if not is_sent(run_id):
            return super().jobs(run_id)
        jobs, times = [], Counter[str]()
        for each in self.builds.uploads(self.build(run_id)):
            times[each.name] += 1
            conclusion = "failure" if each.failed else "success"
            jobs.append(Job(each.id, times[each.name], each.name, True, conclusion, None, each.url))
        return jobs

    def artifacts(self, run_id: int) -> list[Artifact]:
        if not is_sent(run_id):
            return super().artifacts(run_id)
        uploads = self.builds.uploads(self.build(run_id))
        return [_artifact(each) for each in uploads if each.has_results or each.log_size]

    def download(self, artifact: Artifact, target: IO[bytes], most: int) -> None:
        """Gives an upload's results. Where it has none, its log may list the tests."""
        if not artifact.is_sent:
            return super().download(artifact, target, most)
        if artifact.size > most:
            raise TooLargeError
        try:
            if (upload := self.builds.upload(int(artifact.id))) is None:
                raise FileNotFoundError
            if upload.size:
                return target.writelines(self.builds.read(upload, "results"))
            with zipfile.ZipFile(target, "w") as archive:
                if upload.log_size:
                    with archive.open("console.log", "w", force_zip64=True) as log:
                        log.writelines(self.builds.read(upload, "log"))
        except FileNotFoundError:
            raise NotFoundError(410, "the upload is gone") from None

    def log(self, job_id: int, most: int) -> bytes | None:
        if not is_sent(job_id):
            return super().log(job_id, most)
        upload = self.builds.upload(job_id)
        try:
            pieces = self.builds.read(upload, "log") if upload and upload.log_size else ()
            return b"".join(pieces)[-most:]
        except FileNotFoundError:
            return b""

    def usual_pipelines(self, pull: PullRequest, now: datetime) -> list[Build]:
        """Gives a build of each pipeline that reported on half of the last pull requests."""
        recent = [
            build
            for build in self.builds.listed(_RECENT_BUILDS, base_branch=pull.base_branch)
            if build.sha != pull.head_sha and now - build.created_at < _RECENT
        ]
        # Revoking a token that was misused also ends the wait for the pipelines that it made up.
        tokens = self.builds.live_tokens() if recent else set()
        return _on_half([build for build in recent if build.token_id in tokens])

    def build(self, run_id: int) -> Build:
        for build in self.builds.listed(1, id=run_id, held=False):
            return build
        raise NotFoundError(404, "the build is gone")


def _on_half(builds: Sequence[Build]) -> list[Build]:
    pulls = list(dict.fromkeys(build.pull_request for build in builds))[:_RECENT_PULLS]
    reported = {(b.pipeline, b.pull_request) for b in builds if b.pull_request in pulls}
    times = Counter(pipeline for pipeline, _ in reported)
    newest = {build.pipeline: build for build in reversed(builds)}
    return [newest[name] for name in sorted(times) if 2 * times[name] >= len(pulls)]


def _artifact(upload: Upload) -> Artifact:
    return Artifact(
        str(upload.id),
        upload.name,
        upload.size or upload.log_size,
        upload.created_at,
        expired=not upload.folder,
        found_no_files=upload.has_results and not upload.size,
        promises_results=upload.has_results and role_of(upload.name) != "by_product",
    )
