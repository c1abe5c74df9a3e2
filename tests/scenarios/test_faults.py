"""GitHub misbehaves, or changes under us."""

import time
from datetime import UTC, datetime

import pytest

from bot.model.tasks import Task
from bot.store.repositories import Store
from handlers.settings import storage_urls
from tests.scenarios.story import comment, finished, land, propose, replies, roll_up
from tests.support.deployment import get, metric, until
from tests.support.reports import case, junit, suite

GREEN = {"junit": junit(pay="pass")}
RED = {"junit": {"junit.xml": suite(case("pay", "fail", file="cart.py"))}}


@pytest.fixture
def new_repo(new_repo):
    """With the troubles that GitHub has on an ordinary day."""

    def create(*arguments, **options):
        repo = new_repo(*arguments, **options)
        repo.stale_lists, repo.heaviest_page = True, 30
        return repo

    return create


@pytest.fixture
def store(bot):
    store = Store(*storage_urls(bot.environment))
    yield store
    store.db.engine.dispose()


def tell(hub, event, action, repo, **more):
    hub.send(event, {"action": action, "installation": {"id": repo.installation_id}, **more})


def known(bot, repo):
    bot.queue.add([Task("poll", repo.installation_id, repo.id, repo.full_name)])
    bot.settle()
    return repo


@pytest.mark.server
def test_writes_whose_answers_are_lost_are_not_doubled(bot, wire, new_repo):
    repo = new_repo(files={"cart.py": ""})
    land(repo, GREEN)
    bot.settle()
    writes = ("POST .*/{}/check-runs", "PATCH .*/{}/check-runs", "POST .*/{}/issues/1/comments")
    faults = [wire.fail(write.format(repo.full_name), carried_out=True) for write in writes]
    pull = repo.open_pull()
    run = pull.start_run()
    bot.settle()
    finished(run, RED)
    until(lambda: comment(pull) and not any(fault.times for fault in faults))
    repo.announce("workflow_run", "completed", repo, {"workflow_run": run})
    bot.settle()
    ours = [check for check in repo.checks if check.sha == pull.sha]
    failed = [check.fields["name"] for check in ours if check.fields.get("conclusion") == "failure"]
    assert sorted(failed) == ["paritybot", "paritybot / tests"]
    assert all(check.fields["status"] == "completed" for check in ours)
    assert sum(len(check.annotations) for check in ours) == 1
    assert len(pull.comments) == 1


@pytest.mark.server
def test_a_rate_limit_puts_off_only_its_own_installation(bot, wire, new_repo):
    began, pulls = time.time(), []
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(began) + 4)}
    for status, headers in [(403, spent), (429, spent), (403, {"Retry-After": "4"})]:
        repo = new_repo()
        wire.fail(f"/{repo.full_name}/pulls", status, headers=headers)
        pulls.append(repo.open_pull())
    # With no header, a secondary limit is a minute.
    for status, message in [(403, "You have exceeded a secondary rate limit"), (429, "Slow down")]:
        repo = new_repo()
        wire.fail(f"/{repo.full_name}/pulls", status, message=message)
        pulls.append(repo.open_pull())
    free = new_repo().open_pull()
    until(lambda: roll_up(free))
    until(lambda: any(map(roll_up, pulls)))
    assert time.time() - began >= 4
    until(lambda: all(map(roll_up, pulls[:3])))
    assert [roll_up(pull) for pull in pulls] == ["neutral"] * 3 + [None] * 2
    for job in bot.queue.unfinished():
        if job.workflow_id.startswith(tuple(f"{pull.repo.id}:" for pull in pulls[3:])):
            assert job.delay_until_epoch_ms / 1000 >= began + 60
            bot.queue.client.delete_workflow(job.workflow_id)


def test_a_token_is_kept_until_it_is_turned_down(bot, hub, repo):
    def tokens():
        installation = hub.installations[repo.installation_id]
        return [token for token in hub.tokens.values() if token.installation is installation]

    repo.open_pull("first")
    bot.settle()
    [token] = tokens()
    token.expires_at = datetime.now(UTC)
    pull = repo.open_pull("second")
    bot.settle()
    assert (roll_up(pull), len(tokens())) == ("neutral", 2)


