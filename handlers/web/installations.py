"""Events that change who may see a repository's pages. They take effect before we answer."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from bot.github.repository import repository_from
from bot.store.repositories import Store
from handlers.events import REPOSITORY_ACTIONS, Payload, id_of


def changes_for(
    event: str, payload: Payload, store: Store, keep_removed: timedelta, now: datetime
) -> list[Callable[[], None]]:
    """Each is safe to repeat. A malformed payload raises here, before any of them has run."""
    if "installation" not in payload:
        return []
    installation = id_of(payload["installation"])
    remove = partial(store.remove, now, installation_id=installation)
    purge_at = now + keep_removed
    match event, payload.get("action"):
        case "installation", "deleted":
            return [partial(remove, purge_at)]
        case "installation", "suspend":
            return [partial(remove, None)]
        case "installation", "unsuspend":
            return [partial(store.restore, installation)]
        case "installation_repositories", "removed":
            removed = payload["repositories_removed"]
            return [partial(remove, purge_at, repo_id=id_of(repo)) for repo in removed]
        case "repository", "deleted":
            return [partial(remove, purge_at, repo_id=id_of(payload["repository"]))]
        case "repository", action if action in REPOSITORY_ACTIONS:
            return [partial(store.describe, repository_from(payload["repository"]), installation)]
    return []
