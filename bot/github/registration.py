"""The App's registration: what it asks of GitHub, creating it, and reading how it stands."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

import requests

from bot.github.errors import NotFoundError, RefusedError, UnavailableError
from bot.github.transport import API_VERSION, Json, Transport

PERMISSIONS = {
    "actions": "read",
    "checks": "write",
    "contents": "read",
    # GitHub sends the comments on pull requests only to an App that may read issues.
    "issues": "read",
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "write",
    "statuses": "read",
}
# An App that may write checks gets these whether or not it subscribes.
AUTOMATIC_EVENTS = ("check_run", "check_suite")
EVENTS = ("issue_comment", "merge_group", "pull_request", "repository", "status", "workflow_run")
WEBHOOK_PATH = "/webhook"
_SIGN_IN_PATH = "/auth/callback"
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Registration:
    slug: str
    permissions: Mapping[str, str]
    events: tuple[str, ...]
    install_url: str
    settings_url: str


@dataclass(frozen=True)
class NewApp:
    id: int
    client_id: str
    registration: Registration
    private_key: str = field(repr=False)
    client_secret: str = field(repr=False)
    webhook_secret: str | None = field(repr=False)


@dataclass(frozen=True)
class Installation:
    id: int
    account: str
    permissions: Mapping[str, str]
    suspended: bool
    settings_url: str


@dataclass(frozen=True)
class Webhook:
    url: str
    checks_certificate: bool
    has_secret: bool


def manifest(name: str, public_url: str, may_write: tuple[str, ...], public: bool) -> Json:
    """Gives the App's manifest without `redirect_url`, which depends on where the browser is."""
    return {
        "name": name,
        "description": "Compares tests and benchmarks across commits and platforms.",
        "url": public_url,
        "hook_attributes": {"url": public_url + WEBHOOK_PATH, "active": True},
        "callback_urls": [public_url + _SIGN_IN_PATH],
        "public": public,
        "default_permissions": PERMISSIONS | dict.fromkeys(may_write, "write"),
        "default_events": [*AUTOMATIC_EVENTS, *EVENTS],
    }


def apps_url(server_url: str, organisation: str | None) -> str:
    owner = f"/organizations/{organisation}" if organisation else ""
    return f"{server_url}{owner}/settings/apps"


def exchange_code(api_url: str, server_url: str, code: str) -> NewApp:
    """Gives the App for a code, which works once. It sends no credentials, even of a .netrc."""
    try:
        answer = requests.post(
            f"{api_url}/app-manifests/{quote(code, safe='')}/conversions",
            headers={"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": API_VERSION},
            timeout=_TIMEOUT_SECONDS,
            auth=lambda request: request,
        )
    except requests.RequestException as error:
        # The error's text would hold the code.
        raise UnavailableError(f"{api_url} did not answer ({type(error).__name__})") from None
    # The API's refusals are JSON. Any other server has a 404 too.
    if answer.status_code < 500 and "json" not in answer.headers.get("content-type", ""):
        raise UnavailableError(
            f"{api_url} is not GitHub's API. Check --api-url, which on Enterprise Server ends in "
            "/api/v3, and try again with the same code"
        )
    if answer.status_code in (404, 422):
        raise RefusedError(
            answer.status_code,
            f"either --api-url is wrong ({api_url}), or the code is unknown, used or over an "
            "hour old",
        )
    if answer.status_code != 201:
        raise UnavailableError(f"{api_url} answered {answer.status_code}")
    try:
        app = answer.json()
        return NewApp(
            app["id"],
            app["client_id"],
            _registration(app, server_url),
            app["pem"],
            app["client_secret"],
            app["webhook_secret"],
        )
    except (ValueError, LookupError, TypeError):
        raise UnavailableError(f"{api_url} did not answer as GitHub's API does") from None


def registration(api: Transport, server_url: str) -> Registration:
    return _registration(api.get("/app"), server_url)


def installations(api: Transport) -> list[Installation]:
    return list(map(_installation, api.pages("/app/installations")))


def installation_on(api: Transport, repo: str) -> Installation | None:
    try:
        return _installation(api.get(f"/repos/{repo}/installation"))
    except NotFoundError:
        return None


def _installation(found: Json) -> Installation:
    account = found.get("account") or {}
    return Installation(
        found["id"],
        account.get("login") or account.get("slug", "?"),
        found["permissions"],
        bool(found.get("suspended_at")),
        found["html_url"],
    )


def webhook(api: Transport) -> Webhook:
    config = api.get("/app/hook/config")
    secure = str(config.get("insecure_ssl", 0)) == "0"
    return Webhook(config.get("url") or "", secure, bool(config.get("secret")))


def _registration(app: Json, server_url: str) -> Registration:
    owner, slug = app.get("owner") or {}, app.get("slug", "")
    organisation = owner.get("login") if owner.get("type") == "Organization" else None
    return Registration(
        slug,
        app.get("permissions", {}),
        tuple(app.get("events", ())),
        f"{app['html_url']}/installations/new",
        f"{apps_url(server_url, organisation)}/{slug}",
    )
