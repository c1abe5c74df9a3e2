import gc
import os
from functools import lru_cache

import pytest
from cryptography.hazmat.primitives import serialization
from hypothesis import HealthCheck, settings

from bot.model import masking

# Each is slow, and gets the same arguments again and again. Nothing has imported them yet.
serialization.load_pem_private_key = lru_cache(serialization.load_pem_private_key)
masking.mask = lru_cache(2000)(masking.mask)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--scenarios-on",
        action="append",
        choices=("server", "postgresql"),
        default=[],
        help="run every scenario on the real server, or on PostgreSQL; give it twice for both",
    )


# Before xdist reads the groups.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a server stay on one worker, so that it is started once."""
    for item in items:
        for costly in ("server", "postgresql"):
            if item.get_closest_marker(costly) and not item.get_closest_marker("xdist_group"):
                item.add_marker(pytest.mark.xdist_group(costly))
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every tool, so there a test that skips has failed."""
    report = yield
    if report.skipped and os.environ.get("PARITYBOT_TEST_REQUIRE_TOOLS"):
        report.outcome = "failed"
    return report


def pytest_configure():
    # By default the collector goes through all that was imported again and again.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


def pytest_sessionfinish():
    # pytest collects five times before it ends.
    gc.freeze()


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None
