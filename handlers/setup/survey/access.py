"""Reading a repository as the App, or else with a token. Nothing is stored."""

from datetime import UTC, datetime

from bot.gather.context import Context, Policy, live_config
from bot.github.app import GitHubApp
from bot.github.repository import RepoApi
from bot.github.transport import Transport
from bot.model.notices import UserError
from handlers import settings
from handlers.settings import Environment


def open_repository(env: Environment, name: str) -> tuple[Context, str]:
    """And whose eyes it is seen through."""
    app, installation = None, None
    if "GITHUB_APP_ID" in env and {"GITHUB_PRIVATE_KEY", "GITHUB_PRIVATE_KEY_PATH"} & env.keys():
        given = settings.load_settings({"GITHUB_WEBHOOK_SECRET": "unused", **env})
        app = GitHubApp(given.app_id, given.private_key, given.api_url)
        # A key that GitHub turns down must not pass for an App that is not installed.
        installation = app.identity and app.installation_of(name)
    if app and installation:
        api, who = app.installation(installation), f"as the App {app.identity.slug}"
    elif token := env.get("GITHUB_TOKEN"):
        api = Transport(settings.api_url(env), lambda refresh: f"Bearer {token}")
        who = "with GITHUB_TOKEN" + (", since the App is not installed there" if app else "")
    elif app:
        raise UserError(f"the App is not installed on {name}: install it, or set GITHUB_TOKEN")
    else:
        raise UserError("set GITHUB_TOKEN, or the App's GITHUB_APP_ID and GITHUB_PRIVATE_KEY")
    github = RepoApi(api, name)
    policy = Policy(settings.limits_from_environment(), stores=settings.stores(env))
    live = live_config(github, None, policy.limits)
    app_id, login = (app.identity.id, app.identity.login) if app else (None, "")
    return Context(github, None, live, policy, datetime.now(UTC), app_id, login), who
