"""Workflow runs, their jobs, artifacts and logs."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import IO, NamedTuple
from urllib.parse import quote

from bot.github.errors import RefusedError
from bot.github.transport import Json, Transport, time_of
from bot.model.caching import cached_property
from bot.model.ci import PAUSED, Artifact, Job, Run


class _Workflow(NamedTuple):
    file: str
    name: str
    is_disabled: bool


@dataclass(frozen=True)
class Actions:
    api: Transport
    path: str
    # Without, a run keeps the name that it gives, which saves a call.
    names_workflows: bool = True

    def run(self, run_id: int) -> Run:
        return self._named(_run(self.api.get(f"{self.path}/actions/runs/{run_id}")))

    def runs(
        self,
        *,
        workflow: int | str | None = None,
        sha: str | None = None,
        branch: str | None = None,
        event: str | None = None,
        most: int = 300,
    ) -> Iterator[Run]:
        """Gives the runs that match, newest first."""
        scope = "runs" if workflow is None else f"workflows/{quote(str(workflow), safe='')}/runs"
        path = f"{self.path}/actions/{scope}"
        found = self.api.listed(
            _run, path, "workflow_runs", most, head_sha=sha, branch=branch, event=event
        )
        return map(self._named, found)

    def is_readable(self) -> bool:
        """Tells whether these credentials may read the runs.

        Bad ones are no answer, and are raised.
        """
        try:
            self.api.get(f"{self.path}/actions/runs", per_page=1)
        except RefusedError as error:
            if error.status == 401:
                raise
            return False
        return True

    def workflow_ids(self) -> list[int]:
        return list(self._workflows)

    def workflow_id(self, file: str) -> int | None:
        return next((number for number, own in self._workflows.items() if own.file == file), None)

    def workflow_files(self) -> list[str]:
        return [workflow.file for workflow in self._workflows.values()]

    def disabled_workflows(self) -> set[str]:
        return {workflow.file for workflow in self._workflows.values() if workflow.is_disabled}

    @cached_property
    def _workflows(self) -> dict[int, _Workflow]:
        """Gives the workflows by id. One that a ruleset requires is not among them."""
        try:
            return dict(self.api.listed(_workflow, f"{self.path}/actions/workflows", "workflows"))
        except RefusedError:
            return {}

    def _named(self, run: Run) -> Run:
        # `run-name` replaces a run's name, and may make it anything.
        known = self._workflows.get(run.workflow_id) if self.names_workflows else None
        return replace(run, name=known.name) if known and known.name else run

    def jobs(self, run_id: int) -> list[Job]:
        """Gives the jobs of every attempt, with each execution once."""
        path = f"{self.path}/actions/runs/{run_id}/jobs"
        return _without_copies(list(self.api.listed(_job, path, "jobs", filter="all")))

    def artifacts(self, run_id: int) -> list[Artifact]:
        path = f"{self.path}/actions/runs/{run_id}/artifacts"
        return list(self.api.listed(_artifact, path, "artifacts"))

    def download(self, artifact: Artifact, target: IO[bytes], most: int) -> None:
        self.api.download(f"{self.path}/actions/artifacts/{artifact.id}/zip", target, most)

    def log(self, job_id: int, most: int) -> bytes | None:
        """Gives the last `most` bytes: none if gone or withheld, and None if it may come."""
        log = io.BytesIO()
        try:
            self.api.download(f"{self.path}/actions/jobs/{job_id}/logs", log, most, keep_end=True)
        except RefusedError as error:
            return None if error.status == 404 else b""
        return log.getvalue()

    def rerun_failed_jobs(self, run_id: int) -> None:
        self.api.write("POST", f"{self.path}/actions/runs/{run_id}/rerun-failed-jobs", {})

    def rerun_job(self, job: Job) -> None:
        """Runs it again, with the jobs that depend on it. Only the last attempt's id will do."""
        self.api.write("POST", f"{self.path}/actions/jobs/{job.copy_id or job.id}/rerun", {})

    def dispatch(self, workflow: str, ref: str, inputs: Mapping[str, str]) -> int | None:
        """Gives the new run's id, which older Enterprise Servers do not give."""
        path = f"{self.path}/actions/workflows/{quote(workflow, safe='')}/dispatches"
        body = {"ref": ref, "inputs": dict(inputs)}
        try:
            details = self.api.write("POST", path, {**body, "return_run_details": True})
        except RefusedError as error:
            if "return_run_details" not in error.message:
                raise
            details = self.api.write("POST", path, body)
        return int(details["workflow_run_id"]) if details else None


def _file_name(path: str) -> str:
    return path.partition("@")[0].rpartition("/")[2]


def _workflow(workflow: Json) -> tuple[int, _Workflow]:
    file, is_disabled = _file_name(workflow["path"]), workflow.get("state", "active") != "active"
    return workflow["id"], _Workflow(file, workflow.get("name") or "", is_disabled)


def _run(run: Json) -> Run:
    head = run.get("head_repository") or {}
    return Run(
        id=run["id"],
        attempt=run.get("run_attempt", 1),
        name=run.get("name") or _file_name(run["path"]),
        workflow=_file_name(run["path"]),
        workflow_id=run["workflow_id"],
        event=run["event"],
        status=run["status"] or "",
        conclusion=run["conclusion"],
        sha=run["head_sha"],
        branch=run["head_branch"] or "",
        repo_id=run["repository"]["id"],
        head_repo_id=head.get("id"),
        head_owner=(head.get("owner") or {}).get("login", ""),
        actor=(run.get("actor") or {}).get("login", ""),
        created_at=datetime.fromisoformat(run["created_at"]),
        url=run["html_url"],
        updated_at=time_of(run.get("updated_at")),
    )


def _job(job: Json) -> Job:
    steps = job.get("steps") or ()
    failed: Json = next((s for s in steps if s["conclusion"] in ("failure", "cancelled")), {})
    return Job(
        id=job["id"],
        attempt=job.get("run_attempt", 1),
        name=job["name"],
        finished=job["status"] == "completed",
        conclusion=job["conclusion"],
        started_at=time_of(job.get("started_at")),
        url=job.get("html_url") or "",
        runner=job.get("runner_name") or "",
        runner_label=", ".join(sorted(job.get("labels") or ())),
        failed_step=failed.get("name", ""),
        failed_at=time_of(failed.get("completed_at")),
        skipped_steps=tuple(step["name"] for step in steps if step["conclusion"] == "skipped"),
        bare=not (steps or job.get("runner_name") or job.get("labels")),
        is_paused=job["status"] in PAUSED,
    )


def _without_copies(jobs: Sequence[Job]) -> list[Job]:
    """A copy has its original's name, runner and start, but a new id and no annotations."""
    kept = {job.id: job for job in jobs}
    originals: dict[object, Job] = {}
    for job in sorted(jobs, key=lambda job: job.attempt):
        first = originals.setdefault((job.name, job.runner, job.started_at, job.conclusion), job)
        if first.attempt < job.attempt and job.started_at and job.finished:
            del kept[job.id]
            kept[first.id] = replace(first, copy_id=job.id, copy_attempt=job.attempt)
    return list(kept.values())


def _artifact(artifact: Json) -> Artifact:
    return Artifact(
        id=str(artifact["id"]),
        name=artifact["name"],
        size=artifact["size_in_bytes"],
        created_at=time_of(artifact.get("created_at")) or datetime.fromtimestamp(0, UTC),
        expired=artifact["expired"],
        digest=artifact.get("digest"),
    )
