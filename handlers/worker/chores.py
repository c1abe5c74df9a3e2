"""Periodic work. Each chore is done once in its interval, by whichever worker claims it."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from sqlalchemy.exc import OperationalError

from bot.github.errors import GitHubError, UninstalledError
from bot.model.tasks import Task
from bot.store.removals import Removed, purge, removed
from bot.store.retention import Keep, expire
from bot.store.workers import Workers
from bot.tasks.perform import Services, installed_repository
from handlers import logs
from handlers.queue import Queue
from handlers.server_settings import Settings
from handlers.worker.sweep import sweep

log = logging.getLogger(__name__)

_RETENTION_SECONDS = 6 * 3600
_PURGE_SECONDS = 60
# A start usually follows an outage, so it does not wait for the interval to end.
_AFTER_START_SECONDS = 10
# For a web process that starts with us to be ready for what the sweep has sent again.
_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 5.0

Chore = Callable[[datetime], None]


def start_chores(
    services: Services, queue: Queue, settings: Settings, stop: threading.Event
) -> None:
    keep = Keep(timedelta(days=settings.keep_days), timedelta(days=settings.keep_artifact_days))
    interval = timedelta(seconds=settings.sweep_seconds)
    chores: list[tuple[str, float, Chore]] = [
        ("poll", settings.poll_seconds, partial(_poll, services, queue)),
        (
            "sweep",
            settings.sweep_seconds,
            partial(sweep, services, queue, interval, settings.keep_removed),
        ),
        ("retention", _RETENTION_SECONDS, partial(_retain, services, queue, keep)),
        ("purge", _PURGE_SECONDS, partial(purge_removed, services)),
    ]
    for name, seconds, chore in chores:
        if seconds:
            arguments = Workers(services.store.db), name, seconds, chore, stop
            threading.Thread(target=_repeat, args=arguments, name=name, daemon=True).start()


def _repeat(
    workers: Workers, name: str, seconds: float, chore: Chore, stop: threading.Event
) -> None:
    pause, interval = _FIRST_PAUSE, min(seconds, _AFTER_START_SECONDS)
    while not stop.wait(pause):
        with logs.about(chore=name):
            try:
                now = datetime.now(UTC)
                if workers.claim(name, timedelta(seconds=interval), now):
                    chore(now)
            except OperationalError as error:
                log.warning("left for next time: %s", logs.first_line(error))
            except Exception:
                log.exception("left for next time")
        pause, interval = min(seconds / 4, _LONGEST_PAUSE), seconds


def _poll(services: Services, queue: Queue, now: datetime) -> None:
    """A poll costs a call even where nothing is watched, which hundreds of repositories feel."""
    watchers = {ours for ours, _ in services.policy.allowed_repos}
    for each in services.store.installed():
        config = services.store.of(each.repo.id).last_good_config() or b""
        if each.repo.full_name.lower() in watchers or b"repo" in config:
            queue.add([Task("poll", each.installation_id, each.repo.id, each.repo.full_name)])


def _retain(services: Services, queue: Queue, keep: Keep, now: datetime) -> None:
    queue.forget_finished(now)
    expire(services.store, keep, now)


def purge_removed(services: Services, now: datetime) -> None:
    """Deletes the data whose time is up, once GitHub confirms that its repository is still away."""
    for repo in (each for each in removed(services.store) if each.purge_at <= now):
        try:
            if not _is_back(services, repo, now) and purge(services.store, repo, now):
                log.info("deleted the data of the removed repository %d", repo.repo_id)
        except GitHubError as error:
            log.warning("repository %d: left for next time: %s", repo.repo_id, error)


def _is_back(services: Services, repo: Removed, now: datetime) -> bool:
    """We may have missed its return, or be starting from an old backup."""
    if not repo.full_name:
        return False
    task = Task("poll", repo.installation_id, repo.repo_id, repo.full_name)
    try:
        installed_repository(services, task, now)
    except UninstalledError:
        return False
    return True
