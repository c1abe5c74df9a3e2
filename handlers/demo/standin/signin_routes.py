"""People signing in through the App."""

import base64
import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from flask import Blueprint, g, redirect, request
from flask.typing import ResponseReturnValue

from handlers.demo.standin.hub import Token
from handlers.demo.standin.protocol import (
    addressed_repo,
    credential,
    found,
    hub,
    refuse,
    require_token,
)
from handlers.demo.standin.shapes import LONG_AGO

routes = Blueprint("signin", __name__)

# Stands for GitHub's own session: it names whoever is at the browser.
LOGIN_COOKIE = "standin_login"


@dataclass(eq=False)
class UserToken(Token):
    login: str = ""


@routes.get("/login/oauth/authorize")
def authorize() -> ResponseReturnValue:
    """Everybody agrees at once."""
    query, code = request.args, secrets.token_hex(10)
    if query.get("client_id") != hub().client_id or query.get("code_challenge_method") != "S256":
        refuse(404, "Not Found")
    login = request.cookies.get(LOGIN_COOKIE, "maintainer")
    hub().grants[code] = login, query["redirect_uri"], query["code_challenge"]
    return redirect(f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}")


@routes.post("/login/oauth/access_token")
def access_token() -> ResponseReturnValue:
    form = request.form
    if (form["client_id"], form["client_secret"]) != (hub().client_id, hub().client_secret):
        return {"error": "incorrect_client_credentials"}
    digest = hashlib.sha256(form["code_verifier"].encode()).digest()
    challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
    login, *granted = hub().grants.pop(form["code"], ("", "", ""))
    if granted != [form["redirect_uri"], challenge]:
        return {"error": "bad_verification_code"}
    token, life = f"ghu_{secrets.token_hex(18)}", timedelta(hours=8)
    hub().tokens[token] = UserToken(None, datetime.now(UTC) + life, login=login)
    return {"access_token": token, "token_type": "bearer", "expires_in": life.seconds}


@routes.get("/user")
def user() -> ResponseReturnValue:
    if not isinstance(token := require_token(), UserToken):
        refuse(403, "Resource not accessible by integration")
    return {
        **hub().shapes.user(token.login),
        **dict.fromkeys(["bio", "blog", "company", "email", "hireable", "location", "name"]),
        **dict.fromkeys(["followers", "following", "public_gists", "public_repos"], 0),
        **dict.fromkeys(["created_at", "updated_at"], LONG_AGO),
    }


@routes.delete("/applications/<client_id>/token")
def revoke(client_id: str) -> ResponseReturnValue:
    given = request.authorization
    if not given or (client_id, given.password) != (hub().client_id, hub().client_secret):
        refuse(404, "Not Found")
    found(hub().tokens.pop(request.get_json()["access_token"], None))
    return "", 204


@routes.before_app_request
def hide_private_repositories() -> None:
    token = hub().tokens.get(credential())
    if isinstance(token, UserToken) and g.get("address"):
        repo = addressed_repo()
        has_role = repo.roles.get(token.login, "none") != "none"
        if repo.private and not (has_role and repo.installation_id):
            refuse(404, "Not Found")