def test_a_rename_in_mid_task_loses_no_write(bot, wire, repo):
    def rename():
        repo.former_names.append(repo.full_name)
        repo.full_name = f"{repo.owner}/store"

    wire.meanwhile(f"POST .*/{repo.full_name}/check-runs", rename)
    pull = repo.open_pull()
    bot.settle()
    assert 307 in [call.response.status_code for call in wire.calls[-30:]]
    assert (roll_up(pull), len(repo.checks)) == ("neutral", 1)


@pytest.mark.postgresql
def test_a_command_that_is_delivered_twice_is_queued_once(bot, hub, wire, repo):
    pull = repo.open_pull()
    bot.settle()
    hub.delivering = False
    pull.comment("/parity help", "maintainer")
    delivery = hub.deliveries[-1]
    assert [hub.deliver(delivery), hub.deliver(delivery)] == [202, 202]
    bot.settle()
    seen = len(wire.calls)
    hub.deliver(delivery)
    bot.settle()
    assert (len(replies(pull)), wire.lines(repo, seen)) == (1, [])


@pytest.mark.server
def test_the_stored_name_and_privacy_follow_at_once(bot, hub, wire, store, repo):
    old_name = known(bot, repo).full_name
    # No task can get through, so it is the event itself that counts.
    wire.fail(f"/{repo.owner}/", 403, headers={"Retry-After": "1"})
    repo.private = True
    repo.announce("repository", "privatized", repo, {})
    assert store.named(old_name).repo.private
    repo.full_name = f"{repo.owner}/store"
    repo.announce("repository", "renamed", repo, {})
    assert (store.named(old_name), store.named(repo.full_name).repo.id) == (None, repo.id)


def test_an_old_event_does_not_make_a_repository_public(bot, hub, store, repo):
    known(bot, repo).announce("repository", "publicized", repo, {})
    publicized = hub.deliveries[-1]
    bot.settle()
    repo.private = True
    repo.announce("repository", "privatized", repo, {})
    hub.deliver(publicized)
    assert store.named(repo.full_name).repo.private


@pytest.mark.postgresql
def test_a_transfer_moves_the_repository_to_its_new_installation(bot, store, new_repo):
    repo, neighbour = known(bot, new_repo()), new_repo()
    repo.former_names.append(repo.full_name)
    old = Task("poll", repo.installation_id, repo.id, repo.full_name)
    repo.full_name, repo.installation_id = f"{neighbour.owner}/moved", neighbour.installation_id
    repo.announce("repository", "transferred", repo, {})
    bot.queue.add([old.then("pull", repo.open_pull().number)])
    bot.settle()
    assert store.named(repo.full_name).installation_id == neighbour.installation_id
    assert len(repo.checks) == 1


@pytest.mark.server
def test_a_suspension_hides_the_data_and_keeps_it(bot, hub, store, repo):
    sha = land(repo, GREEN).sha
    bot.settle()
    hub.installations[repo.installation_id].suspended = True
    tell(hub, "installation", "suspend", repo)
    pull = repo.open_pull()
    bot.settle()
    assert (store.named(repo.full_name), roll_up(pull)) == (None, None)
    assert not [job for job in bot.queue.unfinished() if job.workflow_id.startswith(f"{repo.id}:")]
    hub.installations[repo.installation_id].suspended = False
    tell(hub, "installation", "unsuspend", repo)
    assert store.named(repo.full_name)
    assert store.of(repo.id).reports.find(f"commit:{sha}")


@pytest.mark.server
def test_metrics_show_the_workers_figures_and_no_names(bot, hub, new_repo):
    done = {"name": "paritybot_task_seconds_count", "kind": "commit", "outcome": "done"}
    before, repo = metric(bot.url, **done), new_repo(private=True)
    propose(repo, GREEN)
    bot.settle()
    assert metric(bot.url, **done) > before
    installation = hub.installations[repo.installation_id]
    left = {"name": "paritybot_api_remaining", "installation": str(installation.id)}
    until(lambda: 0 < metric(bot.url, **left) < installation.limit)
    assert metric(bot.url, "paritybot_queue_depth", state="running", queue="tasks") <= 1
    assert repo.owner not in get(f"{bot.url}/metrics").text
    assert get(f"{bot.url}/healthz").json() == {"status": "ok", "workers": 1}
