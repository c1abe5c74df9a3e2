"""The routes that the App calls as itself."""

import secrets
from datetime import UTC, datetime, timedelta

from flask import Blueprint, jsonify, request
from flask.typing import ResponseReturnValue

from handlers.demo.standin.hub import Attempt, Installation, Token
from handlers.demo.standin.protocol import (
    addressed_repo,
    found,
    hub,
    paged,
    refuse,
    require_app,
    require_token,
)
from handlers.demo.standin.shapes import LONG_AGO, stamp
from handlers.demo.standin.state import Json

routes = Blueprint("app", __name__)


@routes.get("/app")
def app() -> ResponseReturnValue:
    require_app()
    return hub().shapes.app(hub().app_id, hub().slug, hub().permissions, hub().events)


@routes.post("/app/installations/<int:installation_id>/access_tokens")
def mint_token(installation_id: int) -> ResponseReturnValue:
    require_app()
    installation = found(hub().installations.get(installation_id))
    if installation.suspended:
        refuse(403, "This installation has been suspended")
    token, expires_at = f"ghs_{secrets.token_hex(40)}", datetime.now(UTC) + timedelta(hours=1)
    hub().tokens[token] = Token(installation, expires_at)
    return {"token": token, "expires_at": stamp(expires_at)}, 201


@routes.get("/repos/<owner>/<name>/installation")
def repo_installation() -> ResponseReturnValue:
    require_app()
    return installation_shape(found(hub().installations.get(addressed_repo().installation_id or 0)))


@routes.get("/app/installations")
def installations() -> ResponseReturnValue:
    require_app()
    return paged(list(hub().installations.values()), installation_shape)


@routes.get("/installation/repositories")
def installation_repositories() -> ResponseReturnValue:
    installation = found(require_token().installation)
    repos = [repo for repo in list(hub().repos.values()) if repo.installation_id == installation.id]
    return paged(repos, hub().shapes.repo, "repositories")


@routes.get("/app/hook/deliveries")
def deliveries() -> ResponseReturnValue:
    """Newest first, and paged by a cursor, since the list grows while it is read."""
    require_app()
    attempts = list(hub().attempts)
    end = request.args.get("cursor", len(attempts), int)
    size = min(request.args.get("per_page", 30, int), 100)
    response = jsonify([_attempt_shape(each) for each in attempts[max(end - size, 0) : end][::-1]])
    if end > size:
        following = f"{hub().url}{request.path}?per_page={size}&cursor={end - size}"
        response.headers["Link"] = f'<{following}>; rel="next"'
    return response


@routes.get("/app/hook/deliveries/<int:attempt_id>")
def delivery(attempt_id: int) -> ResponseReturnValue:
    require_app()
    attempt = _attempt(attempt_id)
    sent = {"headers": {}, "payload": attempt.delivery.payload}
    return {**_attempt_shape(attempt), "request": sent, "response": {"headers": {}, "payload": ""}}


@routes.post("/app/hook/deliveries/<int:attempt_id>/attempts")
def redeliver(attempt_id: int) -> ResponseReturnValue:
    require_app()
    hub().deliver(_attempt(attempt_id).delivery)
    return {}, 202


def _attempt(attempt_id: int) -> Attempt:
    return found(next((a for a in list(hub().attempts) if a.id == attempt_id), None))


def _attempt_shape(attempt: Attempt) -> Json:
    delivery = attempt.delivery
    return {
        "id": attempt.id,
        "guid": delivery.guid,
        "delivered_at": stamp(attempt.at),
        "redelivery": attempt.redelivery,
        "duration": 0.1,
        "status": "OK" if 200 <= attempt.status < 300 else "failed",
        "status_code": attempt.status,
        "event": delivery.event,
        "action": delivery.payload.get("action"),
        "installation_id": delivery.payload.get("installation", {}).get("id"),
        "repository_id": delivery.payload.get("repository", {}).get("id"),
    }


def installation_shape(installation: Installation) -> Json:
    url = f"{hub().url}/app/installations/{installation.id}"
    return {
        **dict.fromkeys(["access_tokens_url", "html_url", "repositories_url"], url),
        **dict.fromkeys(["single_file_name", "suspended_by"]),
        **dict.fromkeys(["created_at", "updated_at"], LONG_AGO),
        "id": installation.id,
        "app_id": hub().app_id,
        "app_slug": hub().slug,
        "account": hub().shapes.user(installation.account),
        "target_id": installation.id,
        "target_type": "Organization",
        "repository_selection": "all",
        "permissions": installation.permissions,
        "events": list(hub().events),
        "suspended_at": LONG_AGO if installation.suspended else None,
    }
