"""The bot's own troubles, on one real server: a store, a disk, a database, stalled downloads."""

import resource
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.scenarios.story import finished, first_line, land, propose, roll_up, states
from tests.support.deployment import child_of, deployment, get, until
from tests.support.reports import junit
from tests.support.stores import blocked, results_of

pytestmark = pytest.mark.xdist_group("trouble")

GREEN, RED = {"junit": junit(pay="pass")}, {"junit": junit(pay="fail")}
# No retry comes in a test's time.
SETTINGS = {"PARITYBOT_RETRY_SECONDS": "600,600", "PARITYBOT_WORKER_THREADS": "2"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with deployment(tmp_path_factory.mktemp("site"), SETTINGS) as site:
        site.server = site.serve()
        yield site


def green_pull(site):
    repo = site.hub.create_repo(f"org-{len(site.hub.repos)}/shop", {".github/paritybot.yml": "{}"})
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    site.settle()
    assert roll_up(pull) == "success"
    return pull


def status(site):
    answer = site.health()
    return answer.status_code, answer.json()["status"]


def test_with_the_store_away_no_green_stands_and_health_says_so(site):
    pull = green_pull(site)
    with blocked(results_of(site)):
        finished(pull.start_run(), RED)
        site.settle()
        assert set(states(pull.repo, pull.sha).values()) == {"in_progress"}
        assert "No verdict yet" in first_line(pull)
        until(lambda: status(site) == (503, "the result store cannot be written"))
        assert get(f"{site.url}/healthz/webhook").status_code == 200
    pull.repo.runs[-1].finish()
    site.settle()
    assert (roll_up(pull), "1 new test failure" in first_line(pull)) == ("failure", True)
    until(lambda: status(site) == (200, "ok"))


def test_a_look_that_fails_at_its_first_step_withdraws_only_for_a_new_run(site):
    pull = green_pull(site)
    fault = site.wire.fail(f"/{pull.repo.full_name}/contents/", 422, times=99)
    pull.repo.runs[-1].finish()
    site.settle()
    assert (fault.times < 99, roll_up(pull)) == (True, "success")
    finished(pull.start_run(), RED)
    site.settle()
    assert set(states(pull.repo, pull.sha).values()) == {"in_progress"}


def test_health_shows_a_locked_database(site):
    with closing(sqlite3.connect(site.db.engine.url.database, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        until(lambda: status(site) == (503, "the database cannot be written"))
        assert get(f"{site.url}/healthz/webhook").status_code == 503
    until(lambda: status(site) == (200, "ok"))


def test_health_shows_a_disk_that_takes_no_more(site):
    web = child_of(site.server, worker=False)
    usual = web.rlimit(resource.RLIMIT_FSIZE)
    web.rlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    try:
        until(lambda: status(site) == (503, "the database cannot be written"))
    finally:
        web.rlimit(resource.RLIMIT_FSIZE, usual)
    until(lambda: status(site) == (200, "ok"))


def test_health_shows_a_worker_with_no_room_for_downloads(site):
    site.wait_for_workers(1)
    [scratch] = (results_of(site).parent / "workers").iterdir()
    # Under a hidden name, or the worker would take its own folder for a dead neighbour's.
    aside = scratch.rename(scratch.with_name(".aside"))
    until(lambda: status(site) == (503, "a worker's disk cannot be written"))
    aside.rename(scratch)


@pytest.mark.parametrize("stalls", [r"artifacts/\d", r"runs/\d+/artifacts", "workflows$"])
def test_stalled_calls_in_one_installation_do_not_hold_up_another(site, stalls):
    stuck = site.hub.create_repo(f"stuck-{len(site.hub.repos)}/shop")
    released, held = threading.Event(), []

    def stall():
        held.append(True)
        released.wait(120)

    site.wire.meanwhile(f"/{stuck.full_name}/actions/{stalls}", stall, times=99)
    pulls = [propose(stuck, GREEN) for _ in range(5)]
    until(lambda: len(held) >= 2)
    other = propose(site.hub.create_repo(f"other-{len(site.hub.repos)}/shop"), GREEN)
    until(lambda: roll_up(other) == "neutral")
    # Still the first two, so it was not their time-out that made room.
    assert len(held) == 2
    released.set()
    site.settle()
    assert {roll_up(pull) for pull in pulls} == {"neutral"}
