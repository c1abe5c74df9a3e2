"""Whether the database and the result store can be used. Nothing is created or migrated."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

import obstore
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

import bot.store
from bot.model.builds import Build
from bot.model.notices import UserError
from bot.render.document import counted
from bot.store.blobs import WRONG_REGION, is_wrong_region, open_store
from bot.store.database import Database
from bot.store.reports import repositories_with_data
from bot.store.repositories import Store
from bot.store.retention import count_losses
from bot.store.workers import Workers
from handlers.server_settings import Options, validated
from handlers.settings import Environment, storage_urls
from handlers.setup.findings import Finding

_MIGRATIONS = Path(bot.store.__file__).with_name("migrations")
_UP_TO_DATE = ", up to date"
_MOST_BUILDS = 1000
_NO_WORKER = "no worker is running, so no event will be answered"
_THROWAWAY = "this host's disk is not shared, and is lost at a restart"
# By kind: how much a loss matters, what is lost of what, and what mends it short of a backup.
_LOSSES: dict[str, tuple[Literal["warning", "FAILED"], str, str, str]] = {
    "history": ("FAILED", "history", "run", "let the bot read again what GitHub still has"),
    "reports": ("warning", "files", "report", "re-run the check or comment /parity"),
    "artifacts": (
        "warning",
        "parsed copy",
        "artifact",
        "let the bot download what GitHub still has",
    ),
    "facts": ("warning", "breakage records", "run", "expect wider ranges of commits"),
    "backlogs": ("warning", "backlog", "platform", "open it, which rebuilds it from the reports"),
}
_MAY_CREATE = text(
    "SELECT has_database_privilege(current_database(), 'CREATE')"
    " AND has_schema_privilege(current_schema(), 'CREATE')"
)


def database(env: Environment) -> Iterator[Finding]:
    url = storage_urls(_without(env, "PARITYBOT_STORAGE_URL"))[0]
    try:
        parts = make_url(url)
    except (ArgumentError, ValueError):
        mend = "write it as postgresql://USER:PASSWORD@HOST/NAME, with the password percent-encoded"
        yield Finding("FAILED", "DATABASE_URL is not a valid URL", mend)
        return
    if "@" in (parts.host or ""):
        yield Finding("FAILED", "DATABASE_URL has an @ in its password", "write that as %40")
        return
    if not url.startswith("sqlite"):
        mend = "check DATABASE_URL, and that the server is up and lets this user in"
        yield _connected(url, f"PostgreSQL database {parts.database}", mend)
        return
    path = Path(parts.database or "")
    if problem := _unwritable(path.parent) or (path.exists() and _unwritable(path, folder=False)):
        yield problem
    elif path.exists():
        yield _connected(url, f"SQLite at {path}", "restore it from a backup, or move it away")
    else:
        yield Finding("ok", f"SQLite; `paritybot serve` will create {path}")
    if _has_throwaway_disk(env):
        mend = "set DATABASE_URL to a PostgreSQL database"
        yield Finding("FAILED", _THROWAWAY, mend)


def storage(env: Environment) -> Iterator[Finding]:
    url = storage_urls(_without(env, "DATABASE_URL"))[1]
    if url.startswith("s3://"):
        mend = "check the bucket and the AWS_* variables; it must allow get, put, list and delete"
        yield _probed(url, mend)
        return
    folder = Path(unquote(urlsplit(url).path))
    if urlsplit(url).netloc:
        mend = "write it as file:///var/lib/paritybot, with three slashes"
        yield Finding("FAILED", "PARITYBOT_STORAGE_URL is not a folder's whole path", mend)
    elif problem := _unwritable(folder):
        yield problem
    elif folder.exists():
        yield _probed(url, "free some space, or set PARITYBOT_STORAGE_URL to another place")
    else:
        yield Finding("ok", f"`paritybot serve` will create {folder}")
    mend = "set PARITYBOT_STORAGE_URL to an s3:// bucket"
    if _has_throwaway_disk(env):
        yield Finding("FAILED", _THROWAWAY, mend)
    elif env.get("DATABASE_URL", "").startswith("postgres"):
        message = "results are in a folder, which other machines on this database do not see"
        yield Finding("warning", message, f"before adding a machine, {mend}")


def results(env: Environment) -> Iterator[Finding]:
    """Tells whether the store has the files that the database names."""
    try:
        tables, place = next(database(env)), next(storage(env))
    except UserError:
        return
    if place.level != "ok" or not tables.message.endswith(_UP_TO_DATE):
        return
    database_url, url = storage_urls(env)
    if url.startswith("file://") and not (folder := Path(unquote(urlsplit(url).path))).exists():
        mend = "restore it from a backup, or correct PARITYBOT_STORAGE_URL"
        if _names_files(database_url):
            yield Finding("FAILED", f"the database names files, but {folder} is gone", mend)
        return
    store = Store(database_url, url)
    try:
        lost = count_losses(store)
    finally:
        store.db.engine.dispose()
    for table, (level, what, noun, mend) in _LOSSES.items():
        if lost[table]:
            message = f"lost or damaged: the {what} of {counted(lost[table], noun)}"
            yield Finding(level, message, f"restore the result files from a backup, or {mend}")
    if not lost:
        yield Finding("ok", "every file that the database names is there")


def workers(env: Environment, living: int | None) -> Iterator[Finding]:
    """Tells whether any is alive. `living` is the server's own count, if it gave one."""
    living = _living_workers(env) if living is None else living
    if living is None:
        yield Finding("skipped", "neither the server nor a database here can count them")
    elif living:
        yield Finding("ok", f"{counted(living, 'worker')} running")
    elif _has_throwaway_disk(env):
        yield Finding("FAILED", _NO_WORKER, "run `heroku ps:scale worker=1`")
    else:
        mend = "start `paritybot worker`, or `paritybot serve` without --no-worker"
        yield Finding("FAILED", _NO_WORKER, mend)


