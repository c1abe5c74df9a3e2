"""From an event to where to look. Nothing else in a payload is believed."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from bot.gather.trust import BRANCH_EVENTS, JOB_EVENTS, PULL_EVENTS, STANDALONE_EVENTS
from bot.model.ci import PAUSED, SeenRun, run_stage
from bot.model.tasks import Request, SubjectKey, Task, parse_subject
from bot.render.checks import ROLL_UP
from bot.tasks.commands.parse import find_command

Payload = Mapping[str, Any]

REPOSITORY_ACTIONS = ("renamed", "privatized", "publicized", "transferred", "edited")
_PULL_ACTIONS = ("opened", "reopened", "synchronize", "ready_for_review", "edited")
# With `workflow_run` and `status`, all that can lead to a task about a repository's work.
_HEEDED = {
    "pull_request": (*_PULL_ACTIONS, "closed"),
    "merge_group": ("checks_requested", "destroyed"),
    "check_suite": ("rerequested",),
    # Every job of Actions is a check that is `created`, so those are not worth sending again.
    "check_run": ("completed", "requested_action", "rerequested"),
    "issue_comment": ("created",),
}


def may_be_heeded(event: str, action: str | None) -> bool:
    """Tells whether it may lead to a task, as far as one can without its payload."""
    return event in ("workflow_run", "status") or action in _HEEDED.get(event, ())


def tasks_for(event: str, payload: Payload, delivery: str, now: datetime) -> list[Task]:
    """Gives its tasks, or raises KeyError, TypeError, ValueError or AttributeError if malformed."""
    if "installation" not in payload:
        return []
    installation, action = id_of(payload["installation"]), payload.get("action")
    if event in ("installation", "installation_repositories"):
        added = payload.get("repositories_added") or payload.get("repositories") or []
        starts = action in ("created", "added", "unsuspend")
        return [_backfill(installation, repo) for repo in added if starts]
    if "repository" not in payload:
        return []
    here = _backfill(installation, payload["repository"])
    match event, action:
        case "workflow_run", _:
            return run_tasks(here, _seen_run(payload))
        case "repository", _ if action in REPOSITORY_ACTIONS:
            # Any task reads the repository again, which mends what a late event has written.
            return [here.then("poll")]
        case "pull_request", _ if action in _PULL_ACTIONS:
            retitled = action == "edited" and "base" not in (payload.get("changes") or {})
            return [] if retitled else [here.then("pull", int(payload["pull_request"]["number"]))]
        case "merge_group", "checks_requested":
            return [here.then("commit", _sha(payload["merge_group"]))]
        case "merge_group", "destroyed" if payload.get("reason", "merged") == "merged":
            return [here.then("landed")]
        case "pull_request", "closed" if payload["pull_request"].get("merged"):
            return [here.then("landed")]
        case "check_suite", "rerequested":
            subject = str(SubjectKey("commit", _sha(payload["check_suite"])))
            request = Request("", payload["sender"]["login"], now, subject=subject)
            return [replace(here.then("command", delivery), request=request)]
        case "status", _:
            routine = payload.get("state") in ("pending", "success")
            return [replace(here.then("commit", _sha(payload, "sha")), routine=routine)]
        case "check_run", _:
            return _check_tasks(here, payload, delivery, now)
        case "issue_comment", "created":
            return _command_tasks(here, payload, now)
    return []


def run_tasks(here: Task, run: SeenRun) -> list[Task]:
    if run.event in STANDALONE_EVENTS:
        task = here.then("run", run.run_id)
    elif run.event in (*PULL_EVENTS, *BRANCH_EVENTS, *JOB_EVENTS):
        task = here.then("commit", run.sha)
    else:
        return []
    tasks = [replace(task, sighting=run)]
    may_be_trusted = run.event not in (*PULL_EVENTS, *JOB_EVENTS)
    return [here.then("history", run.run_id), *tasks] if run.ended and may_be_trusted else tasks


def run_receipt(run: SeenRun) -> str:
    return f"run:{run.run_id}:{run.attempt}:{'ended' if run.ended else 'going'}"


def first_sent_receipt(guid: str) -> str:
    """Gives the receipt that the sweep keeps before it asks for a redelivery."""
    return f"first sent:{guid}"


def _seen_run(payload: Payload) -> SeenRun:
    run, ended = payload["workflow_run"], payload.get("action") == "completed"
    branch, attempt = str(run.get("head_branch") or ""), int(run.get("run_attempt", 1))
    if not 0 <= attempt < 2**20:
        raise ValueError("not an attempt")
    return SeenRun(
        id_of(run),
        _sha(run),
        run["event"],
        branch if branch.isprintable() else "",
        id_of({"id": run.get("workflow_id") or 0}),
        run_stage(attempt, ended and run.get("conclusion") != "action_required"),
    )


def _backfill(installation: int, repo: Payload) -> Task:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo["full_name"], re.ASCII):
        raise ValueError("not a repository's name")
    return Task("backfill", installation, id_of(repo), repo["full_name"])


def id_of(thing: Payload) -> int:
    if not 0 <= (identifier := int(thing["id"])) < 2**63:
        raise ValueError("not an id")
    return identifier


def _sha(owner: Payload, key: str = "head_sha") -> str:
    sha: str = owner[key]
    if not (sha.isascii() and sha.isalnum() and len(sha) <= 64):
        raise ValueError("not a SHA")
    return sha


def _check_tasks(here: Task, payload: Payload, delivery: str, now: datetime) -> list[Task]:
    check, action = payload["check_run"], payload.get("action")
    suite = check["name"].removeprefix(f"{ROLL_UP} / ")
    ours = check["name"].partition(" ")[0] == ROLL_UP
    subject = parse_subject(check.get("external_id") or "") if ours else None
    of_run = subject and subject.kind == "run" and int(subject.ref)
    task = here.then("run", of_run) if of_run else here.then("commit", _sha(check))
    if not ours:
        # Actions' jobs are check runs too. Their runs' events tell of all but a wait for approval.
        is_news = (check.get("app") or {}).get("slug") != "github-actions"
        is_news = is_news or check.get("status") in PAUSED or bool(check.get("deployment"))
        routine = check.get("conclusion") in (None, "success", "neutral", "skipped")
        heeded = is_news and action in ("created", "completed")
        return [replace(task, routine=routine)] if heeded else []
    if action not in ("requested_action", "rerequested"):
        return []
    suite = "*" if suite == ROLL_UP else suite
    accept = f"accept {suite} with the check's button"
    button = payload["requested_action"]["identifier"] if action == "requested_action" else ""
    # With no text, it only asks for another evaluation.
    text = {"rerun": "rerun", "accept": accept, "bisect": f"bisect {suite}"}.get(button, "")
    sender = payload["sender"]["login"]
    request = Request(text, sender, now, subject=str(task.subject), check_id=id_of(check))
    return [replace(here.then("command", delivery), request=request)]


def _command_tasks(here: Task, payload: Payload, now: datetime) -> list[Task]:
    comment, issue = payload["comment"], payload["issue"]
    by_person = comment["user"]["type"] == "User" and payload["sender"]["type"] == "User"
    text = find_command(comment["body"] or "") if by_person and issue.get("pull_request") else None
    if text is None:
        return []
    request = Request(text, comment["user"]["login"], now, int(issue["number"]), int(comment["id"]))
    if written := comment.get("created_at"):
        request = replace(request, written_at=datetime.fromisoformat(written).astimezone())
    return [replace(here.then("command", int(comment["id"])), request=request)]
