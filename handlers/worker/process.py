"""The worker: takes tasks from the queue, does its share of the chores, and stays alive."""

import logging
import os
import signal
import threading
from contextlib import suppress

from dbos import DBOS

from bot.tasks.perform import Services
from handlers.queue import APP_VERSION, BACKGROUND, QUEUES, TASK, URGENT, WORKFLOW, Queue
from handlers.server_settings import Settings
from handlers.worker.chores import start_chores
from handlers.worker.heartbeat import Heartbeat
from handlers.worker.runner import Runner
from handlers.worker.shares import SPARE_THREADS, Shares

log = logging.getLogger(__name__)

# Most hosts allow 30 s between SIGTERM and SIGKILL.
STOP_SECONDS = 20
_POLL_SECONDS = {URGENT: 0.2, BACKGROUND: 0.5}
# A task's slot is free only once DBOS has recorded its end.
_WAKE_SECONDS = 0.015


def run_worker(services: Services, settings: Settings) -> None:
    queue, stop = Queue(services.store.db), threading.Event()
    threads = {URGENT: settings.worker_threads, BACKGROUND: max(settings.worker_threads // 2, 1)}
    heartbeat = Heartbeat(services, queue, settings)
    services.app.before_write = heartbeat.require_standing
    runner = Runner(services, queue, settings.retry_seconds, Shares(threads))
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
    heartbeat.join()
    DBOS.launch()
    threading.Thread(target=heartbeat.keep_up, name="heartbeat", daemon=True).start()
    start_chores(services, queue, settings, stop)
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
    """Only to save the wait for the next poll, and refused once we are stopping."""
    with suppress(Exception):
        for name in QUEUES:
            DBOS.wake_queue(name)
