import pytest

from bot.store.repositories import Store
from tests.support.databases import KINDS, new_database, postgres  # noqa: F401


@pytest.fixture(params=KINDS)
def database_url(request, tmp_path):
    return new_database(request, request.param, tmp_path)


@pytest.fixture
def store(database_url, tmp_path):
    store = Store(database_url, (tmp_path / "results").as_uri())
    store.db.migrate()
    yield store
    store.db.engine.dispose()
