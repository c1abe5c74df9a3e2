"""Today's code on a data folder, with no server and no queue, at a time that the test gives."""

from contextlib import closing
from datetime import UTC, datetime

from handlers.server_settings import load_settings
from tests.store.upgrade_story import ENVIRONMENT
from tests.support.bots import InProcessBot, listening

# Time goes on from one call to the next.
_START = datetime.now(UTC)


def _environment(hub, folder, variables):
    own = {"PARITYBOT_DATA_DIR": str(folder), "PARITYBOT_GRACE_SECONDS": "0"}
    return {**hub.environment(), **ENVIRONMENT, **own, **variables}


def settings_for(hub, folder):
    return load_settings(_environment(hub, folder, {}))


def work(hub, folder, now, **variables):
    """Does all that follows from the events since the last call."""
    with closing(InProcessBot(_environment(hub, folder, variables))) as bot, listening(hub, bot):
        bot.clock.skipped = now - _START
        for delivery in hub.deliveries:
            assert hub.deliver(delivery) in (200, 202)
        bot.settle()
        hub.deliveries.clear()


def look_again(pull):
    pull.repo.announce("pull_request", "reopened", pull.repo, {"pull_request": pull})
