"""Trying a task: when it may run, and what follows if it fails."""

import logging
import random
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from sqlalchemy.exc import InternalError, OperationalError
from sqlalchemy.exc import TimeoutError as NoConnectionError

from bot.artifacts.pool import ReaderKilledError
from bot.gather.context import NoRoomError
from bot.github.errors import GitHubError, RateLimitedError, UnavailableError, UninstalledError
from bot.model.tasks import Task
from bot.store.inbox import TaskState
from bot.store.workers import Workers
from bot.tasks.perform import Services, before_retry, give_up, perform
from bot.tasks.status import OUT_OF_MEMORY
from handlers import logs
from handlers.queue import Queue, queue_of

log = logging.getLogger(__name__)

# A task under which this many workers have died runs alone, to tell it from its neighbours.
_DEATHS_TO_SUSPECT = 2
_DEATHS_TO_GIVE_UP = 4
# After giving up, so that the end of a long outage mends the report without anyone's help.
_LATE_PAUSES = (900, 1800, 3600, 3600, 7200, 14400, 28800)
_DATABASE_PAUSE = 2
_ROOM_PAUSE = (3, 6)
# Each queue has this many threads more than one installation may hold.
SPARE_THREADS = 1
# For so long a task may keep the spare thread, in the hope that one of its own kind ends.
_PATIENCE_SECONDS = 0.25


@dataclass(frozen=True)
class Outcome:
    name: str
    state: TaskState
    follow_ups: Sequence[Task] = ()
    retry_at: datetime | None = None


class FairShares:
    """No installation holds more than so many `threads` of each queue."""

    def __init__(self, threads: Mapping[str, int]) -> None:
        self._most = threads
        self._held: Counter[tuple[str, int]] = Counter()
        self._changed = threading.Condition()

    @contextmanager
    def taken(self, queue: str, installation_id: int) -> Iterator[bool]:
        """Holds a thread, or gives False if the installation has its share already."""
        key = queue, installation_id
        with self._changed:
            granted = self._changed.wait_for(
                lambda: self._held[key] < self._most[queue], _PATIENCE_SECONDS
            )
            self._held[key] += granted
        try:
            yield granted
        finally:
            with self._changed:
                self._held[key] -= granted
                self._changed.notify_all()


