"""Showing that this worker lives, and taking over from those that do not."""

import fcntl
import logging
import os
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from dbos import DBOS
from sqlalchemy.exc import SQLAlchemyError

from bot.github.errors import UnavailableError
from bot.github.transport import Budget
from bot.store.blobs import PROBE
from bot.store.workers import DISK_FULL, Workers
from bot.tasks.perform import Services
from handlers import logs
from handlers.queue import Queue
from handlers.server_settings import Settings

log = logging.getLogger(__name__)

_LONGEST_BEAT_SECONDS = 2


class Heartbeat:
    """On one machine a death shows at once, as a free lock. Elsewhere it shows as silence."""

    def __init__(self, services: Services, queue: Queue, settings: Settings) -> None:
        self.id = uuid.uuid4().hex
        self._app, self._queue, self._workers = services.app, queue, Workers(services.store.db)
        self._silence = settings.takeover_seconds
        self._folders = _folders(settings.data_dir)
        self._beat_at = self._steady_since = time.monotonic()
        self._budgets: dict[int, Budget] = {}
        self._left = False

    def join(self) -> None:
        """Announces the worker, and gives its downloads a folder that others can tidy up."""
        # Under another name until it is locked, or a neighbour would take it for dead.
        unnamed = Path(tempfile.mkdtemp(prefix=".", dir=self._folders))
        self._lock = os.open(unnamed, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        tempfile.tempdir = str(unnamed.rename(self._folders / self.id))
        self._workers.join(self.id)

    def leave(self) -> None:
        self._left = True
        shutil.rmtree(self._folders / self.id, ignore_errors=True)
        try:
            self._workers.leave(self.id)
        except SQLAlchemyError as error:
            log.warning("left unannounced: %s", logs.first_line(error))

    def require_standing(self) -> None:
        """Raises if this worker was frozen or cut off, lest it write what its successor does."""
        if self._left or time.monotonic() - self._beat_at > self._silence / 2:
            raise UnavailableError("not written: this worker has lost touch with the others")

    def keep_up(self) -> None:
        while not self._left:
            try:
                self._beat()
                self._take_over()
                self._share_budgets()
                self._check_disk()
            except Exception as error:
                log.warning("heartbeat: %s", logs.first_line(error))
            time.sleep(min(self._silence / 10, _LONGEST_BEAT_SECONDS))

    def _beat(self) -> None:
        began = time.monotonic()
        if not self._workers.beat(self.id) and not self._left:
            log.error("this worker was taken for dead, and starts afresh")
            os.execv(sys.executable, sys.orig_argv)
        if time.monotonic() - self._beat_at > self._silence / 2:
            self._steady_since = time.monotonic()
        self._beat_at = began

    def _take_over(self) -> None:
        for folder in _unlocked(self._folders):
            self._workers.leave(folder.name)
            shutil.rmtree(folder, ignore_errors=True)
        # After an outage of the database everyone has been silent, and needs time to speak.
        if time.monotonic() - self._steady_since > self._silence / 4:
            self._workers.drop_silent(self._silence)
        # In this order: a worker joins before it takes a task.
        owners = {job.executor_id for job in self._queue.running() if job.executor_id}
        if dead := sorted(owners - self._workers.members()):
            log.warning("took over %d tasks", len(DBOS.recover_workflows(dead)))

    def _check_disk(self) -> None:
        try:
            with tempfile.TemporaryFile() as probe:
                probe.write(PROBE)
        except OSError:
            self._workers.tick(DISK_FULL, datetime.now(UTC))
            raise

    def _share_budgets(self) -> None:
        for installation, api in list(self._app.installations.items()):
            if (budget := api.budget) and self._budgets.get(installation) != budget:
                resets_at = datetime.fromtimestamp(budget.resets_at, UTC)
                self._workers.note_budget(installation, budget.remaining, budget.limit, resets_at)
                self._budgets[installation] = budget


def _folders(data_dir: Path) -> Path:
    """Gives the place for workers' folders. A host may have no data folder to write to."""
    try:
        (data_dir / "workers").mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(tempfile.mkdtemp(prefix="paritybot-workers-"))
    return data_dir / "workers"


def _unlocked(folders: Path) -> Iterator[Path]:
    for folder in folders.glob("[!.]*"):
        try:
            descriptor = os.open(folder, os.O_RDONLY)
        except OSError:
            continue
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            continue
        finally:
            os.close(descriptor)
        yield folder
