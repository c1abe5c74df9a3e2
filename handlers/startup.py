"""What `serve` and `worker` do first: a fault here is the operator's to mend, and gets one line."""

import multiprocessing
import os
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlsplit

from dbos import DBOS

from bot.model.masking import shortened
from bot.model.notices import UserError
from bot.store.database import Database
from handlers import logs
from handlers.data_folder import on_throwaway_disk, protect
from handlers.server_settings import Settings
from handlers.settings import environment


def prepare(settings: Settings) -> None:
    """Readies the log and the data. It leaves no connection or thread, so we may still fork."""
    logs.configure(settings)
    # For every file that this process and its children make.
    os.umask(settings.data_umask)
    env = environment()
    if lost := on_throwaway_disk(env):
        raise UserError(
            f"this host throws its disk away at each restart, so set {' and '.join(lost)}. "
            "If it has a volume that lasts, point PARITYBOT_DATA_DIR at that."
        )
    protect(env)
    url = settings.storage_url
    if problem := _folder_problem(url) if url.startswith("file://") else _bucket_problem(url):
        place = re.sub(r"//[^/]*@", "//", url.partition("?")[0])
        raise UserError(f"the store {place} cannot be used: {problem}")
    db = Database(settings.database_url)
    migrate(db)
    db.engine.dispose()


def migrate(db: Database) -> None:
    """Migrates our tables and the queue's. Each holds a lock against other processes."""
    db.migrate()
    with db.explained():
        DBOS.migrate(db.url)


def _folder_problem(url: str) -> str | None:
    parts = urlsplit(url)
    if parts.netloc:
        return "write a folder's whole path after file://, as in file:///var/lib/paritybot"
    try:
        folder = Path(unquote(parts.path))
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return error.strerror
    return None


def _bucket_problem(url: str) -> str | None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as apart:
        return apart.submit(_probe, url).result()


def _probe(url: str) -> str | None:
    from bot.store.blobs import WRONG_REGION, Blobs, is_wrong_region

    try:
        Blobs(url).probe()
    # The S3 client panics on some addresses, and a panic is no Exception.
    except BaseException as error:
        if is_wrong_region(error):
            return WRONG_REGION
        return shortened(str(error).strip().partition("\n")[0], 400) or type(error).__name__
    return None
