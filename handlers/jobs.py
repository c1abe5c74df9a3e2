"""The worker: takes tasks from the queue and carries them out."""

import logging
import signal
import threading
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from dbos import DBOS

from bot.github.errors import RateLimitedError, UninstalledError
from bot.model.tasks import Task
from bot.reconcile import Services, perform
from handlers.queue import APP_VERSION, QUEUE, TASK, WORKFLOW, Queue

log = logging.getLogger(__name__)

_THREADS = 4
_RETRY_SECONDS = (1, 5, 20, 60, 180, 600)


def run_worker(services: Services, queue: Queue, poll_seconds: float) -> None:
    DBOS(
        config={
            "name": "paritybot",
            "system_database_url": services.store.db.url,
            "application_version": APP_VERSION,
            "executor_id": uuid.uuid4().hex,
            "log_level": "WARNING",
        }
    )

    # One step that is safe to repeat, so that no release can disagree about a job's steps.
    @DBOS.step(name="perform")
    def step(payload: str, delivery: str, tries: int) -> None:
        _work(services, queue, TASK.validate_json(payload), delivery, tries)

    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=5)
    def workflow(payload: str, delivery: str, tries: int) -> None:
        step(payload, delivery, tries)

    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    DBOS.launch()
    DBOS.register_queue(
        QUEUE, worker_concurrency=_THREADS, partition_concurrency=1, polling_interval_sec=0.1
    )
    while not stop.wait(poll_seconds):
        installed = services.store.installed()
        queue.add([Task("poll", i.installation_id, i.repo.id, i.repo.full_name) for i in installed])
    DBOS.destroy(workflow_completion_timeout_sec=20)


def _work(services: Services, queue: Queue, task: Task, delivery: str, tries: int) -> None:
    asked = queue.inbox.unanswered(task)
    if asked is None and task.at is None:
        return
    now = datetime.now(UTC)
    try:
        queue.add(perform(services, task, now), delivery)
    except UninstalledError:
        log.info("dropped %s: the App is not installed there", task.key)
    except RateLimitedError as limit:
        queue.add([replace(task, at=now + timedelta(seconds=limit.seconds))], delivery, tries)
        return
    except Exception:
        log.exception("%s failed", task.key)
        if tries < len(_RETRY_SECONDS):
            later = replace(task, at=now + timedelta(seconds=_RETRY_SECONDS[tries]))
            queue.add([later], delivery, tries + 1)
        return
    if asked:
        queue.inbox.answer(task, asked)
