"""Creating an App from a manifest, and its webhook settings."""

import json
import secrets
from urllib.parse import urlencode

from flask import Blueprint, current_app, redirect, request
from flask.typing import ResponseReturnValue

from handlers.demo.standin.protocol import found, hub, refuse, require_app
from handlers.demo.standin.state import Json

routes = Blueprint("setup", __name__)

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


@routes.post("/settings/apps/new")
@routes.post("/organizations/<org>/settings/apps/new")
def create_app(org: str | None = None) -> ResponseReturnValue:
    """As if the person had pressed GitHub's button at once."""
    manifest = json.loads(request.form["manifest"])
    if not (manifest.get("url") and manifest.get("hook_attributes", {}).get("url")):
        refuse(422, "The manifest needs a url and a hook url")
    for event in manifest["default_events"]:
        if _PERMISSION_FOR_EVENT.get(event) not in manifest["default_permissions"]:
            refuse(422, f"Default events are not supported by permissions: {event}")
    code = secrets.token_hex(20)
    _unspent()[code] = manifest, org
    query = urlencode({"code": code, "state": request.args.get("state", "")})
    return redirect(f"{manifest['redirect_url']}?{query}")


@routes.post("/app-manifests/<code>/conversions")
@routes.post("/api/v3/app-manifests/<code>/conversions")
def convert(code: str) -> ResponseReturnValue:
    """The stand-in has one App, which becomes what the manifest asked for."""
    if "Authorization" in request.headers:
        refuse(401, "Bad credentials")
    manifest, org = found(_unspent().pop(code, None))
    app = hub()
    app.permissions, app.events = manifest["default_permissions"], tuple(manifest["default_events"])
    app.webhook_url = manifest["hook_attributes"]["url"]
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


def _unspent() -> dict[str, tuple[Json, str | None]]:
    codes: dict[str, tuple[Json, str | None]] = current_app.extensions.setdefault("codes", {})
    return codes
