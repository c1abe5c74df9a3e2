"""The App itself: its creation from a manifest, its installations and its deliveries."""

import json
import secrets
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from flask import Blueprint, jsonify, redirect, request
from flask.typing import ResponseReturnValue

from handlers.demo.standin.hub import Attempt, Delivery, Installation, Token
from handlers.demo.standin.protocol import (
    addressed_repo,
    by_id,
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
_PERMISSION_FOR_EVENT = {
    "check_run": "checks",
    "check_suite": "checks",
    "issue_comment": "issues",
    "merge_group": "merge_queues",
    "pull_request": "pull_requests",
    "repository": "metadata",
    "status": "statuses",
    "workflow_run": "actions",
}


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
@routes.get("/repositories/<int:repo_id>/installation")
def repo_installation() -> ResponseReturnValue:
    require_app()
    return _installation_shape(
        found(hub().installations.get(addressed_repo().installation_id or 0))
    )


@routes.get("/app/installations")
def installations() -> ResponseReturnValue:
    require_app()
    return paged(list(hub().installations.values()), _installation_shape)


@routes.get("/installation/repositories")
def installation_repositories() -> ResponseReturnValue:
    installation = found(require_token().installation)
    repos = [repo for repo in list(hub().repos.values()) if repo.installation_id == installation.id]
    return paged(repos, hub().shapes.repo, "repositories")


@routes.get("/app/hook/deliveries")
def deliveries() -> ResponseReturnValue:
    """Lists them newest first, by a cursor, since the list grows while it is read."""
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
    attempt = by_id(hub().attempts, attempt_id)
    sent = {"headers": {}, "payload": attempt.delivery.payload}
    return {**_attempt_shape(attempt), "request": sent, "response": {"headers": {}, "payload": ""}}


@routes.post("/app/hook/deliveries/<int:attempt_id>/attempts")
def redeliver(attempt_id: int) -> ResponseReturnValue:
    require_app()
    hub().deliver(by_id(hub().attempts, attempt_id).delivery)
    return {}, 202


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


def _installation_shape(installation: Installation) -> Json:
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


@routes.post("/settings/apps/new")
@routes.post("/organizations/<org>/settings/apps/new")
def create_app(org: str | None = None) -> ResponseReturnValue:
    """Answers as if the person had pressed GitHub's button at once."""
    manifest = json.loads(request.form["manifest"])
    if not (manifest.get("url") and manifest.get("hook_attributes", {}).get("url")):
        refuse(422, "The manifest needs a url and a hook url")
    for event in manifest["default_events"]:
        if _PERMISSION_FOR_EVENT.get(event) not in manifest["default_permissions"]:
            refuse(422, f"Default events are not supported by permissions: {event}")
    code = secrets.token_hex(20)
    hub().manifests[code] = manifest, org
    query = urlencode({"code": code, "state": request.args.get("state", "")})
    return redirect(f"{manifest['redirect_url']}?{query}")


@routes.post("/app-manifests/<code>/conversions")
@routes.post("/api/v3/app-manifests/<code>/conversions")
def convert(code: str) -> ResponseReturnValue:
    """The stand-in has one App, which becomes what the manifest asked for."""
    if "Authorization" in request.headers:
        refuse(401, "Bad credentials")
    manifest, org = found(hub().manifests.pop(code, None))
    app = hub()
    app.permissions, app.events = manifest["default_permissions"], tuple(manifest["default_events"])
    app.webhook_url = manifest["hook_attributes"]["url"]
    # GitHub tries the webhook at once, before any server can have the secret.
    app.record(Delivery("ping", {"zen": "Keep it plain."}), 0)
    shape = app.shapes.app(app.app_id, app.slug, app.permissions, app.events)
    if org:
        shape["owner"] = {**app.shapes.user(org), "type": "Organization"}
    return {
        **shape,
        "pem": app.environment()["GITHUB_PRIVATE_KEY"],
        "webhook_secret": app.webhook_secret or None,
        "client_id": app.client_id,
        "client_secret": app.client_secret,
    }, 201


@routes.get("/app/hook/config")
def webhook_config() -> ResponseReturnValue:
    require_app()
    secret = {"secret": "********"} if hub().webhook_secret else {}
    url = found(hub().webhook_url or None)
    return {"url": url, "content_type": "json", "insecure_ssl": "0", **secret}
