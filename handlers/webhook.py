"""`POST /webhook`: check the signature, store the work, answer at once."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import cast

import gidgethub
from flask import Blueprint, request
from gidgethub.sansio import Event, validate_event
from sqlalchemy.exc import SQLAlchemyError

from handlers.events import tasks_for
from handlers.queue import Queue

log = logging.getLogger(__name__)

_MALFORMED = (
    gidgethub.GitHubException,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
)


def webhook_routes(secret: str, queue: Queue) -> Blueprint:
    routes = Blueprint("webhook", __name__)

    @routes.post("/webhook")
    def webhook() -> tuple[dict[str, str], int]:
        body = request.get_data()
        if not _is_signed(body, secret):
            return {"error": "the X-Hub-Signature-256 header is absent or wrong"}, 401
        try:
            event = Event.from_http(cast(Mapping[str, str], request.headers), body, secret=secret)
            if not isinstance(event.data, dict):
                raise TypeError
            tasks = tasks_for(event.event, event.data, event.delivery_id, datetime.now(UTC))
        except _MALFORMED:
            return {"error": "the body or its headers are not those of a GitHub event"}, 400
        if not tasks:
            return {"status": "ignored"}, 200
        try:
            queue.add(tasks, event.delivery_id)
        except SQLAlchemyError:
            log.exception("delivery %s could not be stored", event.delivery_id)
            return {"error": "the event could not be stored"}, 503
        return {"status": "queued"}, 202

    return routes


def _is_signed(body: bytes, secret: str) -> bool:
    """gidgethub would settle for SHA-1."""
    signature = request.headers.get("X-Hub-Signature-256", "")
    try:
        validate_event(body, signature=signature, secret=secret)
    except (gidgethub.ValidationFailure, TypeError):
        return False
    return signature.startswith("sha256=")
