"""Unlike the scenarios, each test here has processes of its own, to do harm to."""

import os
from contextlib import ExitStack

import pytest

from tests.support.databases import postgres  # noqa: F401
from tests.support.deployment import deployment


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def deploy(tmp_path):
    with ExitStack() as stack:
        yield lambda wire=None, **extra: stack.enter_context(deployment(tmp_path, extra, wire))
