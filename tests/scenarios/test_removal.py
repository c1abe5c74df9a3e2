"""The App is uninstalled, or loses a repository, and may get it back."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

from bot.model.tasks import Task
from bot.store.retention import GRACE, Keep, expire
from bot.store.tables import metadata
from handlers.app import create_app
from handlers.demo.standin.hub import Installation
from handlers.server_settings import load_settings
from handlers.startup import migrate
from handlers.worker.process import purge_removed
from tests.scenarios.story import land, nightly, propose, roll_up, say
from tests.support.bots import in_process_bot
from tests.support.cli import run
from tests.support.reports import junit

GREEN = {"junit": junit(add="pass", pay="pass")}
ARCHIVING = "suites: {unit: {artifact: '*', archive: true}}"
NOTHING = ({}, set())


@pytest.fixture
def runner():
    """These tests move the clock."""
    return in_process_bot


@pytest.fixture
def bot(start_bot):
    """One of their own, since they delete whatever is due."""
    with start_bot() as bot:
        yield bot


@pytest.fixture
def repo(bot, new_repo):
    repo = new_repo(ARCHIVING)
    land(repo, GREEN)
    bot.settle()
    return repo


def stored(bot, repo):
    """How many rows each table has for it, and its folders."""
    store = bot.services.store
    tables = [t for t in metadata.tables.values() if "repo_id" in t.c]
    rows = {t.name: len(store.db.find(t, repo_id=repo.id)) for t in tables}
    held = {name: n for name, n in rows.items() if n and name not in ("repositories", "looks")}
    return held, set(store.blobs.folders(repo.id))


def is_shown(bot, repo):
    return bot.services.store.named(repo.full_name) is not None


def tell(hub, event, action, installation, **more):
    return hub.send(event, {"action": action, "installation": {"id": installation}, **more})


def listed(repo):
    return [{"id": repo.id, "full_name": repo.full_name}]


def uninstall(hub, repo):
    installation, repo.installation_id = repo.installation_id, None
    del hub.installations[installation]
    return tell(hub, "installation", "deleted", installation)


def remove(hub, repo):
    installation, repo.installation_id = repo.installation_id, None
    gone = {"repositories_removed": listed(repo)}
    return tell(hub, "installation_repositories", "removed", installation, **gone)


def install(hub, repo):
    """In its owner's installation, which is a new one if they have none."""
    if own := [i for i in hub.installations.values() if i.account == repo.owner]:
        repo.installation_id = own[0].id
        tell(hub, "installation_repositories", "added", own[0].id, repositories_added=listed(repo))
    else:
        new = Installation(repo.owner)
        hub.installations[new.id], repo.installation_id = new, new.id
        tell(hub, "installation", "created", new.id, repositories=listed(repo))


@contextmanager
def events_lost(hub):
    hub.delivering = False
    try:
        yield
    finally:
        hub.delivering = True


def chores(bot, **later):
    """After some time has passed. Retention is as short as an operator can make it."""
    bot.advance(**later)
    purge_removed(bot.services, bot.clock.now())
    for now in (bot.clock.now(), bot.clock.now() + GRACE):
        expire(bot.services.store, Keep(timedelta(days=1), timedelta(days=1)), now)


@pytest.mark.postgresql
@pytest.mark.parametrize("leave", [uninstall, remove])
def test_it_is_hidden_at_once_and_comes_back_whole(bot, hub, repo, leave):
    night = nightly(repo, GREEN)
    accepted = propose(repo, {"junit": junit(add="fail", pay="pass")})
    say(bot, accepted, "/parity accept unit the sum is meant to change")
    racy = propose(repo, {"junit": junit(add="pass", pay="fail")})
    say(bot, racy, "/parity quarantine pay for 60 days it's racy")
    for artifact in (artifact for each in repo.runs for artifact in each.artifacts):
        artifact.expired = True
    before, client = stored(bot, repo), create_app(load_settings(bot.environment)).test_client()
    report = f"/reports/run/{night.id}"
    pages = [
        f"{root}/{repo.full_name}{page}"
        for root in ("", "/api/v1/repos")
        for page in ("", "/archive", "/quarantines", report, f"{report}/files/report.json")
    ]
    assert {client.get(page).status_code for page in pages} == {200}

    late = Task("pull", repo.installation_id, repo.id, repo.full_name, str(racy.number))
    leave(hub, repo)
    # A public repository can still be read, and that must not bring it back.
    bot.queue.add([late])
    chores(bot, days=29)
    assert {client.get(page).status_code for page in pages} == {404}
    assert repo.full_name not in client.get("/api/v1/repos").text
    assert stored(bot, repo) == before

    install(hub, repo)
    bot.settle()
    assert {client.get(page).status_code for page in pages} == {200}
    assert client.get(f"/api/v1/repos/{repo.full_name}/archive").json["rows"]
    # Its parsed artifacts have not been used for weeks, through no fault of their own.
    bot.advance(days=2)
    purge_removed(bot.services, bot.clock.now())
    expire(bot.services.store, Keep(timedelta(days=90), timedelta(days=30)), bot.clock.now())
    repo.checks.clear()
    for pull in (accepted, racy):
        pull.comment("/parity", "maintainer")
    new = propose(repo, {"junit": junit(add="fail", pay="pass")})
    bot.settle()
    assert [roll_up(pull) for pull in (accepted, racy, new)] == ["neutral", "neutral", "failure"]


