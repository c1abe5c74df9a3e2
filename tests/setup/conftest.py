import os

import pytest

from handlers.demo.standin.server import running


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
