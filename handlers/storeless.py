"""Reading a repository with no database, as `report`, `ci`, `init` and `doctor --repo` do."""

from datetime import UTC, datetime

from bot.gather.context import Context, LiveConfig, Policy, live_config
from bot.github.repository import RepoApi
from bot.store.in_memory import CopyFolder, MemoryStore
from handlers import settings

# How many earlier runs noise and flakes are learned from.
PAST_RUNS = 30


def storeless_context(
    github: RepoApi,
    env: settings.Environment,
    live: LiveConfig | None = None,
    copies: CopyFolder | None = None,
) -> Context:
    """Gives a context with a store in memory. `live` replaces the repository's own config."""
    policy = Policy(settings.limits(env), stores=settings.stores(env))
    store = MemoryStore(copies)
    live = live or live_config(github, store, policy.limits)
    return Context(github, store, live, policy, datetime.now(UTC), past_runs=PAST_RUNS)
