"""`paritybot doctor` on an App and a machine that are broken in one way after another."""

import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from werkzeug import Response

from bot.store.database import Database
from bot.store.workers import Workers
from handlers.cli.main import main
from handlers.demo.standin.hub import Attempt, Delivery
from handlers.settings import storage_urls
from handlers.setup import github_checks
from tests.support.databases import postgres  # noqa: F401
from tests.support.s3 import s3  # noqa: F401


@pytest.fixture
def doctor(server, doctor_alone):
    """With a server that takes pings, and hides its health as a proxy might."""
    server.serve(Response('{"status": "ignored"}'))
    return doctor_alone


@pytest.fixture
def doctor_alone(hub, server):
    hub.webhook_url = f"{server.url}/webhook"
    hub.create_repo("acme/shop")
    attempt(hub, 0)
    sound = hub.environment() | {"PARITYBOT_PUBLIC_URL": server.url}

    def run(**env):
        result = CliRunner().invoke(main, ["doctor"], env=sound | env, catch_exceptions=False)
        said = result.output
        assert result.exit_code == ("FAILED" in said)
        assert said.count("To mend: ") == len(topics(said, "FAILED") + topics(said, "warning"))
        secrets = [sound["GITHUB_WEBHOOK_SECRET"], hub.client_secret, "hunter2"]
        assert not any(each in said for each in secrets + sound["GITHUB_PRIVATE_KEY"].split()[4:8])
        return said

    return run


@pytest.fixture
def dead_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def topics(said, level):
    return [line.split()[1] for line in said.splitlines() if line.startswith(level)]


def attempt(hub, status, delivery=None):
    hub.attempts.append(Attempt(delivery or Delivery("ping", {}), status, datetime.now(UTC)))
    return hub.attempts[-1].delivery


def test_a_sound_app_passes_despite_its_first_ping_and_nothing_is_created(
    hub, server, doctor_alone
):
    stopped = doctor_alone()
    assert topics(stopped, "FAILED") == ["deliveries", "server"]
    assert "start `paritybot serve`" in stopped
    server.start(hub.environment())
    said, _, hint = doctor_alone().partition("\n\n")
    assert len(topics(said, "ok")) == len(said.splitlines()) == 11
    assert "No results" not in hint and "doctor --repo" in hint
    assert not list(Path().iterdir())


def test_a_server_with_no_worker_or_another_secret_fails(hub, server, doctor_alone):
    server.start(hub.environment(), worker=False)
    assert topics(doctor_alone(), "FAILED") == ["workers"]
    assert "is not the one that is set here" in doctor_alone(GITHUB_WEBHOOK_SECRET="changed-since")
    hub.webhook_secret = "changed on GitHub"
    said = doctor_alone()
    assert "deliveries" in topics(said, "FAILED") and "GITHUB_WEBHOOK_SECRET the same" in said


def test_another_program_at_the_address_is_not_taken_for_the_server(hub, server, doctor_alone):
    server.serve(Response("Welcome"))
    assert topics(doctor_alone(), "FAILED") == ["server"]


def test_a_server_that_only_github_can_reach_is_a_warning(hub, doctor_alone):
    hub.receiver = lambda body, headers: 200
    said = doctor_alone()
    assert topics(said, "warning") == ["server"] and not topics(said, "FAILED")


