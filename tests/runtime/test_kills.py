"""Processes die, freeze and stop."""

import threading
import time

import pytest

from tests.scenarios.story import comment, land, propose, roll_up, summary
from tests.support.databases import running_postgres
from tests.support.deployment import child_of, has_ended, metric, until
from tests.support.reports import junit

pytestmark = pytest.mark.slow

GREEN, RED = {"junit": junit(pay="pass")}, {"junit": junit(pay="fail")}


def hold(wire, pattern, **details):
    """The first event is set when such a call comes, and its answer waits for the second."""
    reached, release = threading.Event(), threading.Event()
    wire.meanwhile(pattern, lambda: (reached.set(), release.wait(60)), **details)
    return reached, release


def test_a_killed_server_leaves_nothing_behind_and_resumes_its_work(deploy):
    site = deploy(PARITYBOT_WORKER_NICE="1")
    serve, repo = site.serve(), site.hub.create_repo("org/shop")
    land(repo, GREEN)
    posted, release = hold(site.wire, "POST .*/comments", carried_out=True)
    pull = propose(repo, RED)
    assert posted.wait(60)
    assert child_of(serve, worker=True).nice() == min(serve.nice() + 1, 19)
    children, [folder] = serve.children(), (site.folder / "workers").iterdir()
    (folder / "half-a-download").touch()
    serve.kill()
    until(lambda: all(map(has_ended, children)), 10)
    release.set()

    serve = site.serve()
    # Far sooner than a silence would tell.
    site.settle(30)
    assert (len(pull.comments), roll_up(pull), folder.exists()) == (1, "failure", False)

    # A graceful stop waits for the task that is running.
    reached, release = hold(site.wire, "POST .*/check-runs")
    last, children = repo.open_pull("last"), serve.children()
    guid = site.hub.deliveries[-1].guid
    assert reached.wait(60)
    serve.terminate()
    until(lambda: site.health() is None)
    release.set()
    assert (serve.wait(30), roll_up(last)) == (0, "neutral")
    assert all(map(has_ended, children))
    assert not site.queue.running()

    assert {line["message"] for line in site.log(delivery=guid)} == {"queued", "task ended"}
    secrets = [site.hub.webhook_secret, *site.hub.tokens]
    assert not [secret for secret in secrets if secret in site.log_file.read_text()]


def test_a_task_that_keeps_killing_its_worker_is_given_up(deploy):
    site = deploy()
    serve, repo = site.serve(), site.hub.create_repo("org/shop")
    fatal = site.wire.meanwhile(
        "GET /repos/org/shop/actions/runs$", lambda: child_of(serve, worker=True).kill(), times=99
    )
    pull = repo.open_pull()
    until(lambda: roll_up(pull), 120)
    [line] = [line for line in site.log() if "reference" in line]
    assert (roll_up(pull), fatal.times) == ("action_required", 95)
    assert line["reference"] in summary(repo, pull.sha)
    assert "for lack of memory" in summary(repo, pull.sha)
    assert any("killed, most likely for lack of memory" in line["message"] for line in site.log())


def test_another_machine_takes_over_from_a_frozen_one(deploy, postgres, tmp_path):
    site = deploy(
        DATABASE_URL=postgres.new_database(),
        PARITYBOT_STORAGE_URL=(tmp_path / "results").as_uri(),
        PARITYBOT_TAKEOVER_SECONDS="4",
    )
    # Both migrate the empty database at once.
    frozen = site.worker_on("first")
    site.serve("--no-worker")
    repo = site.hub.create_repo("org/shop")
    land(repo, GREEN)
    about_to_post, release = hold(site.wire, "GET .*/issues/1/comments", carried_out=True)
    pull = propose(repo, RED)
    assert about_to_post.wait(60)
    frozen.suspend()
    began = time.monotonic()
    site.worker_on("second")
    until(lambda: comment(pull))
    assert time.monotonic() - began < 30
    # It has seen that there is no comment, and is about to post one.
    release.set()
    frozen.resume()
    until(lambda: len(site.log(message="worker started")) == 3)
    site.settle()
    assert (len(pull.comments), metric(site.url, "paritybot_workers")) == (1, 2)
    assert metric(site.url, "paritybot_task_seconds_count", kind="commit", outcome="done")


@pytest.mark.usefixtures("postgres")
def test_an_outage_of_the_database_loses_nothing(deploy):
    with running_postgres() as server:
        site = deploy(DATABASE_URL=server.new_database(), PARITYBOT_RETRY_SECONDS="1,1,1")
        site.serve()
        repo = site.hub.create_repo("org/shop")
        reached, release = hold(site.wire, "GET .*/actions/runs$")
        pull = repo.open_pull()
        assert reached.wait(60)
        server.stop()
        release.set()
        assert site.health().status_code == 503
        assert site.hub.deliver(site.hub.deliveries[-1]) == 503
        until(lambda: any("waiting for the database" in line["message"] for line in site.log()))
        server.start()
        assert until(lambda: roll_up(pull)) == "neutral"
        assert site.health().status_code == 200
        site.close()
