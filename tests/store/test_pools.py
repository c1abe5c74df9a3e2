from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import text

from bot.store.database import Database
from handlers.settings import storage_urls
from tests.support.databases import new_database, postgres  # noqa: F401


def test_a_pool_opens_no_more_connections_than_its_size(request, tmp_path):
    url, _ = storage_urls({"DATABASE_URL": new_database(request, "postgresql", tmp_path)})
    db, query = Database(url, 2), text("SELECT pg_backend_pid(), pg_sleep(0.05)")
    with ThreadPoolExecutor(8) as threads:
        backends = set(threads.map(lambda _: db.rows(query)[0][0], range(8)))
    db.engine.dispose()
    assert len(backends) == 2