def sent_builds(env: Environment, repo_id: int) -> list[Build] | None:
    """Gives the builds that other CIs have sent, or None if the server's database is not here."""
    try:
        if not next(database(env)).message.endswith(_UP_TO_DATE):
            return None
        store = Store(*storage_urls(env))
    except UserError:
        return None
    try:
        return store.of(repo_id).builds.listed(_MOST_BUILDS)
    finally:
        store.db.engine.dispose()


def _living_workers(env: Environment) -> int | None:
    """Counts them in the database, once a server has made the tables."""
    try:
        options, tables = validated(Options, env), next(database(env))
    except UserError:
        return None
    if not tables.message.endswith(_UP_TO_DATE):
        return None
    db = Database(options.database_url)
    try:
        return len(Workers(db).members(options.takeover_seconds))
    finally:
        db.engine.dispose()


def _names_files(url: str) -> bool:
    db = Database(url)
    try:
        return bool(repositories_with_data(db))
    finally:
        db.engine.dispose()


def _connected(url: str, name: str, mend: str) -> Finding:
    db = Database(url)
    try:
        with db.engine.connect() as connection:
            if not db.is_sqlite and not connection.scalar(_MAY_CREATE):
                mend = "make this user the database's owner"
                return Finding("FAILED", f"{name}: this user may not create tables", mend)
            return _schema(connection, name)
    except DBAPIError as error:
        return Finding("FAILED", f"{name}: {_first_line(error.orig or error)}", mend)
    finally:
        db.engine.dispose()


def _schema(connection: Connection, name: str) -> Finding:
    current = MigrationContext.configure(connection).get_current_revision()
    known = [script.revision for script in ScriptDirectory(_MIGRATIONS).walk_revisions()]
    if current == known[0]:
        return Finding("ok", name + _UP_TO_DATE)
    if current is None or current in known:
        return Finding("ok", f"{name}; `paritybot serve` will bring its tables up to date")
    mend = "upgrade paritybot here, or restore the backup from before the upgrade"
    return Finding("FAILED", f"{name} was migrated by a later release", mend)


def _probed(url: str, mend: str) -> Finding:
    place, folder = url.partition("?")[0], f"doctor-{uuid.uuid4().hex}"
    try:
        store = open_store(url)
        obstore.put(store, f"{folder}/probe", b"probe")
        try:
            obstore.get(store, f"{folder}/probe").bytes()
            obstore.list(store, folder).collect()
        finally:
            obstore.delete(store, f"{folder}/probe")
    except KeyboardInterrupt:
        raise
    # The S3 client panics on some addresses, and a panic is no Exception.
    except BaseException as error:
        cause = WRONG_REGION if is_wrong_region(error) else _first_line(error)
        return Finding("FAILED", f"{place}: {cause}", mend)
    return Finding("ok", f"{place} can be written, read, listed and deleted from")


def _unwritable(path: Path, folder: bool = True) -> Finding | None:
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))
    if os.access(nearest, os.W_OK) and nearest.is_dir() == folder:
        return None
    kind, mend = "folder" if folder else "file", "or set PARITYBOT_DATA_DIR to another folder"
    message = f"{nearest} is not a {kind} that this user can write"
    return Finding("FAILED", message, f"give it to the server's user, {mend}")


def _has_throwaway_disk(env: Environment) -> bool:
    # Heroku's sign. Other hosts can attach a disk that lasts, so theirs prove nothing.
    return "DYNO" in env


def _without(env: Environment, name: str) -> Environment:
    return {key: value for key, value in env.items() if key != name}


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
