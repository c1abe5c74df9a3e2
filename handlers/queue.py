"""Putting tasks into the queue."""

import time
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from dbos import DBOSClient, EnqueueOptions, WorkflowStatus
from pydantic import TypeAdapter
from sqlalchemy import Connection

from bot.model.tasks import Task
from bot.store.database import Database
from bot.store.inbox import Inbox
from bot.tasks.perform import KINDS
from bot.tasks.requests import next_turn

# Somebody waits for the first. The second has threads of its own, so it holds nobody up.
QUEUES = URGENT, BACKGROUND = "tasks", "background"
WORKFLOW = "task"
# By default DBOS hashes our source, and then leaves an earlier release's jobs where they are.
APP_VERSION = "1"
# Tasks are queued as JSON, so that a later release can read them whatever it calls its classes.
TASK = TypeAdapter(Task)

# DBOS runs one task of a partition at a time, and picks among partitions at random. With this
# many for each installation, a backlog of any length gets no more than this many lots in the draw.
_LANES = {URGENT: 32, BACKGROUND: 4}
_DELETED_AT_ONCE = 500
# Events that come during an evaluation share the next, but a steady stream would keep one going
# for good. So after this many, a commit's routine events share one evaluation in each turn.
_BUSY, _ROUTINE_TURN = 20, timedelta(seconds=30)
# Another machine's worker must not be past the turn that we choose.
_CLOCK_SKEW = timedelta(seconds=2)


class Queue:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.inbox = Inbox(db)
        self.client = DBOSClient(
            system_database_engine=db.engine, retry_connection_errors=False, lazy=True
        )

    def add(self, tasks: Sequence[Task], delivery: str = "", receipts: Sequence[str] = ()) -> None:
        """Queues the tasks and keeps the receipts, all or nothing."""

        def writes(connection: Connection) -> None:
            self.inbox.record(connection, [delivery, *receipts], datetime.now(UTC))
            self.add_in(connection, tasks, delivery)

        self._db.commit(writes)

    def add_in(
        self, connection: Connection, tasks: Sequence[Task], delivery: str, is_retry: bool = False
    ) -> None:
        now = datetime.now(UTC)
        # In one order, so that two transactions cannot each wait for the other's rows.
        for task in sorted(tasks, key=lambda task: task.key):
            options, due = _place_of(task), task.at
            asked = 0 if due else self.inbox.ask(connection, task, now)
            if task.routine and asked > _BUSY:
                due = next_turn(now + _CLOCK_SKEW, _ROUTINE_TURN)
            if due:
                options["workflow_id"] = f"{task.key}@{due.timestamp()}"
                options["delay_seconds"] = max((due - now).total_seconds(), 0)
            elif not asked:
                continue
            payload = TASK.dump_json(task).decode()
            self.client.enqueue_in_transaction(connection, options, payload, delivery, is_retry)

    def put_back(self, task: Task, delivery: str, is_retry: bool) -> None:
        """Puts a task that was taken and not begun at the end of its lane."""
        with self._db.transaction() as connection:
            arguments = TASK.dump_json(task).decode(), delivery, is_retry
            self.client.enqueue_in_transaction(connection, _place_of(task), *arguments)

    def backlog(self) -> int:
        """Counts the tasks that are due or running."""
        unfinished = self.unfinished()
        return sum(job.status != "DELAYED" or due_at(job) <= time.time() for job in unfinished)

    def unfinished(self) -> list[WorkflowStatus]:
        return self._listed(["ENQUEUED", "PENDING", "DELAYED"])

    def running(self) -> list[WorkflowStatus]:
        return self._listed(["PENDING"])

    def revive(self) -> int:
        """Queues again what DBOS ended as an error, such as a newer release's kind of task."""
        failed = self.client.list_workflows(
            status=["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"], load_output=False
        )
        for job in failed:
            if job.input and job.queue_name and job.queue_partition_key:
                options = _options(job.queue_name, job.queue_partition_key)
                self.client.enqueue(options, *job.input["args"])
            self.client.delete_workflow(job.workflow_id)
        return len(failed)

    def forget_finished(self, now: datetime) -> None:
        before = (now - timedelta(hours=1)).isoformat()
        while old := self.client.list_workflows(
            status="SUCCESS",
            end_time=before,
            limit=_DELETED_AT_ONCE,
            load_input=False,
            load_output=False,
        ):
            self.client.delete_workflows([job.workflow_id for job in old])

    def _listed(self, states: list[str]) -> list[WorkflowStatus]:
        return self.client.list_workflows(status=states, load_input=False, load_output=False)


def due_at(job: WorkflowStatus) -> float:
    return (job.delay_until_epoch_ms or job.created_at or 0) / 1000


def queue_of(task: Task) -> str:
    return BACKGROUND if KINDS[task.kind].background else URGENT


def _place_of(task: Task) -> EnqueueOptions:
    queue = queue_of(task)
    lane = zlib.crc32(task.key.encode()) % _LANES[queue]
    options = _options(queue, f"{task.installation_id}:{lane}")
    return {**options, "priority": KINDS[task.kind].priority}


def _options(queue: str, partition: str) -> EnqueueOptions:
    return {
        "workflow_name": WORKFLOW,
        "queue_name": queue,
        "queue_partition_key": partition,
        "app_version": APP_VERSION,
    }
