"""What every route shares: who is asking, what they may do, paging and errors."""

import time
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NoReturn, TypeVar
from urllib.parse import urlencode

import jwt
from flask import Response, abort, current_app, g, jsonify, request

from handlers.demo.standin.hub import Hub, Installation, Token
from handlers.demo.standin.state import Repo

_LONGEST_JWT_SECONDS = 660

Thing = TypeVar("Thing")


def hub() -> Hub:
    found: Hub = current_app.extensions["hub"]
    return found


def refuse(status: int, message: str, **headers: str) -> NoReturn:
    response = jsonify(message=message)
    response.status_code = status
    response.headers.update({name.replace("_", "-"): value for name, value in headers.items()})
    abort(response)


def found(thing: Thing | None) -> Thing:
    return refuse(404, "Not Found") if thing is None else thing


def by_id(things: Iterable[Thing], wanted: int) -> Thing:
    return found({vars(thing)["id"]: thing for thing in things}.get(wanted))


def credential() -> str:
    return request.headers.get("Authorization", "").partition(" ")[2]


def require_app() -> None:
    try:
        claims = jwt.decode(
            credential(),
            hub().key.public_key(),
            ["RS256"],
            issuer=str(hub().app_id),
            options={"require": ["exp", "iat", "iss"]},
        )
    except jwt.InvalidTokenError:
        refuse(401, "A JSON web token could not be decoded")
    if claims["exp"] - claims["iat"] > _LONGEST_JWT_SECONDS:
        refuse(401, "The 'Expiration time' claim is too far in the future")


def require_token() -> Token:
    token = hub().tokens.get(credential())
    if token is None or token.expires_at < datetime.now(UTC):
        refuse(401, "Bad credentials")
    if token.job_in:
        g.installation = token.installation
    elif installation := token.installation:
        if installation.suspended or installation.id not in hub().installations:
            refuse(401, "Bad credentials")
        g.installation = installation
    return token


def repo_for(permission: str = "metadata", level: str = "read") -> Repo:
    """Gives the repository in the address, if the caller may do this there."""
    token, repo = require_token(), addressed_repo()
    installation = token.installation
    installed = installation and (installation.id == repo.installation_id or token.job_in is repo)
    if installation and repo.private and not installed:
        refuse(404, "Not Found")
    held = installation.permissions.get(permission) if installation and installed else "read"
    if held not in (level, "write"):
        needed = f"{permission}={level}"
        refuse(403, "Resource not accessible by integration", X_Accepted_GitHub_Permissions=needed)
    if installation and request.method == "POST":
        _count_creation(installation)
    return repo


def _count_creation(installation: Installation) -> None:
    now = time.time()
    recent = [moment for moment in installation.creations if moment > now - 3600]
    if 0 < installation.creations_per_hour <= len(recent):
        refuse(403, "You have exceeded a secondary rate limit")
    installation.creations = [*recent, now]


def addressed_repo() -> Repo:
    repos, address = list(hub().repos.values()), g.address
    if "repo_id" in address:
        return found(hub().repos.get(address["repo_id"]))
    name = f"{address['owner']}/{address['name']}"
    if same := next((each for each in repos[::-1] if each.full_name.lower() == name.lower()), None):
        return same
    moved = found(next((repo for repo in repos if name in repo.former_names), None))
    rest = request.full_path.removeprefix(f"/repos/{name}").rstrip("?")
    status = 301 if request.method == "GET" else 307
    return refuse(status, "Moved", Location=f"{hub().url}/repositories/{moved.id}{rest}")


def paged(items: Sequence[Any], shape: Callable[[Any], Any], key: str | None = None) -> Response:
    size = min(request.args.get("per_page", 30, int), 100)
    page = request.args.get("page", 1, int)
    shown = [shape(item) for item in items[(page - 1) * size : page * size]]
    response = jsonify({"total_count": len(items), key: shown} if key else shown)
    if page * size < len(items):
        following = urlencode({**request.args, "page": page + 1})
        response.headers["Link"] = f'<{hub().url}{request.path}?{following}>; rel="next"'
    return response


def take_address(endpoint: str | None, values: dict[str, Any] | None) -> None:
    """A repository's routes answer under its name and under its id."""
    given = values if values is not None else {}
    g.address = {key: given.pop(key) for key in ("owner", "name", "repo_id") if key in given}
