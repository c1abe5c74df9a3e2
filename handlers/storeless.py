"""Reading a repository with no database, as `report`, `ci` and `doctor --repo` do."""

from datetime import UTC, datetime

from bot.gather.context import Context, LiveConfig, Policy, live_config
from bot.github.repository import RepoApi
from handlers import settings


def storeless_context(
    github: RepoApi, env: settings.Environment, live: LiveConfig | None = None
) -> Context:
    """`live` takes the place of the repository's own config."""
    policy = Policy(settings.limits(env), stores=settings.stores(env))
    live = live or live_config(github, None, policy.limits)
    return Context(github, None, live, policy, datetime.now(UTC))
