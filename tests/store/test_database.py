import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlalchemy.exc import InternalError, OperationalError

from bot.model.notices import UserError
from bot.store import database
from bot.store.inbox import Inbox
from bot.store.tables import metadata
from bot.store.workers import Workers

NOW = datetime(2026, 12, 1, tzinfo=UTC)
# Each waits for the word, so that all begin together.
MIGRATE = """
import sys
import alembic.command
from bot.store.database import Database
from handlers.startup import migrate
print(flush=True)
input()
migrate(Database(sys.argv[1]))
"""


def test_the_migrations_build_the_schema(store):
    with store.db.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_processes_may_migrate_at_the_same_time(database_url):
    command, pipe = [sys.executable, "-c", MIGRATE, database_url], subprocess.PIPE
    processes = [subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    assert [process.wait(60) for process in processes] == [0, 0]


def test_a_newer_releases_database_is_refused(store):
    store.db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UserError, match="newer release"):
        store.db.migrate()


def test_one_worker_gets_each_turn_at_a_chore(store):
    def claims(seconds):
        now, claim = NOW + timedelta(seconds=seconds), Workers(store.db).claim
        with ThreadPoolExecutor(6) as pool:
            return sum(pool.map(lambda _: claim("sweep", timedelta(seconds=60), now), range(6)))

    assert [claims(seconds) for seconds in (0, 59, 60, 61)] == [1, 0, 1, 0]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_frozen_transaction_does_not_keep_its_rows(store, monkeypatch):
    shorter = database._LET_GO_WHEN_SILENT.replace("10s", "300ms")
    monkeypatch.setattr(database, "_LET_GO_WHEN_SILENT", shorter)
    fleet = Workers(store.db)
    fleet.join("frozen")
    with pytest.raises((InternalError, OperationalError)), store.db.transaction() as connection:
        connection.execute(text("UPDATE workers SET beat_at = beat_at"))
        fleet.drop_silent(0)
    assert fleet.members() == set()


def test_of_writes_made_together_exactly_those_confirmed_are_stored(store):
    inbox, names = Inbox(store.db), [str(number) for number in range(200)]

    def confirmed(name):
        def writes(connection):
            inbox.record(connection, [name], NOW)
            if name == "100":
                raise ValueError

        try:
            store.db.commit(writes)
        except ValueError:
            return None
        return name

    with ThreadPoolExecutor(8) as pool:
        stored = set(filter(None, pool.map(confirmed, names)))
    assert set(inbox.received(names)) == stored
    assert "100" not in stored
    assert len(stored) >= 192
