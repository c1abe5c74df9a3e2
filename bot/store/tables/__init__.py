"""The tables. A change here needs a migration in `migrations/versions`."""

from bot.store.tables import breakages, commands, dashboard, history, observations, results, runtime
from bot.store.tables.columns import metadata

__all__ = [
    "breakages",
    "commands",
    "dashboard",
    "history",
    "metadata",
    "observations",
    "results",
    "runtime",
]
