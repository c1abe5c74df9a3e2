"""The connection, on SQLite or PostgreSQL, and the few statements that every table needs."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Row,
    Table,
    bindparam,
    create_engine,
    event,
    make_url,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from bot.model.notices import UserError

_BUSY_SECONDS = 30
# Any number will do, as long as every process uses the same.
_MIGRATION_LOCK = 0x70617269
# Without these, a server that has gone silent would hold a thread for a quarter of an hour.
_POSTGRES_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 20_000}
# A machine that freezes in mid-transaction would otherwise hold its rows against all others.
_LET_GO_WHEN_SILENT = "SET LOCAL idle_in_transaction_session_timeout = '10s'"

Writes = Callable[[Connection], None]


class Database:
    def __init__(self, url: str, pool_size: int = 8) -> None:
        """PostgreSQL never gets more than `pool_size` connections. SQLite's cost nothing."""
        self.url = url
        self.is_sqlite = url.startswith("sqlite")
        self._turn = threading.RLock()
        self._waiting: deque[tuple[Writes, Future[None]]] = deque()
        try:
            if self.is_sqlite:
                Path(make_url(url).database or "").parent.mkdir(parents=True, exist_ok=True)
                options: dict[str, Any] = {"connect_args": {"timeout": _BUSY_SECONDS}}
            else:
                options = {
                    "pool_pre_ping": True,
                    "max_overflow": 0,
                    "connect_args": _POSTGRES_TIMEOUTS,
                }
            self.engine = create_engine(url, hide_parameters=True, pool_size=pool_size, **options)
        except OSError as error:
            raise UserError(f"the database's folder cannot be made: {error}") from None
        except (SQLAlchemyError, ValueError):
            # The error's text may hold the password.
            raise UserError("DATABASE_URL is not a valid URL") from None
        if self.is_sqlite:
            event.listen(self.engine, "connect", _use_wal)
        else:
            # Ahead of SQLAlchemy's own first questions, which it is that fail on SQL_ASCII.
            event.listen(self.engine, "connect", _require_utf8, insert=True)

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", "bot.store:migrations")
        try:
            with self.explained(), self._alone() as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError as error:
            raise UserError(f"the database is from a newer release, or not ours: {error}") from None

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns a failure of the database into one line for a command, without the password."""
        try:
            yield
        except DBAPIError as error:
            url, cause = self.engine.url, str(error.orig).strip().partition("\n")[0]
            # An unescaped @ in a password leaves the rest of it in the host's name.
            if "@" in (url.host or ""):
                raise UserError("DATABASE_URL: write an @ in the password as %40") from None
            place = url.database if self.is_sqlite else f"{url.database} on {url.host}"
            raise UserError(f"the database {place} cannot be used: {cause}") from None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Begins one. On SQLite we take turns, since its own waiting can starve a writer."""
        has_turn = self.is_sqlite and self._turn.acquire(timeout=_BUSY_SECONDS)
        try:
            with self.engine.begin() as connection:
                if not self.is_sqlite:
                    connection.exec_driver_sql(_LET_GO_WHEN_SILENT)
                yield connection
        finally:
            if has_turn:
                self._turn.release()

    def commit(self, writes: Writes) -> None:
        """Commits the writes. On SQLite, waiting threads share a transaction and a disk sync."""
        if not self.is_sqlite:
            with self.transaction() as connection:
                return writes(connection)
        ours: Future[None] = Future()
        self._waiting.append((writes, ours))
        with self._turn:
            if not ours.done():
                self._commit_waiting()
        return ours.result()

    def _commit_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            with self.transaction() as connection:
                for writes, _ in batch:
                    writes(connection)
        except BaseException as error:
            for _, result in batch:
                result.set_exception(error)
        else:
            for _, result in batch:
                result.set_result(None)

    def rows(self, query: Executable, values: dict[str, Any] | None = None) -> Sequence[Row[Any]]:
        with self.engine.connect() as connection:
            return connection.execute(query, values).all()

    def find(self, table: Table, **equal: Any) -> Sequence[Row[Any]]:
        nulls = tuple(name for name, value in equal.items() if value is None)
        return self.rows(_lookup(table, tuple(equal), nulls), equal)

    def one(self, table: Table, **equal: Any) -> Row[Any] | None:
        return next(iter(self.find(table, **equal)), None)

    def execute(self, statement: Executable) -> int:
        """Runs it, and gives how many rows it changed."""
        with self.transaction() as connection:
            return connection.execute(
                statement, execution_options={"preserve_rowcount": True}
            ).rowcount

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def add(self, table: Table, **values: Any) -> bool:
        """Adds a row, or gives False and changes nothing if there is one with this key."""
        return bool(self.execute(self.insert(table).values(values).on_conflict_do_nothing()))

    def put(self, table: Table, **values: Any) -> None:
        key = table.primary_key.columns.keys()
        rest = {name: value for name, value in values.items() if name not in key}
        self.execute(
            self.insert(table).values(values).on_conflict_do_update(index_elements=key, set_=rest)
        )

    def change(self, table: Table, values: dict[str, Any], **equal: Any) -> int:
        return self.execute(table.update().where(*where(table, **equal)).values(values))

    def remove(self, table: Table, **equal: Any) -> None:
        self.execute(table.delete().where(*where(table, **equal)))

    @contextmanager
    def _alone(self) -> Iterator[Connection]:
        """Holds a lock, since several processes may start, and so migrate, at once."""
        with self.engine.begin() as connection:
            lock = f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.execute(text("BEGIN IMMEDIATE" if self.is_sqlite else lock))
            yield connection


def where(table: Table, **equal: Any) -> list[ColumnElement[bool]]:
    return [table.c[name] == value for name, value in equal.items()]


@cache
def _lookup(table: Table, columns: tuple[str, ...], nulls: tuple[str, ...]) -> Executable:
    """Gives a cached statement, since building one takes longer than running it."""
    equal: dict[str, Any] = {name: None if name in nulls else bindparam(name) for name in columns}
    return table.select().where(*where(table, **equal))


def _require_utf8(connection: Any, record: Any) -> None:
    """Refuses another encoding, since reports can hold any character."""
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        name = connection.info.dbname
        connection.close()
        raise UserError(
            f"the database {name} has the encoding {encoding}, and paritybot needs UTF8: "
            "make one with `createdb --encoding=UTF8 --template=template0 NAME`"
        )


def _use_wal(connection: Any, record: Any) -> None:
    """Switches to WAL, with retries: in a new file that does not wait for another process."""
    for pause in (0.05, 0.2, 0.5, 2):
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError:
            time.sleep(pause)
    connection.execute("PRAGMA journal_mode=WAL")
