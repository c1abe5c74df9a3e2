"""`POST /webhook`: check the signature, store the work, answer at once."""

import logging
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import cast

import gidgethub
from flask import Blueprint, request
from gidgethub.sansio import Event, validate_event
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import RequestEntityTooLarge

from bot.github.repository import repository_from
from bot.model.tasks import Task
from bot.store.repositories import Store
from handlers import logs
from handlers.events import (
    REPOSITORY_ACTIONS,
    Payload,
    first_sent_receipt,
    id_of,
    run_receipt,
    tasks_for,
)
from handlers.queue import Queue

log = logging.getLogger(__name__)

Answer = tuple[dict[str, str], int]

_MALFORMED = (
    gidgethub.GitHubException,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RecursionError,
)
_GUID = re.compile(r"[!-~]{1,100}")


def webhook_routes(secret: str, queue: Queue, store: Store, keep_removed: timedelta) -> Blueprint:
    routes = Blueprint("webhook", __name__)
    # Each has its whole body in memory before its signature is known.
    turns = threading.BoundedSemaphore(8)

    @routes.post("/webhook")
    def webhook() -> Answer:
        guid, name = (request.headers.get(f"X-GitHub-{h}", "")[:100] for h in ("Delivery", "Event"))
        with turns, logs.about(delivery=guid, event=name):
            answer, status = _receive(secret, queue, store, keep_removed)
            level = {200: logging.DEBUG, 202: logging.INFO}.get(status, logging.WARNING)
            log.log(level, "%s", *answer.values(), extra={"status": status})
        return answer, status

    return routes


def _receive(secret: str, queue: Queue, store: Store, keep_removed: timedelta) -> Answer:
    try:
        body = request.get_data()
        # A body of no stated length is cut off at the limit, and only reading on says so.
        request.stream.read(1)
    except RequestEntityTooLarge:
        return {"error": "the body is larger than PARITYBOT_MAX_WEBHOOK_BYTES"}, 413
    if not _is_signed(body, secret):
        return {"error": "the X-Hub-Signature-256 header is absent or wrong"}, 401
    now = datetime.now(UTC)
    try:
        event = Event.from_http(cast(Mapping[str, str], request.headers), body, secret=secret)
        guid = event.delivery_id
        if not isinstance(event.data, dict) or not _GUID.fullmatch(guid):
            raise TypeError
        tasks = tasks_for(event.event, event.data, guid, now)
        changes = _changes_for(event.event, event.data, store, keep_removed, now)
    except _MALFORMED:
        return {"error": "the body or its headers are not those of a GitHub event"}, 400
    if not tasks and not changes:
        return {"status": "ignored"}, 200
    try:
        # A change that is sent again by hand may have been undone since.
        if changes and not queue.inbox.received([guid]):
            for change in changes:
                change()
        # The sweep need not ask for these again.
        receipts = [run_receipt(task.sighting) for task in tasks if task.sighting]
        queue.add([_as_first_sent(task, guid, queue) for task in tasks], guid, receipts)
    except SQLAlchemyError as error:
        log.error("the database failed: %s", logs.first_line(error))
        return {"error": "the event could not be stored"}, 503
    return {"status": "queued"}, 202


def _as_first_sent(task: Task, guid: str, queue: Queue) -> Task:
    """Dates a command by its first delivery, so that a late `accept` covers no later finding."""
    if task.request:
        for first_sent in queue.inbox.received([first_sent_receipt(guid)]).values():
            return replace(task, request=replace(task.request, received_at=first_sent))
    return task


def _is_signed(body: bytes, secret: str) -> bool:
    """Requires a right SHA-256 signature, where gidgethub would settle for SHA-1."""
    signature = request.headers.get("X-Hub-Signature-256", "")
    try:
        validate_event(body, signature=signature, secret=secret)
    except (gidgethub.ValidationFailure, TypeError):
        return False
    return signature.startswith("sha256=")


def _changes_for(
    event: str, payload: Payload, store: Store, keep_removed: timedelta, now: datetime
) -> list[Callable[[], None]]:
    """Gives the changes to who may see a repository's pages, which are made before we answer.

    Each is safe to repeat. A malformed payload raises here, before any of them has run.
    """
    if "installation" not in payload:
        return []
    installation = id_of(payload["installation"])
    remove = partial(store.remove, now, installation_id=installation)
    purge_at = now + keep_removed
    match event, payload.get("action"):
        case "installation", "deleted":
            return [partial(remove, purge_at)]
        case "installation", "suspend":
            return [partial(remove, None)]
        case "installation", "unsuspend":
            return [partial(store.restore, installation)]
        case "installation_repositories", "removed":
            removed = payload["repositories_removed"]
            return [partial(remove, purge_at, repo_id=id_of(repo)) for repo in removed]
        case "repository", "deleted":
            return [partial(remove, purge_at, repo_id=id_of(payload["repository"]))]
        case "repository", action if action in REPOSITORY_ACTIONS:
            return [partial(store.describe, repository_from(payload["repository"]), installation)]
    return []
