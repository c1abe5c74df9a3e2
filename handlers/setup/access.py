"""Opening a repository for `init` and `doctor --repo`, and whether the bot may work there."""

from dataclasses import dataclass, replace
from urllib.parse import quote

from bot.gather.context import Context, LiveConfig
from bot.github import registration
from bot.github.app import GitHubApp
from bot.github.errors import RefusedError, UninstalledError
from bot.github.registration import PERMISSIONS
from bot.github.repository import RepoApi
from bot.github.users import api_as
from bot.model.notices import UserError
from handlers import settings
from handlers.server_settings import load_settings
from handlers.setup.findings import Finding
from handlers.setup.github_checks import lacking, listed, promptly, shortfall
from handlers.storeless import storeless_context

_OPENING_SECONDS = 15
# By permission, a list that cannot be read without it.
_READS = {
    "actions": "actions/runs",
    "checks": "commits/{branch}/check-runs",
    "contents": "commits",
    "pull_requests": "pulls",
}


@dataclass(frozen=True)
class Opened:
    context: Context
    # Such as "with GITHUB_TOKEN".
    who: str
    findings: list[Finding]


def open_repository(env: settings.Environment, name: str, live: LiveConfig | None = None) -> Opened:
    """Gives the repository as the App or else a token reads it. `live` replaces its config."""
    return promptly(lambda: _opened(env, name, live), _OPENING_SECONDS)


def _opened(env: settings.Environment, name: str, live: LiveConfig | None) -> Opened:
    app, installation, findings = None, None, []
    if "GITHUB_APP_ID" in env and {"GITHUB_PRIVATE_KEY", "GITHUB_PRIVATE_KEY_PATH"} & env.keys():
        given = load_settings({"GITHUB_WEBHOOK_SECRET": "unused", **env})
        app = GitHubApp(given.app_id, given.private_key, given.api_url)
        # First, so that a key that GitHub turns down does not pass for an App not installed.
        registered = registration.registration(app.api, given.server_url)
        installation = registration.installation_on(app.api, name)
    if app and installation:
        api, who = app.installation(installation.id), f"as the App {registered.slug}"
        mend = f"an owner of {installation.account} accepts it at {installation.settings_url}"
        if lacking(PERMISSIONS, registered.permissions):
            mend = f"grant that at {registered.settings_url}/permissions; then {mend}"
        if needed := lacking(PERMISSIONS, installation.permissions):
            findings.append(shortfall(list(needed), f"the App lacks {listed(needed)} here", mend))
        else:
            findings.append(
                Finding("ok", "the App may read the runs, and post checks and comments")
            )
    elif token := env.get("GITHUB_TOKEN"):
        api, who = api_as(settings.api_url(env), token), "with GITHUB_TOKEN"
        mend = "give GITHUB_TOKEN that permission"
        if app:
            where = f"install it at {registered.install_url}"
            findings.append(Finding("warning", "the App is not installed here", where))
    elif app:
        where = f"install it at {registered.install_url}, or set GITHUB_TOKEN"
        raise UserError(f"the App is not installed on {name}: {where}")
    else:
        raise UserError("set GITHUB_TOKEN, or the App's GITHUB_APP_ID and GITHUB_PRIVATE_KEY")
    try:
        github = RepoApi(api, name)
    except UninstalledError:
        page = f" at {installation.settings_url}" if installation else ""
        raise UserError(f"the App is suspended on {name}: unsuspend it{page}") from None
    if refused := {name: "read" for name in _READS if not _may_read(github, name)}:
        raise UserError(
            f"{name} cannot be read {who}, for lack of {listed(refused)}. To mend: {mend}"
        )
    context = replace(storeless_context(github, env, live), past_runs=0)
    if app:
        context = replace(context, app_id=app.identity.id, own_login=app.identity.login)
    return Opened(context, who, findings)


def _may_read(github: RepoApi, permission: str) -> bool:
    """Asks outright, since the bot takes some refusals for an empty list."""
    path = _READS[permission].format(branch=quote(github.repo.default_branch))
    try:
        github.api.get(f"/repos/{github.repo.full_name}/{path}", per_page=1)
    except RefusedError as error:
        return not error.is_about_permission
    return True
