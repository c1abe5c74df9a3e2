"""GitHub never sends a failed delivery again, so we go and look for what we have missed."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from bot.github import listings
from bot.github.errors import GitHubError, RefusedError, UnavailableError
from bot.github.listings import Attempt
from bot.model.tasks import Task
from bot.store.repositories import Installed
from bot.store.workers import Workers
from bot.tasks.missed import first_sent_receipt, missed
from bot.tasks.perform import Services
from handlers.queue import Queue

log = logging.getLogger(__name__)

_REDELIVERABLE = timedelta(days=3)
# A delivery is listed only when it has ended, and clocks differ.
_OVERLAP = timedelta(minutes=10)
_READ_UP_TO = "deliveries read up to"
# Each costs 5 of the 900 points that a minute allows.
_MOST_REDELIVERIES = 150
# Sending these again would end the same way.
_REFUSED_FOR_GOOD = (400, 413)
# We read what holds now instead. An old one could make a private repository's pages public.
_STATE_EVENTS = ("installation", "installation_repositories", "repository")
# Nothing else would bring a command back, so these go first.
_COMMAND_EVENTS = ("issue_comment", "check_run")
# A list can be wrong, or another App's after a slip in the settings, so the data stays a while.
_UNLISTED_DATA_STAYS = timedelta(days=7)
# The share of the hour's API calls that the sweep leaves alone.
_RESERVE = 0.2
_WAITING_INTERVALS = 3


def sweep(services: Services, queue: Queue, interval: timedelta, now: datetime) -> None:
    if revived := queue.revive():
        log.error("%d tasks had ended in an error of the queue, and are queued again", revived)
    with _passing_over("deliveries"):
        _redeliver(services, queue, now)
    with _passing_over("installations"):
        _learn_installations(services, queue, now)
    for installed in services.store.installed():
        with _passing_over(f"repository {installed.repo.id}"):
            _catch_up(services, queue, installed, interval * _WAITING_INTERVALS, now)


def _catch_up(
    services: Services, queue: Queue, installed: Installed, patience: timedelta, now: datetime
) -> None:
    api = services.app.installation(installed.installation_id)
    budget = api.budget
    if budget and budget.resets_at > now.timestamp() and budget.remaining < _RESERVE * budget.limit:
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


def _redeliver(services: Services, queue: Queue, now: datetime) -> None:
    """A redelivery that fails is a new attempt, so the next sweep meets it again."""
    workers, oldest = Workers(services.store.db), now - _REDELIVERABLE
    since = max((workers.last_tick(_READ_UP_TO) or oldest) - _OVERLAP, oldest)
    by_guid: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in listings.attempts_since(services.app.api, since):
        by_guid[attempt.guid].append(attempt)
    failed = {guid: attempts for guid, attempts in by_guid.items() if _needs_another(attempts)}
    # Stored, though the answer never reached GitHub.
    for guid in queue.inbox.received(list(failed)):
        del failed[guid]
    ordered = sorted(failed.values(), key=lambda a: (a[0].event not in _COMMAND_EVENTS, a[0].at))
    left = [attempts[0].at for attempts in ordered[_MOST_REDELIVERIES:]]
    for attempts in ordered[:_MOST_REDELIVERIES]:
        first = attempts[-1]
        with services.store.db.transaction() as connection:
            queue.inbox.record(connection, [first_sent_receipt(first.guid)], first.at)
        try:
            listings.redeliver(services.app.api, attempts[0])
            log.info("asked for redelivery", extra={"delivery": first.guid})
        except (RefusedError, UnavailableError) as error:
            log.warning("no redelivery: %s", error, extra={"delivery": first.guid})
            left += [attempts[0].at] if isinstance(error, UnavailableError) else []
    workers.tick(_READ_UP_TO, min([now, *left]))


def _needs_another(attempts: list[Attempt]) -> bool:
    settled = (200 <= each.status < 300 or each.status in _REFUSED_FOR_GOOD for each in attempts)
    return attempts[0].event not in _STATE_EVENTS and not any(settled)


def _learn_installations(services: Services, queue: Queue, now: datetime) -> None:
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
                store.saw(repo, installation)
                if repo.id not in known:
                    queue.add([Task("backfill", installation, repo.id, repo.full_name)])
            ours = {repo_id for repo_id, owner in known.items() if owner == installation}
            for repo_id in ours - {repo.id for repo in listed}:
                purge_at = now + _UNLISTED_DATA_STAYS
                store.remove(now, purge_at, installation_id=installation, repo_id=repo_id)
