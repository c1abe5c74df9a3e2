"""The server's store, for the commands that work on it."""

from dataclasses import dataclass

from bot.config.load import load_config
from bot.config.schema import Config
from bot.github.app import GitHubApp
from bot.github.errors import GitHubError
from bot.github.repository import RepoApi
from bot.model.ci import Repository
from bot.model.notices import UserError
from bot.store.repositories import RepoStore, Store
from handlers import settings
from handlers.data_folder import database_file, protect
from handlers.server_settings import Settings, load_settings


@dataclass(frozen=True)
class StoredRepo:
    repo: Repository
    store: RepoStore
    config: Config


def open_store(env: settings.Environment, create: bool = True) -> Store:
    """Opens it. Without `create`, a missing database is taken for a slip, not for no data."""
    if not create and (file := database_file(env)) and not file.exists():
        raise UserError(f"there is no database at {file}. Run this with the server's variables.")
    protect(env)
    store = Store(*settings.storage_urls(env))
    store.db.migrate()
    return store


def open_repo(full_name: str, ask_github: bool) -> StoredRepo:
    """Opens its data. With `ask_github`, one that no event has named is looked up as the App."""
    env = settings.environment()
    store = open_store(env)
    known = store.named(full_name)
    if known is None and ask_github and "GITHUB_APP_ID" in env:
        _look_up(store, load_settings(env), full_name)
        known = store.named(full_name)
    if known is None:
        names = ", ".join(each.repo.full_name for each in store.installed()) or "none"
        raise UserError(
            f"the store knows no repository {full_name} (it knows {names}). Install the App there, "
            "and run this with the server's variables."
        )
    own = store.of(known.repo.id)
    config = load_config(own.last_good_config() or b"", limits=settings.limits(env))
    return StoredRepo(known.repo, own, config)


def _look_up(store: Store, given: Settings, full_name: str) -> None:
    app = GitHubApp(given.app_id, given.private_key, given.api_url)
    try:
        if installation := app.installation_of(full_name):
            store.saw(RepoApi(app.installation(installation), full_name).repo, installation)
    except GitHubError as error:
        raise UserError(f"{full_name}: {error}") from None
