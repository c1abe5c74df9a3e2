"""What the sweep finds. It is called here, and the real worker does what it queues."""

from datetime import UTC, datetime, timedelta

import pytest

from handlers.app import create_services
from handlers.demo.standin.hub import Installation
from handlers.demo.standin.shapes import Shapes, stamp
from handlers.queue import APP_VERSION, URGENT, WORKFLOW
from handlers.server_settings import load_settings
from handlers.worker.process import purge_removed
from handlers.worker.sweep import sweep
from tests.scenarios.story import finished, land, propose, replies, roll_up
from tests.support.deployment import deployment, until
from tests.support.reports import junit

pytestmark = pytest.mark.xdist_group("sweep")

GREEN, RED = {"junit": junit(pay="pass")}, {"junit": junit(pay="fail")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with deployment(tmp_path_factory.mktemp("site"), {}) as site:
        site.serve()
        site.services = create_services(load_settings(site.environment))
        yield site


def swept(site, interval=timedelta(hours=1), keep_removed=timedelta(days=30)):
    sweep(site.services, site.queue, interval, keep_removed, datetime.now(UTC))
    site.settle()


@pytest.fixture
def repo(site, request):
    """No event about it is sent."""
    site.hub.delivering = False
    return site.hub.create_repo(f"org-{len(site.hub.repos)}/shop")


def test_a_repository_and_its_runs_are_found_without_any_event_and_only_once(site, repo):
    land(repo, GREEN)
    pull = propose(repo, RED)
    swept(site)
    assert roll_up(pull) == "failure"
    seen, calls = len(site.wire.calls), site.hub.installations[repo.installation_id].calls
    swept(site)
    assert [line.rpartition("/")[2] for line in site.wire.lines(repo, seen)] == ["runs", "pulls"]
    assert site.hub.installations[repo.installation_id].calls == calls


def test_a_pull_request_with_no_run_is_found_unless_it_is_old(site, repo, monkeypatch):
    recent, old, shape = repo.open_pull("recent"), repo.open_pull("old"), Shapes.pull
    times = {recent: datetime.now(UTC), old: datetime.now(UTC) - timedelta(days=9)}

    def dated(shapes, pull):
        return shape(shapes, pull) | {"updated_at": stamp(times.get(pull, times[old]))}

    monkeypatch.setattr(Shapes, "pull", dated)
    swept(site)
    assert (roll_up(recent), roll_up(old)) == ("neutral", None)


def test_a_report_that_still_waits_is_looked_at_again(site, repo):
    pull = repo.open_pull()
    run = pull.start_run()
    swept(site)
    assert roll_up(pull) == "in_progress"
    repo.runs.remove(run)
    swept(site, timedelta(0))
    assert roll_up(pull) == "neutral"


def test_only_deliveries_that_failed_and_could_succeed_are_sent_again(site, repo):
    hub, pull, sent = site.hub, repo.open_pull(), {}
    for status in (0, 503, 400, 202):
        pull.comment("/parity help", "maintainer")
        sent[status] = hub.deliveries[-1]
        hub.record(sent[status], status)
    # More than a page.
    for _ in range(120):
        hub.record(hub.send("ping", {}), 200)
    swept(site)
    swept(site)
    again = sorted(attempt.delivery.guid for attempt in hub.attempts if attempt.redelivery)
    assert again == sorted([sent[0].guid, sent[503].guid])
    assert len(replies(pull)) == 2


def test_deliveries_that_the_bot_ignores_are_not_asked_for_and_hold_no_command_up(site, repo):
    hub, pull, earlier = site.hub, repo.open_pull(), len(site.hub.attempts)
    about = {"installation": {"id": repo.installation_id}, "repository": hub.shapes.repo(repo)}

    def failed_check(action, app):
        check = {"name": "build", "head_sha": pull.sha, "app": {"slug": app}}
        hub.record(hub.send("check_run", {"action": action, "check_run": check, **about}), 0)

    for _ in range(200):
        failed_check("created", "github-actions")
    for _ in range(3):
        failed_check("completed", "github-actions")
    hub.record(hub.send("pull_request", {"action": "labeled", **about}), 0)
    failed_check("completed", "jenkins")
    foreign = hub.deliveries[-1]
    for text in ("Looks good", "/parity help"):
        pull.comment(text, "maintainer")
        hub.record(hub.deliveries[-1], 0)
    command = hub.deliveries[-1]
    swept(site)
    assert [a.delivery for a in hub.attempts[earlier:] if a.redelivery] == [command, foreign]
    assert len(replies(pull)) == 1
    seen = len(site.wire.calls)
    swept(site)
    assert not [call for call in site.wire.calls[seen:] if "/deliveries/" in call.line]


@pytest.mark.parametrize(("chosen", "days"), [(30, 30), (0, 7)])
def test_an_unannounced_removal_hides_at_once_and_deletes_later(site, repo, chosen, days):
    store, sha = site.services.store, finished(repo.start_run(), GREEN).sha
    swept(site)
    del site.hub.installations[repo.installation_id]
    swept(site, keep_removed=timedelta(days=chosen))
    assert store.named(repo.full_name) is None
    for later, is_kept in ((days - 1, True), (days, False)):
        purge_removed(site.services, datetime.now(UTC) + timedelta(days=later))
        assert bool(store.of(repo.id).reports.find(f"commit:{sha}")) == is_kept


def test_an_unannounced_return_is_found(site, repo):
    store, sha = site.services.store, finished(repo.start_run(), GREEN).sha
    swept(site)
    del site.hub.installations[repo.installation_id]
    swept(site)
    new = Installation(repo.owner)
    site.hub.installations[new.id], repo.installation_id = new, new.id
    swept(site)
    assert store.named(repo.full_name).installation_id == new.id
    assert store.of(repo.id).reports.find(f"commit:{sha}")


def test_tasks_of_the_first_release_run_and_those_of_a_later_one_are_kept(site, repo):
    def enqueue(kind):
        options = {"workflow_name": WORKFLOW, "queue_name": URGENT, "app_version": APP_VERSION}
        assert list(options.values()) == ["task", "tasks", "1"]
        payload = (
            f'{{"kind":"{kind}","installation_id":{repo.installation_id},"repo_id":{repo.id},'
            f'"repo":"{repo.full_name}","ref":"1","at":null,"request":{{"text":"help",'
            '"actor":"maintainer","received_at":"2026-12-01T10:00:00Z","pull_request":1,'
            '"comment_id":null,"subject":""}}'
        )
        client.enqueue({**options, "queue_partition_key": "1:0"}, payload, "a-guid", False)

    client, pull = site.queue.client, repo.open_pull()
    enqueue("command")
    enqueue("not-invented-yet")
    site.settle()
    assert len(replies(pull)) == 1
    [first] = client.list_workflows(status="ERROR")
    swept(site)
    [second] = until(lambda: client.list_workflows(status="ERROR"))
    assert (second.input, second.workflow_id != first.workflow_id) == (first.input, True)
    client.delete_workflow(second.workflow_id)


def test_finished_jobs_are_forgotten_after_a_while(site, repo):
    land(repo, GREEN)
    swept(site)
    site.queue.forget_finished(datetime.now(UTC))
    assert site.queue.client.list_workflows(status="SUCCESS")
    site.queue.forget_finished(datetime.now(UTC) + timedelta(hours=2))
    assert not site.queue.client.list_workflows(status="SUCCESS")
