"""A repository's runs, jobs, artifacts and logs."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue

from handlers.demo.standin.protocol import by_id, found, hub, paged, refuse, repo_for
from handlers.demo.standin.shapes import stamp
from handlers.demo.standin.state import Repo, Run

routes = Blueprint("actions", __name__)

_MOST_LISTED = 1000
_MOST_INPUTS = 25
_FILTERS = {"actor", "branch", "check_suite_id", "created", "event", "head_sha", "status"}


@routes.get("/actions/workflows")
def workflows() -> ResponseReturnValue:
    repo = repo_for("actions")
    listed = [file for file in list(repo.workflows) if file not in repo.required_workflows]
    return paged(listed, partial(hub().shapes.workflow, repo), "workflows")


@routes.get("/actions/caches")
def caches() -> ResponseReturnValue:
    prefix = request.args.get("key", "")
    listed = [entry for entry in repo_for("actions").caches[::-1] if entry[0].startswith(prefix)]
    listed = [entry for entry in listed if request.args.get("ref") in (None, entry[1])]
    return paged(listed, lambda entry: {"key": entry[0], "ref": entry[1]}, "actions_caches")


@routes.get("/actions/runs")
@routes.get("/actions/workflows/<workflow>/runs")
def runs(workflow: str | None = None) -> ResponseReturnValue:
    repo, query = repo_for("actions"), request.args
    file = _workflow_file(repo, workflow) if workflow else None
    until = query.get("created", "<=9").removeprefix("<=")
    searched = bool(_FILTERS & query.keys())
    listed = [
        _as_indexed(run) if searched else run
        for run in sorted(repo.runs, key=lambda run: run.created_at, reverse=True)
        if file in (None, run.workflow) and stamp(run.created_at) <= until
        if query.get("head_sha", run.sha) == run.sha and query.get("event", run.event) == run.event
        if run.indexed or not searched
        if query.get("branch", run.branch) == run.branch
        if query.get("status", run.status) in (run.status, run.conclusion)
    ]
    return paged(listed[:_MOST_LISTED] if searched else listed, hub().shapes.run, "workflow_runs")


@routes.get("/actions/runs/<int:run_id>")
def run(run_id: int) -> ResponseReturnValue:
    return hub().shapes.run(by_id(repo_for("actions").runs, run_id))


@routes.get("/actions/runs/<int:run_id>/jobs")
def jobs(run_id: int) -> ResponseReturnValue:
    run = by_id(repo_for("actions").runs, run_id)
    _refuse_heavy_page(run.repo)
    every = request.args.get("filter") == "all"
    listed = [job for job in run.jobs if every or job.attempt == run.attempt]
    return paged(listed, partial(hub().shapes.job, run), "jobs")


@routes.get("/actions/runs/<int:run_id>/artifacts")
def artifacts(run_id: int) -> ResponseReturnValue:
    run = by_id(repo_for("actions").runs, run_id)
    _refuse_heavy_page(run.repo)
    return paged(run.artifacts, partial(hub().shapes.artifact, run.repo), "artifacts")


@routes.get("/actions/artifacts/<int:artifact_id>/zip")
def download(artifact_id: int) -> ResponseReturnValue:
    listed = (artifact for run in repo_for("actions").runs for artifact in run.artifacts)
    artifact = by_id(listed, artifact_id)
    if artifact.expired:
        refuse(410, "Artifact has expired")
    if artifact.refusal:
        refuse(artifact.refusal, "The artifact is not available")
    return _signed(artifact.data)


@routes.get("/actions/jobs/<int:job_id>/logs")
def log(job_id: int) -> ResponseReturnValue:
    listed = (job for run in repo_for("actions").runs for job in run.jobs)
    job = by_id(listed, job_id)
    if job.refusal:
        refuse(job.refusal, "The log is not available")
    text = found(job.log or None)
    return _signed(text if isinstance(text, bytes) else text.encode("utf-8-sig"))


@routes.post("/actions/runs/<int:run_id>/rerun-failed-jobs")
def rerun(run_id: int) -> ResponseReturnValue:
    run = by_id(repo_for("actions", "write").runs, run_id)
    if run.status != "completed" or run.conclusion == "success":
        refuse(403, "This workflow run cannot be retried")
    run.restart(
        [job.name for job in run.latest_jobs() if job.conclusion in ("failure", "cancelled")]
    )
    return {}, 201


@routes.post("/actions/jobs/<int:job_id>/rerun")
def rerun_job(job_id: int) -> ResponseReturnValue:
    runs = repo_for("actions", "write").runs
    run, job = found(next(((r, j) for r in runs for j in r.jobs if j.id == job_id), None))
    if run.status != "completed":
        refuse(403, "The workflow run containing this job is already running")
    if job not in run.latest_jobs():
        refuse(403, "Only jobs from the current attempt can be re-run")
    run.restart([job.name])
    return {}, 201


@routes.post("/actions/workflows/<workflow>/dispatches")
def dispatch(workflow: str) -> ResponseReturnValue:
    repo, body = repo_for("actions", "write"), request.get_json()
    file = _workflow_file(repo, workflow)
    if body["ref"] not in repo.branches:
        refuse(422, f"No ref found for: {body['ref']}")
    if "return_run_details" in body and not hub().returns_run_details:
        refuse(422, 'Invalid request. "return_run_details" is not a permitted key.')
    if len(body.get("inputs", {})) > _MOST_INPUTS:
        refuse(422, "Too many inputs")
    repo.clock = max(repo.clock, datetime.now(UTC))
    run = repo.start_run(
        body["ref"],
        file,
        event="workflow_dispatch",
        actor=hub().login,
        inputs=body.get("inputs", {}),
    )
    if not body.get("return_run_details"):
        return "", 204
    shape = hub().shapes.run(run)
    return {"workflow_run_id": run.id, "run_url": shape["url"], "html_url": shape["html_url"]}


def _as_indexed(run: Run) -> Run:
    return replace(run, status=run.indexed_as, conclusion=None) if run.indexed_as else run


def _workflow_file(repo: Repo, given: str) -> str:
    known = (file for file, number in list(repo.workflows.items()) if given in (file, str(number)))
    return found(next((file for file in known if file not in repo.required_workflows), None))


def _refuse_heavy_page(repo: Repo) -> None:
    if request.args.get("per_page", 30, int) > repo.heaviest_page:
        refuse(502, "Server Error")


def _signed(data: bytes) -> ResponseReturnValue:
    secret = secrets.token_urlsafe()
    hub().blobs[secret] = data
    return redirect(f"{hub().blob_url}/{secret}")
