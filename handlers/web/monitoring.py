"""`/healthz` and `/metrics`. Both read the database, so any web process answers for all workers."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from bot.store.database import Database
from bot.store.repositories import Store
from bot.store.tables import budgets, repositories, task_times
from bot.store.workers import BUCKET_SECONDS, DISK_FULL, Workers
from handlers import logs
from handlers.queue import QUEUES, Queue, due_at

log = logging.getLogger(__name__)

# GitHub gives a delivery 10 s.
_PATIENCE_SECONDS = 5
# Anyone may ask, so asking often must not mean writing often.
_FRESH_SECONDS = 2
# A worker repeats its complaint with each heartbeat.
_COMPLAINT_LASTS = timedelta(seconds=6)


class _Probe:
    """A write, since only that shows a full disk or a lock. One that hangs holds no request up."""

    def __init__(self, problem: str, attempt: Callable[[], None]) -> None:
        self._problem, self._attempt = problem, attempt
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._began, self._passed = -float("inf"), False
        self._ended.set()

    def start(self) -> None:
        with self._lock:
            if self._ended.is_set() and time.monotonic() > self._began + _FRESH_SECONDS:
                self._ended.clear()
                self._began = time.monotonic()
                threading.Thread(target=self._run, name="probe", daemon=True).start()

    def problem(self) -> str | None:
        in_time = self._ended.wait(max(self._began + _PATIENCE_SECONDS - time.monotonic(), 0))
        return None if in_time and self._passed else self._problem

    def _run(self) -> None:
        try:
            self._attempt()
            self._passed = True
        # The S3 client panics on some addresses, and a panic is no Exception.
        except BaseException as error:
            log.warning("%s: %s", self._problem, logs.first_line(error))
            self._passed = False
        finally:
            self._ended.set()


def monitoring_routes(queue: Queue, store: Store, silence: float) -> Blueprint:
    workers = Workers(store.db)
    database = _Probe(
        "the database cannot be written", lambda: workers.tick("health", datetime.now(UTC))
    )
    files = _Probe("the result store cannot be written", store.blobs.probe)
    routes, registry = Blueprint("monitoring", __name__), CollectorRegistry()
    registry.register(_Figures(queue, store.db, silence))

    def answer(problem: str | None) -> tuple[dict[str, object], int]:
        if problem:
            return {"status": problem}, 503
        return {"status": "ok", "workers": len(workers.members(silence))}, 200

    def full_disk() -> str | None:
        last = workers.last_tick(DISK_FULL)
        is_full = last is not None and last > datetime.now(UTC) - _COMPLAINT_LASTS
        return "a worker's disk cannot be written" if is_full else None

    @routes.get("/healthz")
    def healthz() -> tuple[dict[str, object], int]:
        files.start()
        database.start()
        return answer(database.problem() or files.problem() or full_disk())

    @routes.get("/healthz/webhook")
    def healthz_webhook() -> tuple[dict[str, object], int]:
        """Serves a load balancer. With a full store, events must still withdraw verdicts."""
        database.start()
        return answer(database.problem())

    @routes.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)

    @routes.errorhandler(SQLAlchemyError)
    def unavailable(error: SQLAlchemyError) -> tuple[dict[str, str], int]:
        log.warning("the database cannot be read: %s", logs.first_line(error))
        return {"status": "the database cannot be read"}, 503

    return routes


@dataclass(eq=False)
class _Figures(Collector):
    """The page is open to all, so no label holds the name of a repository or an account."""

    queue: Queue
    db: Database
    silence: float

    def collect(self) -> Iterator[Metric]:
        yield from self._queue()
        yield self._times()
        yield from self._budgets()
        living = len(Workers(self.db).members(self.silence))
        yield GaugeMetricFamily("paritybot_workers", "Workers with a recent heartbeat", living)

    def _queue(self) -> Iterator[Metric]:
        depth = GaugeMetricFamily("paritybot_queue_depth", "Tasks", labels=["queue", "state"])
        age = GaugeMetricFamily(
            "paritybot_queue_age_seconds", "The longest wait of a due task", labels=["queue"]
        )
        unfinished, now = self.queue.unfinished(), time.time()
        for name in QUEUES:
            jobs = [job for job in unfinished if job.queue_name == name]
            waits = [now - due_at(job) for job in jobs if job.status != "PENDING"]
            states = Counter("due" if wait >= 0 else "delayed" for wait in waits)
            states["running"] = len(jobs) - len(waits)
            for state in ("due", "running", "delayed"):
                depth.add_metric([name, state], states[state])
            age.add_metric([name], max([0, *waits]))
        yield from (depth, age)

    def _times(self) -> Metric:
        times = HistogramMetricFamily(
            "paritybot_task_seconds", "The time of each try", labels=["kind", "outcome"]
        )
        series = defaultdict(list)
        for row in self.db.find(task_times):
            series[row.kind, row.outcome].append(row)
        ends = [*map(str, BUCKET_SECONDS), "+Inf"]
        for labels, rows in sorted(series.items()):
            tasks = {row.bucket: row.tasks for row in rows}
            counts = accumulate(tasks.get(bucket, 0) for bucket in range(len(ends)))
            total = sum(row.seconds for row in rows)
            times.add_metric(labels, list(zip(ends, counts, strict=True)), total)
        return times

    def _budgets(self) -> Iterator[Metric]:
        labels = ["installation"]
        left = GaugeMetricFamily("paritybot_api_remaining", "Calls left this hour", labels=labels)
        limit = GaugeMetricFamily("paritybot_api_limit", "Calls allowed an hour", labels=labels)
        shown = select(repositories.c.installation_id).where(repositories.c.removed_at.is_(None))
        for row in self.db.rows(budgets.select().where(budgets.c.installation_id.in_(shown))):
            is_over = row.resets_at.timestamp() < time.time()
            left.add_metric([str(row.installation_id)], row.allowed if is_over else row.remaining)
            limit.add_metric([str(row.installation_id)], row.allowed)
        yield from (left, limit)
