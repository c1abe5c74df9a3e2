"""A short, seeded version of `benchmarks/fault_run.py`."""

import pytest

from tests.support.fault_run import SETTINGS, BadWire, fault_run
from tests.support.s3 import s3  # noqa: F401

pytestmark = pytest.mark.slow


def short_run(site):
    counts, mistakes = fault_run(
        site, pulls=6, kills=2, store_faults=3, seconds=3, seed=1, patience=120
    )
    assert mistakes == {}
    assert counts["kills: serve"] and counts["5xx answers"] and counts["locks on the database"]
    return counts


def test_on_sqlite(deploy):
    assert short_run(deploy(BadWire(1), **SETTINGS))["outages of the store"]


def test_on_postgresql_with_a_bucket(deploy, postgres, s3):  # noqa: F811
    urls = {"DATABASE_URL": postgres.new_database(), "PARITYBOT_STORAGE_URL": f"{s3.url}/results"}
    short_run(deploy(BadWire(1), **SETTINGS, **urls, **s3.environment))
    assert any("/reports/" in key for key in s3.keys())  # noqa: SIM118
