"""`paritybot setup`, with requests in the part of the browser."""

import html
import json
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from click.testing import CliRunner
from dotenv import dotenv_values

from bot.github.registration import manifest
from handlers.cli.main import main
from handlers.settings import environment

PUBLIC = "http://127.0.0.1:9/bot"
ENV = Path(".env")


@contextmanager
def started(hub, *flags):
    command = [sys.executable, "-m", "handlers", "setup", "--no-browser", "--public-url", PUBLIC]
    command += ["--server-url", hub.url, *flags]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process, next(line.strip() for line in process.stdout if "?state=" in line)
        finally:
            process.kill()


def form_on(url, **options):
    page = requests.get(url, **options).text
    action, field = re.search(r'action="(.*?)".*value="(.*?)"', page, re.DOTALL).groups()
    return html.unescape(action), json.loads(html.unescape(field))


def way_back(action, wanted):
    answer = requests.post(action, {"manifest": json.dumps(wanted)}, allow_redirects=False)
    return answer.headers["location"]


def new_code(hub):
    wanted = manifest("bot", PUBLIC, (), False) | {"redirect_url": "http://127.0.0.1:9/created"}
    return way_back(f"{hub.url}/settings/apps/new", wanted)


def finish(hub, code, *flags):
    flags = ["--public-url", PUBLIC, "--server-url", hub.url, "--code", code, *flags]
    return CliRunner().invoke(main, ["setup", *flags])


def test_from_nothing_to_an_app_that_doctor_passes(hub, server):
    with started(hub, "--api-url", hub.url, "--public-url", server.url) as (process, url):
        action, wanted = form_on(url)
        page = requests.get(way_back(action, wanted))
        said = process.stdout.read()
        assert process.wait() == 0

    assert action.startswith(f"{hub.url}/settings/apps/new?state=")
    written = [name for name, level in wanted["default_permissions"].items() if level != "read"]
    assert written == ["checks", "pull_requests"]
    assert wanted["hook_attributes"]["url"] == f"{server.url}/webhook"
    assert wanted["callback_urls"] == [f"{server.url}/auth/callback"]
    assert wanted["public"] is False
    expected = {name: value.strip() for name, value in hub.environment().items()}
    assert dotenv_values(ENV) == expected | {"PARITYBOT_PUBLIC_URL": server.url}
    assert [(file, file.stat().st_mode & 0o777) for file in Path().iterdir()] == [(ENV, 0o600)]
    for text in (said, page.text):
        assert f"{hub.url}/apps/paritybot/installations/new" in text
        assert not any(
            secret in text for secret in (hub.webhook_secret, hub.client_secret, "BEGIN")
        )

    assert 'name="viewport"' in page.text

    server.start(dotenv_values(ENV))
    hub.create_repo("acme/shop")
    doctor = CliRunner().invoke(main, ["doctor"])
    assert doctor.exit_code == 0 and "deliveries     GitHub reaches" in doctor.output, doctor.output
    assert "/parity rerun and /parity bench are off" in doctor.output


def test_an_organisation_on_enterprise_server_through_a_tunnel(hub):
    with started(hub, "--org", "acme", "--actions-write", "--issues-write") as (process, url):
        action, wanted = form_on(url, headers={"Host": "localhost:8123"})
        assert wanted["redirect_url"] == "http://localhost:8123/created"
        requests.get(way_back(action, wanted).replace("localhost:8123", url.split("/")[2]))
        assert "ssh -N -L" in process.stdout.read()
    assert action.startswith(f"{hub.url}/organizations/acme/settings/apps/new?state=")
    assert (hub.permissions["actions"], hub.permissions["issues"]) == ("write", "write")
    assert dotenv_values(ENV)["GITHUB_API_URL"] == f"{hub.url}/api/v3"


