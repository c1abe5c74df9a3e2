"""Every check in turn. Each takes only the settings that it needs, so none hides another."""

import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from bot.github.app import GitHubApp
from bot.github.errors import GitHubError
from bot.github.registration import registration
from bot.model.notices import UserError
from handlers import data_folder
from handlers.server_settings import Options, load_settings, validated
from handlers.settings import Environment
from handlers.setup import storage_checks
from handlers.setup.findings import Finding
from handlers.setup.github_checks import AppChecks, promptly, refusal
from handlers.setup.server_checks import ServerChecks

_KEY_NAMES = ("GITHUB_PRIVATE_KEY", "GITHUB_PRIVATE_KEY_PATH")
_APP_NAMES = (*_KEY_NAMES, "GITHUB_APP_ID", "GITHUB_API_URL", "GITHUB_SERVER_URL")
_STORAGE_NAMES = ("DATABASE_URL", "PARITYBOT_STORAGE_URL")
_FROM_GITHUB = "run `paritybot setup`, or take it from the App's settings page"
# Long enough to wait for a delivery.
_CHECK_SECONDS = 20
_APP_CHECKS = {
    "permissions": AppChecks.permissions,
    "events": AppChecks.events,
    "installations": AppChecks.installations,
    "webhook": AppChecks.webhook,
    "deliveries": AppChecks.deliveries,
}


def examine(env: Environment) -> Iterator[tuple[str, Finding]]:
    """Gives each finding with its topic."""
    yield from _guarded("settings", _settings, env)
    key, checks = _sign_in(env)
    yield "key", key
    server, unasked = None, "it needs a key that GitHub accepts"
    for topic, check in _APP_CHECKS.items():
        if checks is None:
            yield topic, Finding("skipped", unasked)
            continue
        try:
            found = promptly(partial(list, _guarded(topic, check, checks)), _CHECK_SECONDS)
        except GitHubError as error:
            found = [(topic, Finding("FAILED", f"not checked: {error}", "try again in a while"))]
            checks, unasked = None, "GitHub does not answer"
        yield from found
    if checks and checks.webhook_url and (secret := env.get("GITHUB_WEBHOOK_SECRET")):
        server = ServerChecks(checks.webhook_url, secret, checks.has_delivered)
        yield from _guarded("server", ServerChecks.server, server)
    else:
        yield "server", Finding("skipped", "it needs the webhook's address and secret")
    yield from _guarded("database", storage_checks.database, env)
    yield from _guarded("storage", storage_checks.storage, env)
    yield from _guarded("storage", _exposed_data, env)
    yield from _guarded("results", storage_checks.results, env)
    workers = partial(storage_checks.workers, living=server.workers if server else None)
    yield from _guarded("workers", workers, env)


def _guarded(
    topic: str, check: Callable[..., Iterable[Finding]], subject: object
) -> Iterator[tuple[str, Finding]]:
    try:
        for finding in check(subject):
            yield topic, finding
    except UserError as error:
        yield topic, Finding("FAILED", str(error), "correct that variable")
    except GitHubError as error:
        yield topic, Finding("FAILED", f"not checked: {error}", "try again in a while")
    except Exception as error:
        message = f"not checked: {type(error).__name__}: {error}"
        yield topic, Finding("FAILED", message, "check its variables, or report this as a bug")


def _settings(env: Environment) -> Iterator[Finding]:
    findings = [*_bad_values(env), *_absent_values(env), *_exposed_files(env)]
    yield from findings or [Finding("ok", "every variable is valid")]


def _bad_values(env: Environment) -> Iterator[Finding]:
    """Gives each variable's mistake. Loading stops at the first, so each is loaded alone."""
    for name in sorted(set(env) - {*_APP_NAMES, *_STORAGE_NAMES}):
        if name.startswith("PARITYBOT_") or name == "PORT":
            try:
                validated(Options, {name: env[name]})
            except UserError as error:
                yield Finding("FAILED", str(error), "correct that variable")


def _absent_values(env: Environment) -> Iterator[Finding]:
    if "GITHUB_WEBHOOK_SECRET" not in env:
        mend = "run `paritybot setup`, or set it and the App's webhook secret to one random value"
        yield Finding("FAILED", "GITHUB_WEBHOOK_SECRET is not set", mend)
    if "PARITYBOT_PUBLIC_URL" not in env:
        message = "PARITYBOT_PUBLIC_URL is not set, so reports do not link to the dashboard"
        yield Finding("warning", message, "set it to the server's address")
    for name in ("GITHUB_CLIENT_ID", "GITHUB_CLIENT_SECRET"):
        if name not in env:
            message = f"{name} is not set, so private repositories have no dashboard"
            yield Finding("warning", message, _FROM_GITHUB)


def _exposed_files(env: Environment) -> Iterator[Finding]:
    for name in filter(None, (".env", env.get("GITHUB_PRIVATE_KEY_PATH"))):
        try:
            mode = Path(name).expanduser().stat().st_mode
        except OSError:
            continue
        if mode & (stat.S_IRGRP | stat.S_IROTH):
            yield Finding("warning", f"others can read {name}", f"chmod 600 {name}")


def _exposed_data(env: Environment) -> Iterator[Finding]:
    # A variable that is not valid has its own finding.
    with suppress(UserError):
        if paths := data_folder.exposed(env):
            mend = "restart the server, which closes what its user owns, or use chmod go-rwx"
            yield Finding("warning", f"others have access to {', '.join(map(str, paths))}", mend)


def _sign_in(env: Environment) -> tuple[Finding, AppChecks | None]:
    try:
        given = {name: env[name] for name in _APP_NAMES if name in env}
        settings = load_settings(given | {"GITHUB_WEBHOOK_SECRET": "unused"})
    except UserError as error:
        return Finding("FAILED", str(error).partition("\nRun ")[0], _FROM_GITHUB), None
    try:
        api = GitHubApp(settings.app_id, settings.private_key, settings.api_url).api
        app = promptly(partial(registration, api, settings.server_url))
    except GitHubError as error:
        return refusal(error, settings.app_id, settings.api_url), None
    except Exception:
        message = f"{settings.api_url} does not answer as GitHub's API does"
        return Finding("FAILED", message, "correct GITHUB_API_URL"), None
    public_url = env.get("PARITYBOT_PUBLIC_URL", "").rstrip("/")
    accepted = Finding("ok", f"GitHub accepts it for the App {app.slug} ({settings.app_id})")
    return accepted, AppChecks(api, app, public_url)
