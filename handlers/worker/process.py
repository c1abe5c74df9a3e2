"""The worker: takes tasks from the queue, does its share of the chores, and stays alive."""

import gc
import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from dbos import DBOS
from sqlalchemy.exc import OperationalError

from bot.github.errors import GitHubError, UninstalledError
from bot.model.tasks import Task
from bot.store.repositories import Removed, purge, removed
from bot.store.retention import Keep, expire
from bot.store.workers import Workers
from bot.tasks.perform import Services, installed_repository
from handlers import logs
from handlers.queue import APP_VERSION, BACKGROUND, QUEUES, TASK, URGENT, WORKFLOW, Queue
from handlers.server_settings import Settings
from handlers.worker.heartbeat import Heartbeat
from handlers.worker.runner import SPARE_THREADS, Runner
from handlers.worker.sweep import sweep

log = logging.getLogger(__name__)

# Most hosts allow 30 s between SIGTERM and SIGKILL.
STOP_SECONDS = 20
_POLL_SECONDS = {URGENT: 0.2, BACKGROUND: 0.5}
# A task's slot is free only once DBOS has recorded its end.
_WAKE_SECONDS = 0.015
_RETENTION_SECONDS = 6 * 3600
_PURGE_SECONDS = 60
# A start usually follows an outage, so it does not wait for the interval to end.
_AFTER_START_SECONDS = 10
# For a web process that starts with us to be ready for what the sweep has sent again.
_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 5.0


def run_worker(services: Services, settings: Settings) -> None:
    queue, stop = Queue(services.store.db), threading.Event()
    threads = {URGENT: settings.worker_threads, BACKGROUND: max(settings.worker_threads // 2, 1)}
    heartbeat = Heartbeat(services, queue, settings)
    services.app.before_write = heartbeat.require_standing
    runner = Runner(services, queue, settings.retry_seconds, threads)
    _configure(settings, heartbeat.id, runner)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    # Before the launch, which would otherwise find the queues only a second later.
    for name in QUEUES:
        queue.client.register_queue(
            name,
            worker_concurrency=threads[name] + SPARE_THREADS,
            partition_concurrency=1,
            polling_interval_sec=_POLL_SECONDS[name],
        )
    # Each large task ends with a collection, which would otherwise go through every library.
    gc.freeze()
    heartbeat.join()
    DBOS.launch()
    threading.Thread(target=heartbeat.keep_up, name="heartbeat", daemon=True).start()
    _start_chores(services, queue, settings, stop)
    log.info("worker started", extra={"worker": heartbeat.id})

    stop.wait()
    DBOS.destroy(workflow_completion_timeout_sec=STOP_SECONDS)
    heartbeat.leave()
    log.info("worker stopped", extra={"worker": heartbeat.id})
    # A task that has not ended is another worker's now, and Python would wait for its thread.
    os._exit(0)


def _configure(settings: Settings, worker: str, runner: Runner) -> None:
    DBOS(
        config={
            "name": "paritybot",
            "system_database_url": settings.database_url,
            "sys_db_pool_size": settings.queue_pool_size,
            "application_version": APP_VERSION,
            "executor_id": worker,
            "run_migrations": False,
            "log_level": "ERROR" if settings.log_level == "ERROR" else "WARNING",
            # A machine that vanishes in mid-transaction must not keep its locks.
            "sys_db_idle_transaction_timeout_sec": 10,
        }
    )

    # One step that is safe to repeat, so that no release can disagree about a job's steps.
    @DBOS.step(name="perform")
    def step(payload: str, delivery: str, is_retry: bool) -> None:
        runner.run(TASK.validate_json(payload), delivery, is_retry)

    @DBOS.workflow(name=WORKFLOW)
    def workflow(payload: str, delivery: str, is_retry: bool) -> None:
        step(payload, delivery, is_retry)
        threading.Timer(_WAKE_SECONDS, _wake).start()


def _wake() -> None:
    """Saves the wait for the next poll. DBOS refuses this once we are stopping."""
    with suppress(Exception):
        for name in QUEUES:
            DBOS.wake_queue(name)


def _start_chores(
    services: Services, queue: Queue, settings: Settings, stop: threading.Event
) -> None:
    """Has each periodic chore done once in its interval, by whichever worker claims it."""
    keep = Keep(timedelta(days=settings.keep_days), timedelta(days=settings.keep_artifact_days))
    every_sweep = timedelta(seconds=settings.sweep_seconds)

    def retain(now: datetime) -> None:
        queue.forget_finished(now)
        expire(services.store, keep, now)

    def repeat(name: str, seconds: float, chore: Callable[[datetime], None]) -> None:
        pause, interval = _FIRST_PAUSE, min(seconds, _AFTER_START_SECONDS)
        while seconds and not stop.wait(pause):
            with logs.about(chore=name):
                try:
                    now = datetime.now(UTC)
                    if Workers(services.store.db).claim(name, timedelta(seconds=interval), now):
                        chore(now)
                except OperationalError as error:
                    log.warning("left for next time: %s", logs.first_line(error))
                except Exception:
                    log.exception("left for next time")
            pause, interval = min(seconds / 4, _LONGEST_PAUSE), seconds

    sweep_once = partial(sweep, services, queue, every_sweep, settings.keep_removed)
    for chore in (
        ("poll", settings.poll_seconds, partial(_poll, services, queue)),
        ("sweep", settings.sweep_seconds, sweep_once),
        ("retention", _RETENTION_SECONDS, retain),
        ("purge", _PURGE_SECONDS, partial(purge_removed, services)),
    ):
        threading.Thread(target=repeat, args=chore, name=chore[0], daemon=True).start()


def _poll(services: Services, queue: Queue, now: datetime) -> None:
    """Queues polls only where something may be watched, since each costs a call."""
    watchers = {ours for ours, _ in services.policy.allowed_repos}
    for each in services.store.installed():
        config = services.store.of(each.repo.id).last_good_config() or b""
        if each.repo.full_name.lower() in watchers or b"repo" in config:
            queue.add([Task("poll", each.installation_id, each.repo.id, each.repo.full_name)])


def purge_removed(services: Services, now: datetime) -> None:
    """Deletes the data whose time is up, once GitHub confirms that its repository is still away."""
    for repo in (each for each in removed(services.store) if each.purge_at <= now):
        try:
            if not _is_back(services, repo, now) and purge(services.store, repo, now):
                log.info("deleted the data of the removed repository %d", repo.repo_id)
        except GitHubError as error:
            log.warning("repository %d: left for next time: %s", repo.repo_id, error)


def _is_back(services: Services, repo: Removed, now: datetime) -> bool:
    """Asks GitHub, since we may have missed its return, or be starting from an old backup."""
    if not repo.full_name:
        return False
    task = Task("poll", repo.installation_id, repo.repo_id, repo.full_name)
    try:
        installed_repository(services, task, now)
    except UninstalledError:
        return False
    return True