def test_a_github_that_hangs_is_not_waited_for(doctor, monkeypatch):
    monkeypatch.setattr(github_checks, "PATIENCE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        said = doctor(GITHUB_API_URL=f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert topics(said, "FAILED") == ["key"] and "no answer within 0.1 seconds" in said


def test_an_app_that_is_in_use_nowhere_fails(hub, doctor):
    next(iter(hub.installations.values())).suspended = True
    assert topics(doctor(), "FAILED") == ["installations"]
    hub.installations.clear()
    assert topics(doctor(), "FAILED") == ["installations"]


def test_with_nothing_set_it_points_to_setup_and_still_checks_the_disk():
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 1 and "paritybot setup" in result.output
    assert topics(result.output, "ok") == ["database", "storage"]


def test_every_fault_is_named_in_one_run(hub, server, doctor):
    next(iter(hub.installations.values())).permissions["pull_requests"] = "read"
    hub.permissions |= {"checks": "read", "administration": "write"}
    hub.events = ("pull_request", "merge_group", "repository", "issue_comment")
    hub.webhook_url = f"{server.url}/"
    attempt(hub, 401)
    Path("file").touch()
    Path(".env").touch(0o644)
    said = doctor(PORT="http", PARITYBOT_MAX_FILES="many", PARITYBOT_DATA_DIR="file/data")
    assert topics(said, "ok") == ["key"]
    for words in (
        "PORT must be a number",
        "PARITYBOT_MAX_FILES must be",
        "chmod 600 .env",
        "lacks checks: write",
        "no use for administration: write",
        "not sent status, workflow_run",
        "acme has not accepted administration: write, pull_requests: write",
        f"with the URL {server.url}/webhook",
        "GITHUB_WEBHOOK_SECRET the same",
        "file is not a folder",
    ):
        assert words in said


def test_a_key_that_does_not_work(hub, doctor, dead_port):
    pem = hub.environment()["GITHUB_PRIVATE_KEY"]
    for env, words in [
        ({"GITHUB_APP_ID": "7"}, "does not take it for App 7's"),
        ({"GITHUB_PRIVATE_KEY": pem[:300]}, "not an RSA private key"),
        ({"GITHUB_PRIVATE_KEY": None, "GITHUB_PRIVATE_KEY_PATH": pem}, "KEY_PATH: ***"),
        ({"GITHUB_API_URL": f"http://127.0.0.1:{dead_port}"}, "could not be asked"),
    ]:
        said = doctor(**env)
        assert words in said
        assert (topics(said, "FAILED"), len(topics(said, "skipped"))) == (["key"], 7)


def test_what_does_not_stop_the_bot_is_a_warning(hub, doctor):
    del hub.permissions["merge_queues"]
    hub.create_repo("other/shop")
    next(iter(hub.installations.values())).suspended = True
    attempt(hub, 0, Delivery("workflow_run", {}))
    attempt(hub, 202, attempt(hub, 503, Delivery("status", {})))
    said = doctor(GITHUB_CLIENT_SECRET=None)
    assert topics(said, "warning") == ["settings", "permissions", "installations", "deliveries"]
    assert "1 of the last 2 did not" in said and not topics(said, "FAILED")


def test_webhooks_that_cannot_arrive(hub, server, doctor):
    assert "but PARITYBOT_PUBLIC_URL is" in doctor(PARITYBOT_PUBLIC_URL=f"{server.url}/other")
    hub.webhook_secret = ""
    assert "does not sign" in doctor()
    hub.webhook_url = ""
    assert "no active webhook" in doctor()


def test_sqlite_that_is_current_too_new_damaged_or_on_a_throwaway_disk(doctor):
    db = Database("sqlite:///data/paritybot.db")
    db.migrate()
    db.engine.dispose()
    assert "paritybot.db, up to date" in doctor()
    assert topics(doctor(DYNO="web.1"), "FAILED") == ["database", "storage", "workers"]
    with closing(sqlite3.connect("data/paritybot.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'later'")
    assert "a later release" in doctor()
    Path("data/paritybot.db").write_text("not a database" * 100)
    assert "restore it from a backup" in doctor()


def test_a_database_out_of_reach_keeps_its_password(doctor, dead_port):
    for url in (
        f"postgres://bot:hunter2@127.0.0.1:{dead_port}/bot",
        "postgres://bot:hunter2",
        "x:",
    ):
        said = doctor(DATABASE_URL=url)
        assert topics(said, "FAILED") == ["database"] and "not checked" not in said


def test_postgresql_before_and_after_its_tables_are_made(doctor, postgres):  # noqa: F811
    url = postgres.new_database()
    assert "will bring its tables up to date" in doctor(DATABASE_URL=url)
    db = Database(storage_urls({"DATABASE_URL": url})[0])
    db.migrate()
    db.engine.dispose()
    said = doctor(DATABASE_URL=url)
    assert ", up to date" in said and topics(said, "warning") == ["storage"]
    assert topics(said, "FAILED") == ["workers"]


def test_a_bucket_is_tried_and_left_empty(doctor, s3):  # noqa: F811
    assert "storage" in topics(doctor(PARITYBOT_STORAGE_URL=f"{s3.url}/results"), "ok")
    assert s3.keys() == []
    assert topics(doctor(PARITYBOT_STORAGE_URL=f"{s3.url}-absent"), "FAILED") == ["storage"]


def test_tables_with_no_live_worker_are_reported(doctor):
    Path("data").mkdir()
    db = Database(storage_urls({})[0])
    db.migrate()
    assert topics(doctor(), "FAILED") == ["workers"]
    assert "heroku ps:scale worker=1" in doctor(DYNO="run.1")
    Workers(db).join("one")
    assert "workers" in topics(doctor(), "ok")
    db.engine.dispose()
