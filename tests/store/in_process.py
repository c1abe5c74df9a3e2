"""Today's code on a data folder, with no server and no queue, at a time that the test gives."""

from contextlib import contextmanager

from bot.tasks.perform import perform
from handlers.app import create_services
from handlers.events import tasks_for
from handlers.settings import load_settings
from tests.store.upgrade_story import ENVIRONMENT


def settings_for(hub, folder, **variables):
    own = {"PARITYBOT_DATA_DIR": str(folder), "PARITYBOT_GRACE_SECONDS": "0"}
    return load_settings({**hub.environment(), **ENVIRONMENT, **own, **variables})


@contextmanager
def services_for(hub, folder, **variables):
    services = create_services(settings_for(hub, folder, **variables))
    try:
        services.store.db.migrate()
        yield services
    finally:
        services.store.db.engine.dispose()


def work(hub, folder, now, **variables):
    """Does all that follows from the events since the last call."""
    with services_for(hub, folder, **variables) as services:
        tasks = []
        while hub.deliveries or tasks:
            while hub.deliveries:
                sent = hub.deliveries.pop(0)
                tasks += tasks_for(sent.event, sent.payload, sent.guid, now)
            tasks = list(dict.fromkeys(tasks))
            if tasks:
                tasks += [task for task in perform(services, tasks.pop(0), now) if not task.at]


def look_again(pull):
    pull.repo.announce("pull_request", "reopened", pull.repo, {"pull_request": pull})
