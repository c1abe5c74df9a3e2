"""Putting tasks into the queue."""

from collections.abc import Sequence
from datetime import UTC, datetime

from dbos import DBOS, DBOSClient, EnqueueOptions
from pydantic import TypeAdapter

from bot.model.tasks import Task
from bot.store.database import Database
from bot.store.inbox import Inbox

QUEUE = "tasks"
WORKFLOW = "task"
# By default DBOS hashes our source, and then leaves an earlier release's jobs where they are.
APP_VERSION = "1"
# Tasks are queued as JSON, so that a later release can read them whatever it calls its classes.
TASK = TypeAdapter(Task)


def migrate(db: Database) -> None:
    db.migrate()
    DBOS.migrate(db.url)


class Queue:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.inbox = Inbox(db)
        self.client = DBOSClient(system_database_engine=db.engine, retry_connection_errors=False)

    def backlog(self) -> int:
        """The tasks that are due or running."""
        unfinished = self.client.list_workflows(
            status=["ENQUEUED", "PENDING"], load_input=False, load_output=False
        )
        return len(unfinished)

    def add(self, tasks: Sequence[Task], delivery: str = "", tries: int = 0) -> None:
        """All or nothing."""
        now = datetime.now(UTC)
        with self._db.engine.begin() as connection:
            if delivery and not tries:
                self.inbox.record(connection, delivery, now)
            for task in tasks:
                options: EnqueueOptions = {
                    "workflow_name": WORKFLOW,
                    "queue_name": QUEUE,
                    "queue_partition_key": task.key,
                    "app_version": APP_VERSION,
                }
                if task.at:
                    options["workflow_id"] = f"{task.key}@{task.at.timestamp()}"
                    options["delay_seconds"] = max((task.at - now).total_seconds(), 0)
                else:
                    self.inbox.ask(connection, task, now)
                payload = TASK.dump_json(task).decode()
                self.client.enqueue_in_transaction(connection, options, payload, delivery, tries)
