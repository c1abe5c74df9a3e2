"""Reading a repository as the App, or else with a token. Nothing is stored."""

from dataclasses import replace

from bot.gather.context import Context
from bot.github.app import GitHubApp
from bot.github.repository import RepoApi
from bot.github.users import api_as
from bot.model.notices import UserError
from handlers import settings
from handlers.storeless import storeless_context


def open_repository(env: settings.Environment, name: str) -> tuple[Context, str]:
    """Also says with which credentials."""
    app, installation = None, None
    if "GITHUB_APP_ID" in env and {"GITHUB_PRIVATE_KEY", "GITHUB_PRIVATE_KEY_PATH"} & env.keys():
        given = settings.load_settings({"GITHUB_WEBHOOK_SECRET": "unused", **env})
        app = GitHubApp(given.app_id, given.private_key, given.api_url)
        # A key that GitHub turns down must not pass for an App that is not installed.
        installation = app.identity and app.installation_of(name)
    if app and installation:
        api, who = app.installation(installation), f"as the App {app.identity.slug}"
    elif token := env.get("GITHUB_TOKEN"):
        api = api_as(settings.api_url(env), token)
        who = "with GITHUB_TOKEN" + (", since the App is not installed there" if app else "")
    elif app:
        raise UserError(f"the App is not installed on {name}: install it, or set GITHUB_TOKEN")
    else:
        raise UserError("set GITHUB_TOKEN, or the App's GITHUB_APP_ID and GITHUB_PRIVATE_KEY")
    context = storeless_context(RepoApi(api, name), env)
    if app:
        context = replace(context, app_id=app.identity.id, own_login=app.identity.login)
    return context, who
