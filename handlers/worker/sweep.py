"""GitHub never sends a failed delivery again, so we go and look for what we have missed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from bot.github import listings
from bot.github.errors import GitHubError
from bot.model.tasks import Task
from bot.store.repositories import Installed
from bot.tasks.missed import missed
from bot.tasks.perform import Services
from handlers.queue import Queue
from handlers.worker.redelivery import redeliver

log = logging.getLogger(__name__)

# A list can be wrong, or another App's after a slip in the settings. So whatever the operator has
# chosen, the data of a repository that no event has removed stays at least this long.
_UNLISTED_DATA_STAYS = timedelta(days=7)
# The share of the hour's API calls that the sweep leaves alone.
_RESERVE = 0.2
_WAITING_INTERVALS = 3


def sweep(
    services: Services, queue: Queue, interval: timedelta, keep_removed: timedelta, now: datetime
) -> None:
    if revived := queue.revive():
        log.error("%d tasks had ended in an error of the queue, and are queued again", revived)
    with _passing_over("deliveries"):
        redeliver(services, queue, now)
    with _passing_over("installations"):
        _learn_installations(services, queue, max(keep_removed, _UNLISTED_DATA_STAYS), now)
    for installed in services.store.installed():
        with _passing_over(f"repository {installed.repo.id}"):
            _catch_up(services, queue, installed, interval * _WAITING_INTERVALS, now)


def _catch_up(
    services: Services, queue: Queue, installed: Installed, patience: timedelta, now: datetime
) -> None:
    api = services.app.installation(installed.installation_id)
    budget = api.budget
    if budget and budget.resets_at > now.timestamp() and budget.is_below(_RESERVE):
        return
    tasks, receipts = missed(api, services.store, installed, patience, now)
    # One by one, so that no webhook waits long for the database.
    for task in tasks:
        queue.add([task])
    if tasks:
        queue.add([], receipts=receipts)
        log.info("queued %d tasks for repository %d", len(tasks), installed.repo.id)


@contextmanager
def _passing_over(what: str) -> Iterator[None]:
    try:
        yield
    except GitHubError as error:
        log.warning("%s: left for next time: %s", what, error)


def _learn_installations(services: Services, queue: Queue, keep: timedelta, now: datetime) -> None:
    store, app = services.store, services.app
    # Read before GitHub's lists, so that what is installed meanwhile is not taken for removed.
    known = store.kept()
    suspended = listings.installations(app.api)
    for installation in {*known.values(), *suspended}:
        with _passing_over(f"installation {installation}"):
            if suspended.get(installation):
                store.remove(now, None, installation_id=installation)
                continue
            api = app.installation(installation)
            listed = listings.repositories(api) if installation in suspended else []
            for repo in listed:
                store.saw(repo, installation, now)
                if repo.id not in known:
                    queue.add([Task("backfill", installation, repo.id, repo.full_name)])
            ours = {repo_id for repo_id, owner in known.items() if owner == installation}
            for repo_id in ours - {repo.id for repo in listed}:
                store.remove(now, now + keep, installation_id=installation, repo_id=repo_id)