class Runner:
    def __init__(
        self, services: Services, queue: Queue, pauses: Sequence[float], threads: Mapping[str, int]
    ) -> None:
        self._services, self._queue, self._pauses = services, queue, pauses
        self._shares = FairShares(threads)
        self._all_seats = sum(most + SPARE_THREADS for most in threads.values())
        self._door, self._seats = threading.Lock(), threading.Semaphore(self._all_seats)

    def run(self, task: Task, delivery: str, is_retry: bool) -> None:
        with logs.about(delivery=delivery, task=task.key):
            while True:
                try:
                    return self._run(task, delivery, is_retry)
                except (OperationalError, InternalError, NoConnectionError) as error:
                    log.warning("waiting for the database: %s", logs.first_line(error))
                    time.sleep(_DATABASE_PAUSE)

    def _run(self, task: Task, delivery: str, is_retry: bool) -> None:
        state = self._queue.inbox.state(task)
        if state and not _is_wanted(task, state, is_retry):
            return
        with self._shares.taken(queue_of(task), task.installation_id) as granted:
            if granted:
                self._carry_out(task, delivery, bool(state and state.unended >= _DEATHS_TO_SUSPECT))
            else:
                self._queue.put_back(task, delivery, is_retry)

    def _carry_out(self, task: Task, delivery: str, alone: bool) -> None:
        inbox, db = self._queue.inbox, self._services.store.db
        with self._seated(alone):
            began, now = time.monotonic(), datetime.now(UTC)
            outcome = self._try(task, inbox.begin(task, now), now)
            seconds = time.monotonic() - began
            with db.transaction() as connection:
                inbox.end(connection, task, outcome.state)
                self._queue.add_in(connection, outcome.follow_ups, delivery)
                if outcome.retry_at:
                    retry = replace(task, at=outcome.retry_at)
                    self._queue.add_in(connection, [retry], delivery, is_retry=True)
                Workers(db).count(connection, task.kind, outcome.name, seconds)
        log.info("task ended", extra={"outcome": outcome.name, "seconds": round(seconds, 3)})

    def _try(self, task: Task, state: TaskState, now: datetime) -> Outcome:
        if state.unended >= _DEATHS_TO_GIVE_UP:
            # One short of the limit, so that a later try is made, but only one, and alone.
            failures = max(state.failures, len(self._pauses))
            state = replace(state, unended=_DEATHS_TO_GIVE_UP - 1, failures=failures, retry_at=None)
            return self._failed(task, state, MemoryError("workers keep dying under this task"))
        done, ended = TaskState(state.asked), replace(state, unended=0)
        try:
            return Outcome("done", done, perform(self._services, task, now))
        except UninstalledError as error:
            log.info("dropped: %s", error)
            return Outcome("dropped", done)
        except NoRoomError as reason:
            log.info("put off: %s", reason)
            return _retried("no_room", ended, random.uniform(*_ROOM_PAUSE))
        except RateLimitedError as limit:
            log.info("put off: %s", limit)
            # Spread out, or all that waited would reach the limit again together.
            pause = limit.seconds + random.uniform(0, min(limit.seconds / 10, 60))
            return _retried("rate_limited", ended, pause)
        # A panic inside polars is no Exception.
        except BaseException as error:
            return self._failed(task, ended, error)

    def _failed(self, task: Task, state: TaskState, error: BaseException) -> Outcome:
        # While a retry is ahead, this was an event's try. A flood of those must not use ours up.
        if not (state.retry_at and state.retry_at > datetime.now(UTC)):
            state = replace(state, failures=state.failures + 1)
        trace = None if isinstance(error, GitHubError) else error
        if state.failures <= len(self._pauses):
            log.warning("try %d failed: %s", state.failures, error, exc_info=trace)
            outcome = _retried("failed", state, self._pauses[max(state.failures - 1, 0)])
            return replace(outcome, follow_ups=self._before_retry(task))

        mark = OUT_OF_MEMORY if isinstance(error, MemoryError | ReaderKilledError) else ""
        reference = state.reference or f"ref-{secrets.token_hex(5)}{mark}"
        log.error("gave up: %s", error, exc_info=error, extra={"reference": reference})
        state = replace(state, reference=reference)
        late = _LATE_PAUSES[state.failures - len(self._pauses) - 1 :]
        try:
            follow_ups = give_up(self._services, task, reference, datetime.now(UTC))
        except Exception as second:
            log.error("could not say so on GitHub: %s", second, extra={"reference": reference})
            if isinstance(second, UnavailableError | RateLimitedError):
                # Not counted, so that we go on until GitHub is back.
                state = replace(state, failures=len(self._pauses))
                return _retried("gave_up", state, self._pauses[-1])
            follow_ups = []
        # A command that ran hours after it was given would be a surprise.
        pause = late[0] if late and not task.request else None
        return replace(_retried("gave_up", state, pause), follow_ups=follow_ups)

    def _before_retry(self, task: Task) -> list[Task]:
        try:
            return before_retry(self._services, task, datetime.now(UTC))
        except Exception as error:
            log.warning("an outdated verdict may still stand: %s", logs.first_line(error))
            return []

    @contextmanager
    def _seated(self, alone: bool) -> Iterator[None]:
        seats = self._all_seats if alone else 1
        with self._door:
            for _ in range(seats):
                self._seats.acquire()
        try:
            yield
        finally:
            self._seats.release(seats)


def _is_wanted(task: Task, state: TaskState, is_retry: bool) -> bool:
    if is_retry:
        return bool(
            task.at and state.retry_at and abs(task.at - state.retry_at).total_seconds() < 1e-3
        )
    return task.at is not None or state.asked > state.answered


def _retried(name: str, state: TaskState, pause: float | None) -> Outcome:
    """Gives the outcome with its retry. A subject has one at a time: the earliest."""
    now = datetime.now(UTC)
    at = None if pause is None else now + timedelta(seconds=pause)
    if state.retry_at and now < state.retry_at and (at is None or state.retry_at <= at):
        return Outcome(name, state)
    return Outcome(name, replace(state, retry_at=at), retry_at=at)
