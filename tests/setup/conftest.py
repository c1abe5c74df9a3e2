import os
import socket
import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from werkzeug.serving import make_server

from bot.store.database import Database
from bot.store.workers import Workers
from handlers.app import create_app
from handlers.demo.standin.hub import Token
from handlers.demo.standin.server import running
from handlers.server_settings import load_settings


@pytest.fixture
def hub():
    with running() as hub:
        hub.delivering = False
        yield hub


@pytest.fixture(autouse=True)
def clean_shell(tmp_path, monkeypatch):
    """An empty folder and no settings. Reading a .env changes the environment: restore it."""
    before = dict(os.environ)
    for name in before:
        ours = name.startswith(("GITHUB_", "PARITYBOT_", "DATABASE_URL", "PORT", "DYNO"))
        if (ours and not name.startswith("PARITYBOT_TEST_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    monkeypatch.chdir(tmp_path)
    yield
    os.environ.clear()
    os.environ.update(before)


class Server:
    """The real web app on a port of its own, which refuses connections until it is started."""

    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        self._socket = stack.enter_context(socket.socket())
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def start(self, env, worker=True):
        settings = load_settings({**env, "PARITYBOT_DATA_DIR": str(self._folder)})
        db = Database(settings.database_url)
        db.migrate()
        if worker:
            Workers(db).join("one")
        db.engine.dispose()
        self.serve(create_app(settings))

    def serve(self, app):
        self._socket.listen()
        server = make_server("127.0.0.1", 0, app, threaded=True, fd=self._socket.fileno())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._stack.callback(server.shutdown)


@pytest.fixture
def server(tmp_path_factory):
    with ExitStack() as stack:
        yield Server(stack, tmp_path_factory.mktemp("server"))


@pytest.fixture
def token(hub):
    hub.tokens["a-token"] = Token(None, datetime.now(UTC) + timedelta(hours=1))
    return {"GITHUB_TOKEN": "a-token", "GITHUB_API_URL": hub.url}
