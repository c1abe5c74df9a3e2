"""The connection, on SQLite or PostgreSQL, and the few statements that every table needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Row,
    Table,
    create_engine,
    event,
    make_url,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite

_BUSY_SECONDS = 30
# Any number will do, as long as every process uses the same.
_MIGRATION_LOCK = 0x70617269


class Database:
    def __init__(self, url: str) -> None:
        self.url = url
        self.is_sqlite = url.startswith("sqlite")
        if self.is_sqlite:
            Path(make_url(url).database or "").parent.mkdir(parents=True, exist_ok=True)
            self.engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS})
            event.listen(self.engine, "connect", _use_wal)
        else:
            self.engine = create_engine(
                url, pool_pre_ping=True, connect_args={"connect_timeout": 5}
            )

    def migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "bot.store:migrations")
        with self._alone() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def rows(self, query: Executable) -> Sequence[Row[Any]]:
        with self.engine.connect() as connection:
            return connection.execute(query).all()

    def find(self, table: Table, **equal: Any) -> Sequence[Row[Any]]:
        return self.rows(table.select().where(*where(table, **equal)))

    def one(self, table: Table, **equal: Any) -> Row[Any] | None:
        return next(iter(self.find(table, **equal)), None)

    def execute(self, statement: Executable) -> int:
        """How many rows it changed."""
        with self.engine.begin() as connection:
            return connection.execute(
                statement, execution_options={"preserve_rowcount": True}
            ).rowcount

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def add(self, table: Table, **values: Any) -> bool:
        """False if a row with this key is there already, which is then left as it is."""
        return bool(self.execute(self.insert(table).values(values).on_conflict_do_nothing()))

    def put(self, table: Table, **values: Any) -> None:
        key = table.primary_key.columns.keys()
        rest = {name: value for name, value in values.items() if name not in key}
        self.execute(
            self.insert(table).values(values).on_conflict_do_update(index_elements=key, set_=rest)
        )

    def change(self, table: Table, values: dict[str, Any], **equal: Any) -> int:
        return self.execute(table.update().where(*where(table, **equal)).values(values))

    @contextmanager
    def _alone(self) -> Iterator[Connection]:
        """Several processes may start, and so migrate, at once."""
        with self.engine.begin() as connection:
            lock = f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.execute(text("BEGIN IMMEDIATE" if self.is_sqlite else lock))
            yield connection


def where(table: Table, **equal: Any) -> list[ColumnElement[bool]]:
    return [table.c[name] == value for name, value in equal.items()]


def _use_wal(connection: Any, record: Any) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