def test_wrong_visits_spend_nothing_and_the_right_one_still_works(hub):
    with started(hub) as (process, url):
        back = way_back(*form_on(url))
        for wrong in (url.partition("?")[0], f"{back}x", f"{back}é", back.partition("&")[0]):
            assert requests.get(wrong).status_code == 403
        assert requests.get(url, headers={"Host": "other.test"}).status_code == 403
        assert requests.get(re.sub(r"code=\w+&", "", back)).status_code == 400
        assert "over an hour old" in requests.get(back.replace("code=", "code=0")).text
        ENV.mkdir()
        assert "not a plain file" in requests.get(back).text
        ENV.rmdir()
        assert requests.get(back).status_code == 200
        assert process.wait() == 0
    assert dotenv_values(ENV)["GITHUB_APP_ID"] == str(hub.app_id)


def test_other_lines_are_kept_and_a_link_stays_a_link(hub):
    before = "# ours\r\nPORT=8080\r\nGITHUB_APP_ID=\r\nexport NOTE='café $HOME'".encode()
    Path("real").write_bytes(before)
    ENV.symlink_to("real")
    assert finish(hub, new_code(hub)).exit_code == 0
    assert ENV.is_symlink() and ENV.read_bytes().startswith(before + b"\n")
    assert ENV.stat().st_mode & 0o777 == 0o600
    assert dotenv_values(ENV)["GITHUB_APP_ID"] == str(hub.app_id)


@pytest.mark.parametrize(
    ("before", "flags", "said"),
    [
        (b"GITHUB_PRIVATE_KEY_PATH=app.pem\n", [], "already holds GITHUB_PRIVATE_KEY_PATH"),
        (b'NOTE="never closed\n', [], "leaves a quote open"),
        (b"NOTE=\xff\n", [], "not UTF-8"),
        (b"", ["--env-file", "absent/.env"], "cannot be written"),
        (b"", ["--public-url", "bot.example.org"], "must be like https://"),
        (b"", ["--public-url", "http://127.0.0.1:99999"], "from 1 to 65535"),
        (b"", ["--org", "acme/shop"], "organisation's login"),
        (b"", ["--name", "n" * 35], "at most 34"),
    ],
)
def test_a_refusal_leaves_the_file_and_the_code_as_they_were(hub, before, flags, said):
    ENV.write_bytes(before)
    code = new_code(hub)
    refused = finish(hub, code, *flags)
    assert (refused.exit_code, said in refused.output) == (2, True), refused.output
    assert ENV.read_bytes() == before
    ENV.unlink()
    assert finish(hub, code).exit_code == 0


def test_a_wrong_api_address_is_not_blamed_on_the_code(hub):
    code = new_code(hub)
    refused = finish(hub, code, "--api-url", f"{hub.url}/api")
    assert "Check --api-url" in refused.output and "over an hour old" not in refused.output
    assert finish(hub, code).exit_code == 0


def test_an_empty_variable_does_not_hide_the_saved_one(monkeypatch):
    ENV.write_text("GITHUB_APP_ID=7\nGITHUB_CLIENT_ID=saved\n")
    monkeypatch.setenv("GITHUB_APP_ID", "")
    monkeypatch.setenv("GITHUB_CLIENT_ID", "exported")
    assert [environment()[name] for name in ("GITHUB_APP_ID", "GITHUB_CLIENT_ID")] == [
        "7",
        "exported",
    ]


def test_a_secret_is_made_when_github_gives_none(hub):
    hub.webhook_secret = ""
    assert "Copy GITHUB_WEBHOOK_SECRET to" in finish(hub, new_code(hub)).output
    assert len(dotenv_values(ENV)["GITHUB_WEBHOOK_SECRET"]) == 40


def test_a_busy_port_and_an_absent_url_are_explained(hub):
    flags = ["setup", "--no-browser", "--server-url", hub.url]
    assert "give --public-url" in CliRunner().invoke(main, flags).output
    with socket.create_server(("127.0.0.1", 0)) as busy:
        flags += ["--public-url", PUBLIC, "--port", str(busy.getsockname()[1])]
        assert "cannot be used" in CliRunner().invoke(main, flags).output
