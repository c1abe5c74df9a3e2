"""Two ways to run the bot against the stand-in, with one face: in this process, or as a server."""

import time
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from flask import Flask
from sqlalchemy import event

from bot.github.errors import UninstalledError
from bot.store.inbox import Inbox
from bot.tasks.perform import perform
from handlers.app import create_services
from handlers.demo.bot_process import RunningBot, bot_environment, free_port, running_bot
from handlers.demo.standin.hub import post_event
from handlers.server_settings import load_settings
from handlers.web.uploads import upload_routes
from handlers.web.webhook import webhook_routes

_MOST_TASKS_IN_A_ROW = 1000
_LONGEST_REAL_WAIT = timedelta(minutes=1)
# The commits that `baselines_only` has left without a report.
UNREPORTED = set()


class Clock:
    """The real time, plus what a test has skipped."""

    def __init__(self):
        self.skipped = timedelta(0)

    def now(self):
        return datetime.now(UTC) + self.skipped


class ListQueue:
    """Takes tasks as `handlers.queue.Queue` does, and keeps them in a list."""

    def __init__(self, db, clock):
        self.inbox, self.tasks = Inbox(db), []
        self._db, self._clock = db, clock

    def add(self, tasks, delivery="", receipts=()):
        now = self._clock.now()
        with self._db.transaction() as connection:
            self.inbox.record(connection, [delivery, *receipts], now)
            for task in tasks:
                wanted = task.at or self.inbox.ask(connection, task, now)
                if wanted and task not in self.tasks:
                    self.tasks.append(self._by_our_clock(task))

    def due(self):
        now = self._clock.now()
        return next((task for task in self.tasks if not task.at or task.at <= now), None)

    def _by_our_clock(self, task):
        if not task.request:
            return task
        received_at = task.request.received_at + self._clock.skipped
        return replace(task, request=replace(task.request, received_at=received_at))


class InProcessBot:
    """Events go through the real webhook route. Their tasks wait until the test settles."""

    def __init__(self, environment):
        self.environment, settings = environment, load_settings(environment)
        self.url = settings.public_url
        self.services, self.clock = create_services(settings), Clock()
        store = self.services.store
        if store.db.is_sqlite:
            event.listen(store.db.engine, "connect", _never_sync)
        store.db.migrate()
        self.queue = ListQueue(store.db, self.clock)
        # While this is set, a push to main is learned from, but gets no report of its own.
        self.baselines_only = False
        self.web = Flask(__name__)
        self.web.testing = True
        routes = webhook_routes(settings.webhook_secret, self.queue, store, settings.keep_removed)
        self.web.register_blueprint(routes)
        self.web.register_blueprint(upload_routes(self.services, self.queue, self.clock.now))

    def receive(self, body, headers):
        return self.web.test_client().post("/webhook", data=body, headers=headers).status_code

    def settle(self, seconds=None):
        """Does every task that is due. One that raises stays queued, for the next call."""
        for _ in range(_MOST_TASKS_IN_A_ROW):
            if not (task := self.queue.due()):
                return
            self._perform(task)
        pytest.fail(f"the tasks never end: {self.queue.tasks}")

    def advance(self, **duration):
        """Lets time pass, given as to `timedelta`. Each task is done when it falls due."""
        end = self.clock.now() + timedelta(**duration)
        self._run_until(end, lambda: False)
        self._skip_to(end)
        self.settle()

    def wait_for(self, condition, seconds):
        end = self.clock.now() + timedelta(seconds=seconds)
        assert self._run_until(end, condition), f"not so within {seconds} s"

    def reset(self):
        self.queue.tasks.clear()
        self.clock.skipped, self.baselines_only = timedelta(0), False

    def close(self):
        self.services.store.db.engine.dispose()

    def _run_until(self, end, condition):
        self.settle()
        while not condition():
            times = [task.at for task in self.queue.tasks if task.at <= end]
            if not times:
                return False
            self._skip_to(min(times))
            self.settle()
        return True

    def _skip_to(self, moment):
        self.clock.skipped += max(moment - self.clock.now(), timedelta(0))

    def _perform(self, task):
        # Taken off first, since an event that arrives meanwhile needs a look of its own.
        self.queue.tasks.remove(task)
        if self.baselines_only and _reports_on_main(task):
            UNREPORTED.add(task.ref)
            return
        try:
            follow_ups = perform(self.services, task, self.clock.now())
        except UninstalledError:
            return
        except Exception as error:
            self.queue.tasks.append(task)
            error.add_note(f"in {task}")
            raise
        self.queue.add(follow_ups)


class ServerBot(RunningBot):
    def receive(self, body, headers):
        return post_event(f"{self.url}/webhook", body, headers)

    def advance(self, **duration):
        if timedelta(**duration) > _LONGEST_REAL_WAIT:
            pytest.skip("a real server's clock cannot be moved")
        time.sleep(timedelta(**duration).total_seconds())
        self.settle()

    def reset(self):
        pass


def in_process_bot(hub, folder, extra=None):
    return closing(InProcessBot(bot_environment(hub, folder, free_port(), extra or {})))


@contextmanager
def server_bot(hub, folder, extra=None):
    with running_bot(hub, folder, extra=extra) as bot:
        yield ServerBot(**vars(bot))


@contextmanager
def listening(hub, bot):
    """The stand-in's events go to this bot, whichever others are running."""
    earlier, hub.receiver = hub.receiver, bot.receive
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("bot.github.transport._READ_PAUSES", (0, 0))
            # The S3 client reads the process's own variables.
            for name, value in bot.environment.items():
                if name.upper().startswith(("AWS_", "NO_PROXY")):
                    patch.setenv(name, value)
            yield bot
    finally:
        hub.receiver = earlier


def _reports_on_main(task):
    run = task.sighting
    return task.kind == "commit" and run and (run.event, run.branch) == ("push", "main")


def _never_sync(connection, record):
    connection.execute("PRAGMA synchronous=OFF")