@pytest.mark.postgresql
def test_it_is_deleted_after_thirty_days_and_nothing_else_is(bot, hub, repo):
    sibling = hub.create_repo(f"{repo.owner}/sibling")
    land(sibling, GREEN)
    bot.settle()
    before = stored(bot, sibling)
    assert {"reports", "artifacts", "runs"} <= before[0].keys()
    remove(hub, repo)
    bot.advance(days=30, minutes=1)
    purge_removed(bot.services, bot.clock.now())
    assert (stored(bot, repo), stored(bot, sibling)) == (NOTHING, before)
    chores(bot, hours=2)
    assert bot.services.store.db.one(metadata.tables["repositories"], repo_id=repo.id) is None


def test_the_operator_chooses_how_long(start_bot, hub):
    with start_bot({"PARITYBOT_KEEP_REMOVED_DAYS": "0"}) as bot:
        repo = hub.create_repo("in-a-hurry/shop")
        land(repo, GREEN)
        bot.settle()
        uninstall(hub, repo)
        chores(bot, seconds=1)
        assert stored(bot, repo) == NOTHING


def test_a_return_that_we_never_heard_of_saves_the_data(bot, hub, repo):
    before = stored(bot, repo)
    uninstall(hub, repo)
    with events_lost(hub):
        install(hub, repo)
    bot.advance(days=31)
    purge_removed(bot.services, bot.clock.now())
    assert (is_shown(bot, repo), stored(bot, repo)) == (True, before)


def test_nothing_is_deleted_while_github_cannot_be_asked(bot, hub, wire, repo):
    before = stored(bot, repo)
    uninstall(hub, repo)
    wire.fail(f"/{repo.full_name}/installation", 403, headers={"Retry-After": "600"})
    try:
        chores(bot, days=31)
    finally:
        wire.faults.clear()
    assert stored(bot, repo) == before


@pytest.mark.parametrize("leave", [uninstall, remove])
def test_a_removal_that_is_heard_after_the_return_deletes_nothing(bot, hub, repo, leave):
    with events_lost(hub):
        removal = leave(hub, repo)
    install(hub, repo)
    bot.settle()
    hub.deliver(removal)
    chores(bot, days=31)
    assert is_shown(bot, repo)
    assert stored(bot, repo)[0]["runs"] == 1


def test_a_task_that_began_before_the_removal_does_not_undo_it(bot, hub, repo):
    store, began = bot.services.store, bot.clock.now()
    answer = store.named(repo.full_name)
    remove(hub, repo)
    store.saw(answer.repo, answer.installation_id, began)
    assert not is_shown(bot, repo)


def test_another_repository_that_takes_the_name_does_not_get_the_data(bot, hub, repo):
    name = repo.full_name
    remove(hub, repo)
    repo.full_name = f"{repo.owner}/old-shop"
    hub.create_repo(name)
    chores(bot, days=31)
    assert stored(bot, repo) == NOTHING


def test_it_follows_a_transfer_to_an_owner_who_installs_the_app_later(bot, hub, repo):
    before = stored(bot, repo)[1]
    remove(hub, repo)
    repo.former_names.append(repo.full_name)
    repo.full_name = f"new-{repo.owner}/shop"
    chores(bot, days=10)
    install(hub, repo)
    bot.settle()
    assert is_shown(bot, repo)
    assert stored(bot, repo)[1] >= before


def test_a_deleted_repository_is_hidden(bot, repo):
    repo.announce("repository", "deleted", repo, {})
    assert not is_shown(bot, repo)


def test_the_end_of_a_suspension_does_not_bring_back_what_was_removed(bot, hub, repo):
    installation = repo.installation_id
    tell(hub, "installation", "suspend", installation)
    remove(hub, repo)
    tell(hub, "installation", "unsuspend", installation)
    assert not is_shown(bot, repo)


def test_the_metrics_forget_the_installation(bot, hub, repo):
    budget = {"remaining": 1, "allowed": 2, "resets_at": bot.clock.now()}
    bot.services.store.db.put(
        metadata.tables["budgets"], installation_id=repo.installation_id, **budget
    )
    client = create_app(load_settings(bot.environment)).test_client()
    migrate(bot.services.store.db)
    label = f'installation="{repo.installation_id}"'
    assert label in client.get("/metrics").text
    uninstall(hub, repo)
    assert label not in client.get("/metrics").text


@pytest.mark.postgresql
def test_the_operator_lists_it_and_deletes_it_sooner(bot, hub, new_repo, repo):
    def purge(*arguments):
        return run("purge", *arguments, env=bot.environment)

    other, staying = new_repo(), new_repo()
    for each in (other, staying):
        land(each, GREEN)
    bot.settle()
    assert purge().out == "No data of removed repositories is kept.\n"
    uninstall(hub, repo)
    uninstall(hub, other)
    lines = purge().out.splitlines()
    assert [line.split()[0] for line in lines] == [repo.full_name, other.full_name]
    assert f"kept until {bot.clock.now() + timedelta(days=30):%Y-%m-%d}" in lines[0]

    refused = purge("--repo", staying.full_name)
    assert (refused.status, "Remove it from the App first" in refused.err) == (2, True)
    assert purge("--repo", "").status == purge("--all", "--repo", repo.full_name).status == 2
    assert purge("--repo", repo.full_name.upper()).out.endswith(": deleted\n")
    assert stored(bot, repo) == NOTHING != stored(bot, other)
    assert purge("--all").out == f"{other.full_name} (id {other.id}): deleted\n"
    assert stored(bot, other) == NOTHING != stored(bot, staying)


def test_the_wrong_folder_is_not_taken_for_no_data(tmp_path):
    env = {"PARITYBOT_DATA_DIR": str(tmp_path / "typo"), "DATABASE_URL": ""}
    refused = run("purge", "--all", env=env)
    assert (refused.status, "there is no database" in refused.err) == (2, True)
    assert not (tmp_path / "typo").exists()
