"""Check runs and commit statuses, with the limits that GitHub's API description leaves out."""

import json
from datetime import datetime
from functools import partial

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from handlers.demo.standin.protocol import by_id, hub, paged, refuse, repo_for
from handlers.demo.standin.state import CheckRun, Json, Repo

routes = Blueprint("checks", __name__)

_STATES = ("pending", "success", "failure", "error")
_TEXT_BYTES = 65_535
_BUTTON_LENGTHS = {"label": 20, "description": 40, "identifier": 20}


@routes.post("/check-runs")
def create() -> ResponseReturnValue:
    repo, body = repo_for("checks", "write"), request.get_json()
    if body.get("head_sha") not in repo.commits or not body.get("name"):
        refuse(422, "No commit found for the SHA, or no name given")
    check = CheckRun(body["head_sha"], hub().app_id, hub().slug, repo.tick(), {})
    _write(repo, check, body)
    repo.checks.append(check)
    return hub().shapes.check(repo, check), 201


@routes.patch("/check-runs/<int:check_id>")
def update(check_id: int) -> ResponseReturnValue:
    repo, body = repo_for("checks", "write"), request.get_json()
    check = by_id(repo.checks, check_id)
    if check.app_id != hub().app_id:
        refuse(403, "Invalid app_id: a check run can only be updated by the App that made it")
    if check.fields.get("conclusion") and body.get("status", "completed") != "completed":
        refuse(422, "A completed check run cannot be reopened")
    _write(repo, check, body)
    return hub().shapes.check(repo, check)


@routes.get("/commits/<sha>/check-runs")
def of_commit(sha: str) -> ResponseReturnValue:
    repo, query = repo_for("checks"), request.args
    listed = [
        check
        for check in repo.checks
        if check.sha == sha and query.get("app_id", check.app_id, int) == check.app_id
        if query.get("check_name") in (None, check.fields["name"])
    ]
    if query.get("filter") != "all":
        listed = list({(check.app_id, check.fields["name"]): check for check in listed}.values())
    return paged(listed[::-1], partial(hub().shapes.check, repo), "check_runs")


@routes.get("/commits/<sha>/status")
def combined_status(sha: str) -> ResponseReturnValue:
    repo, shapes = repo_for("statuses"), hub().shapes
    newest = list({each.context: each for each in repo.statuses if each.sha == sha}.values())
    states = {each.state for each in newest} or {"pending"}
    state = "failure" if states & {"failure", "error"} else min(states)
    about = {"state": state, "sha": sha, "repository": shapes.repo(repo)}
    links = dict.fromkeys(["url", "commit_url"], request.base_url)
    response = paged(newest, partial(shapes.status, repo), "statuses")
    response.set_data(json.dumps(response.get_json() | about | links))
    return response


@routes.post("/statuses/<sha>")
def create_status(sha: str) -> ResponseReturnValue:
    repo, body = repo_for("statuses", "write"), request.get_json()
    if sha not in repo.commits or body.get("state") not in _STATES:
        refuse(422, "No commit found for the SHA, or the state is not valid")
    details = (body.get(key) or "" for key in ("description", "target_url"))
    repo.set_status(sha, body.get("context", "default"), body["state"], *details)
    return {**hub().shapes.status(repo, repo.statuses[-1]), "creator": None}, 201


@routes.get("/check-runs/<int:check_id>/annotations")
def annotations(check_id: int) -> ResponseReturnValue:
    repo = repo_for("checks")
    job = next((job for run in repo.runs for job in run.jobs if job.id == check_id), None)
    place = {"path": ".github", "start_line": 1, "end_line": 1, "annotation_level": "failure"}
    if job:
        return paged([{**place, "message": m} for m in job.annotations], hub().shapes.annotation)
    return paged(by_id(repo.checks, check_id).annotations, hub().shapes.annotation)


def _write(repo: Repo, check: CheckRun, body: Json) -> None:
    output, buttons = body.get("output", {}), body.get("actions", [])
    added = output.get("annotations", [])
    broken = {
        "conclusion": body.get("status") == "completed" and not body.get("conclusion"),
        "summary": len(output.get("summary", "").encode()) > _TEXT_BYTES,
        "text": len(output.get("text", "").encode()) > _TEXT_BYTES,
        "annotations": len(added) > 50,
        "annotation title": any(len(each.get("title", "")) > 255 for each in added),
        "annotation message": any(not 0 < len(a["message"].encode()) <= _TEXT_BYTES for a in added),
        "actions": len(buttons) > 3
        or any(len(b[key]) > most for b in buttons for key, most in _BUTTON_LENGTHS.items()),
    }
    if wrong := [name for name, is_broken in broken.items() if is_broken]:
        refuse(422, f"Validation Failed: {', '.join(wrong)}")
    check.fields = check.fields | body | ({"status": "completed"} if body.get("conclusion") else {})
    check.annotations += added
    if body.get("conclusion"):
        given = body.get("completed_at")
        check.completed_at = datetime.fromisoformat(given) if given else repo.tick()
