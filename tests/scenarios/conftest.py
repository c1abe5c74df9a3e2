"""One real server and one stand-in serve every scenario. Each test has a repository of its own."""

import uuid

import pytest

from handlers.demo.bot_process import running_bot
from handlers.demo.standin.server import running
from tests.support.databases import KINDS, new_database, postgres  # noqa: F401
from tests.support.faults import Wire


@pytest.fixture(scope="session")
def wire():
    return Wire()


@pytest.fixture(scope="session")
def hub(wire):
    with running(wire.wrap) as hub:
        yield hub


@pytest.fixture(scope="session", params=KINDS)
def database(request):
    """Pick one with `-k sqlite` or `-k postgresql`."""
    return request.param


@pytest.fixture(scope="session")
def bot(request, database, hub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bot")
    extra = {"DATABASE_URL": new_database(request, database, folder)}
    with running_bot(hub, folder, extra=extra) as bot:
        yield bot


@pytest.fixture
def new_repo(hub, bot, wire):
    def create(config=None, files=None, **options):
        files = {**(files or {}), **({".github/paritybot.yml": config} if config else {})}
        return hub.create_repo(f"org-{uuid.uuid4().hex[:8]}/shop", files, **options)

    yield create
    wire.faults.clear()
    hub.delivering = True
    bot.settle(60)


@pytest.fixture
def repo(new_repo):
    return new_repo()
