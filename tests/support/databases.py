"""Empty databases of both kinds. Use with `from tests.support.databases import postgres`."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine, text

from handlers.demo.bot_process import free_port

KINDS = ("sqlite", "postgresql")


def postgres_programs():
    """The folder that holds `initdb`, if there is one."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).resolve().parent if found else None


class Postgres:
    def __init__(self, folder, durable):
        self._folder, self._durable, self.port = folder, durable, free_port()
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--auth=trust", "--username=bot", "--encoding=UTF8", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._durable}"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self, encoding="UTF8"):
        name, server = f"bot_{uuid.uuid4().hex}", f"bot@127.0.0.1:{self.port}"
        engine = create_engine(
            f"postgresql+psycopg://{server}/postgres",
            isolation_level="AUTOCOMMIT",
            poolclass=NullPool,
        )
        with engine.connect() as connection:
            connection.execute(
                text(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
            )
        return f"postgresql+psycopg://{server}/{name}"

    def _run(self, program, *arguments):
        done = subprocess.run(
            [postgres_programs() / program, *arguments, "-D", "data"],
            cwd=self._folder,
            user=self._user,
            env={"LC_ALL": "C"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def running_postgres(durable=False):
    with tempfile.TemporaryDirectory(prefix="paritybot-postgres-") as folder:
        server = Postgres(folder, durable)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    if postgres_programs() is None:
        pytest.skip("PostgreSQL is not installed: no initdb on PATH or in /usr/lib/postgresql")
    with running_postgres() as server:
        yield server


def new_database(request, kind, folder):
    """Its URL."""
    if kind == "sqlite":
        return f"sqlite:///{folder / 'paritybot.db'}"
    return request.getfixturevalue("postgres").new_database()
