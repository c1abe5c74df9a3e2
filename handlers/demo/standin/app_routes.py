"""The routes that the App calls as itself."""

import secrets
from datetime import UTC, datetime, timedelta

from flask import Blueprint
from flask.typing import ResponseReturnValue

from handlers.demo.standin.hub import Installation, Token
from handlers.demo.standin.protocol import addressed_repo, found, hub, refuse, require_app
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
