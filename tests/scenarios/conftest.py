"""Scenarios share a stand-in and a bot. Each test has a repository of its own.

The bot runs in this process, on SQLite. The marks `server`, `postgresql` and `settings` change
that for one test, and `--scenarios-on` for all. Where main only supplies baselines and history, the
mark `baselines_only` spares the reports on its commits.
"""

import uuid
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest

from tests.support.bots import in_process_bot, listening, server_bot
from tests.support.contract import keeps_the_contract  # noqa: F401
from tests.support.databases import new_database, postgres, postgres_programs  # noqa: F401
from tests.support.faults import Wire
from tests.support.nearby import running_nearby


@pytest.fixture(scope="session")
def wire():
    return Wire()


@pytest.fixture(scope="session")
def hub(wire):
    with running_nearby(wire.wrap) as hub:
        yield hub


@pytest.fixture
def database(request):
    """A marked test runs on SQLite where PostgreSQL is missing, and so do its other cases."""
    if "postgresql" in request.config.getoption("scenarios_on"):
        return "postgresql"
    cases = request.node.callspec.indices.values() if hasattr(request.node, "callspec") else ()
    marked = request.node.get_closest_marker("postgresql") and not any(cases)
    return "postgresql" if marked and postgres_programs() else "sqlite"


@pytest.fixture
def runner(request):
    asked = "server" in request.config.getoption("scenarios_on")
    return server_bot if asked or request.node.get_closest_marker("server") else in_process_bot


@pytest.fixture(scope="session")
def shared_bot(request, hub, tmp_path_factory):
    """Tests that want the same of a bot get the same one."""
    with ExitStack() as bots:

        @cache
        def start(runner, database, **variables):
            folder = tmp_path_factory.mktemp("bot")
            variables = {"DATABASE_URL": new_database(request, database, folder), **variables}
            return bots.enter_context(runner(hub, folder, variables))

        yield start


@pytest.fixture
def bot(request, shared_bot, runner, database, hub, wire):
    marks = reversed(list(request.node.iter_markers("settings")))
    variables = {name: value for mark in marks for name, value in mark.kwargs.items()}
    with listening(hub, shared_bot(runner, database, **variables)) as bot:
        mark = request.node.get_closest_marker("baselines_only")
        if mark and mark.args != (False,) and runner is in_process_bot:
            bot.baselines_only = True
        yield bot
        wire.faults.clear()
        hub.delivering = True
        try:
            bot.settle(60)
        finally:
            bot.reset()


@pytest.fixture
def start_bot(request, runner, database, hub, tmp_path):
    """`with start_bot(variables) as bot`. Each start carries on from the data of the last."""
    url = new_database(request, database, tmp_path)

    @contextmanager
    def start(variables=None, server=False):
        run = server_bot if server else runner
        variables = {"DATABASE_URL": url, **(variables or {})}
        with run(hub, tmp_path, variables) as bot, listening(hub, bot):
            yield bot

    return start


@pytest.fixture
def new_repo(hub, bot):
    def create(config=None, files=None, **options):
        files = {**(files or {}), **({".github/paritybot.yml": config} if config else {})}
        return hub.create_repo(f"org-{uuid.uuid4().hex[:8]}/shop", files, **options)

    return create


@pytest.fixture
def repo(new_repo):
    return new_repo()
