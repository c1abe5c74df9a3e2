"""Asking GitHub to send again the failed deliveries that we would act on."""

import logging
from collections import defaultdict
from datetime import datetime, timedelta

from bot.github import listings
from bot.github.errors import RefusedError, UnavailableError
from bot.github.listings import Attempt
from bot.store.workers import Workers
from bot.tasks.missed import first_sent_receipt
from bot.tasks.perform import Services
from handlers.events import may_be_heeded, tasks_for
from handlers.queue import Queue

log = logging.getLogger(__name__)

_REDELIVERABLE = timedelta(days=3)
# A delivery is listed only when it has ended, and clocks differ.
_OVERLAP = timedelta(minutes=10)
_READ_UP_TO = "deliveries read up to"
# Of the 900 that a minute allows.
_POINTS, _READ_POINTS, _WRITE_POINTS = 750, 1, 5
# Sending these again would end the same way.
_REFUSED_FOR_GOOD = (400, 413)
# Nothing else would bring a command or a click back, so these go first.
_CLICKS, _COMMENT = ("requested_action", "rerequested"), ("issue_comment", "created")
# Most of these are Actions' own jobs, so they go last.
_CHECK_ENDED = ("check_run", "completed")


def redeliver(services: Services, queue: Queue, now: datetime) -> None:
    """A redelivery that fails is a new attempt, so the next sweep meets it again."""
    workers, oldest = Workers(services.store.db), now - _REDELIVERABLE
    since = max((workers.last_tick(_READ_UP_TO) or oldest) - _OVERLAP, oldest)
    by_guid: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in listings.attempts_since(services.app.api, since):
        by_guid[attempt.guid].append(attempt)
    failed = {guid: attempts for guid, attempts in by_guid.items() if _needs_another(attempts)}
    # Stored, though the answer never reached GitHub, or found to be of no use.
    for guid in queue.inbox.received(list(failed)):
        del failed[guid]
    points, left = _POINTS, []
    for attempts in sorted(failed.values(), key=lambda attempts: _urgency(attempts[0])):
        if points <= 0:
            left.append(attempts[0].at)
            continue
        try:
            points -= _ask_for(services, queue, attempts, now)
        except (RefusedError, UnavailableError) as error:
            points -= _WRITE_POINTS
            log.warning("no redelivery: %s", error, extra={"delivery": attempts[0].guid})
            left += [attempts[0].at] if isinstance(error, UnavailableError) else []
    workers.tick(_READ_UP_TO, min([now, *left]))


def _needs_another(attempts: list[Attempt]) -> bool:
    """Not for a change to a repository: an old one could make a private one's pages public."""
    settled = (200 <= each.status < 300 or each.status in _REFUSED_FOR_GOOD for each in attempts)
    return may_be_heeded(attempts[0].event, attempts[0].action) and not any(settled)


def _urgency(attempt: Attempt) -> tuple[bool, bool, datetime]:
    kind = attempt.event, attempt.action
    return not (attempt.action in _CLICKS or kind == _COMMENT), kind == _CHECK_ENDED, attempt.at


def _ask_for(services: Services, queue: Queue, attempts: list[Attempt], now: datetime) -> int:
    """The points that it cost."""
    latest, first = attempts[0], attempts[-1]
    is_unclear = (latest.event, latest.action) in (_COMMENT, _CHECK_ENDED)
    if is_unclear and _is_ignored(services, latest, now):
        queue.add([], latest.guid)
        return _READ_POINTS
    with services.store.db.transaction() as connection:
        queue.inbox.record(connection, [first_sent_receipt(first.guid)], first.at)
    listings.redeliver(services.app.api, latest)
    log.info("asked for redelivery", extra={"delivery": first.guid})
    return _WRITE_POINTS + _READ_POINTS * is_unclear


def _is_ignored(services: Services, attempt: Attempt, now: datetime) -> bool:
    """Where the payload cannot be had or read, the webhook is left to judge it."""
    try:
        payload = listings.payload_of(services.app.api, attempt)
        return not tasks_for(attempt.event, payload, attempt.guid, now)
    except (RefusedError, LookupError, TypeError, ValueError, AttributeError):
        return False
