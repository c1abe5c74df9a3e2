"""GitHub never sends a failed delivery again, so we go and look for what we have missed."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import takewhile

from bot.github import listings
from bot.github.actions import Actions
from bot.github.errors import GitHubError, RefusedError, UnavailableError
from bot.github.listings import Attempt
from bot.model.tasks import Task
from bot.store.repositories import Installed
from bot.store.workers import Workers
from bot.tasks.perform import Services
from handlers.events import first_sent_receipt, may_be_heeded, run_receipt, run_tasks, tasks_for
from handlers.queue import Queue

log = logging.getLogger(__name__)

# A list can be wrong, or another App's after a slip in the settings. So whatever the operator has
# chosen, the data of a repository that no event has removed stays at least this long.
_UNLISTED_DATA_STAYS = timedelta(days=7)
# The share of the hour's API calls that the sweep leaves alone.
_RESERVE = 0.2
_WAITING_INTERVALS = 3
# GitHub redelivers for this long, and runs are looked for as far back.
_WINDOW = timedelta(days=3)
# Runs that were going when the App was installed count, and the repository's past does not.
_BEFORE_INSTALLATION = timedelta(hours=2)
# GitHub itself ends a check that has been in progress for this long.
_LONGEST_WAIT = timedelta(days=14)

# A delivery is listed only when it has ended, and clocks differ.
_OVERLAP = timedelta(minutes=10)
_READ_UP_TO = "deliveries read up to"
# Of the 900 that a minute allows.
_POINTS, _READ_POINTS, _WRITE_POINTS = 750, 1, 5
# Sending these again would end the same way.
_REFUSED_FOR_GOOD = (400, 413)
# Nothing else would bring a command or a click back, so these go first.
_CLICKS, _COMMENT = ("requested_action", "rerequested"), ("issue_comment", "created")
# Most of these are Actions' own jobs, so they go last, with the statuses that come in bursts.
_CHECK_ENDED = ("check_run", "completed")


def sweep(
    services: Services, queue: Queue, interval: timedelta, keep_removed: timedelta, now: datetime
) -> None:
    if revived := queue.revive():
        log.error("%d tasks had ended in an error of the queue, and are queued again", revived)
    with _passing_over("deliveries"):
        _redeliver(services, queue, now)
    with _passing_over("installations"):
        _learn_installations(services, queue, max(keep_removed, _UNLISTED_DATA_STAYS), now)
    for installed in services.store.installed():
        with _passing_over(f"repository {installed.repo.id}"):
            _catch_up(services, queue, installed, interval * _WAITING_INTERVALS, now)


def _catch_up(
    services: Services, queue: Queue, installed: Installed, patience: timedelta, now: datetime
) -> None:
    """Queues what no event has told us of, and the reports that have waited past `patience`."""
    api, repo = services.app.installation(installed.installation_id), installed.repo
    budget, seen = api.budget, services.store.of(repo.id).seen
    if budget and budget.resets_at > now.timestamp() and budget.is_below(_RESERVE):
        return
    here = Task("poll", installed.installation_id, repo.id, repo.full_name)
    since = max(now - _WINDOW, services.store.known_since(repo.id, now) - _BEFORE_INSTALLATION)
    runs = Actions(api, f"/repos/{repo.full_name}", names_workflows=False).runs()
    found = {
        run_receipt(run.sighting): run_tasks(here, run.sighting)
        for run in takewhile(lambda run: run.created_at >= since, runs)
    }
    for number, sha in listings.heads_since(api, repo, since).items():
        if number not in seen.pulls_once_at(sha):
            found[f"pull:{repo.id}:{number}:{sha}"] = [here.then("pull", number)]
    received = queue.inbox.received(list(found))
    receipts = [name for name, tasks in found.items() if tasks and name not in received]
    tasks = [task for name in receipts for task in found[name]]
    # Equal tasks are queued once, and each may tell of another run.
    seen.saw_runs([task.sighting for task in tasks if task.sighting], now)
    waiting = queue.inbox.waiting(repo.id, now - _LONGEST_WAIT, now - patience)
    tasks += [here.look_at(subject) for subject in waiting if subject.is_reported]
    tasks = list(dict.fromkeys(tasks))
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


def _redeliver(services: Services, queue: Queue, now: datetime) -> None:
    """Asks for the failed deliveries that we would act on. One that fails is met next time."""
    workers, oldest = Workers(services.store.db), now - _WINDOW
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
    """Leaves out changes to a repository: an old one could make a private one's pages public."""
    settled = (200 <= each.status < 300 or each.status in _REFUSED_FOR_GOOD for each in attempts)
    return may_be_heeded(attempts[0].event, attempts[0].action) and not any(settled)


def _urgency(attempt: Attempt) -> tuple[bool, bool, datetime]:
    kind = attempt.event, attempt.action
    is_asked = attempt.action in _CLICKS or kind == _COMMENT
    return not is_asked, kind == _CHECK_ENDED or attempt.event == "status", attempt.at


def _ask_for(services: Services, queue: Queue, attempts: list[Attempt], now: datetime) -> int:
    """Asks for one delivery, and gives the points that this cost."""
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
    """Tells whether it leads to no task. One that we cannot read is left to the webhook."""
    try:
        payload = listings.payload_of(services.app.api, attempt)
        return not tasks_for(attempt.event, payload, attempt.guid, now)
    except (RefusedError, LookupError, TypeError, ValueError, AttributeError):
        return False
