"""What `POST /webhook` answers."""

import hashlib
import hmac
import http.client
import json
import uuid
from urllib.parse import urlencode

import pytest

from handlers.app import create_app
from handlers.demo.bot_process import bot_environment
from handlers.server_settings import load_settings
from tests.scenarios.story import roll_up

pytestmark = pytest.mark.server


def signed(secret, body, digest=hashlib.sha256):
    return f"{digest().name}={hmac.new(secret.encode(), body, digest).hexdigest()}"


def headers_for(secret, body, event="pull_request"):
    return {
        "Content-Type": "application/json",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": str(uuid.uuid4()),
        "X-Hub-Signature-256": signed(secret, body),
    }


@pytest.fixture
def post(bot, hub):
    def send(body, event="pull_request", changed=None):
        headers = headers_for(hub.webhook_secret, body, event) | (changed or {})
        connection = http.client.HTTPConnection(bot.url.removeprefix("http://"), timeout=20)
        connection.request("POST", "/webhook", body, {k: v for k, v in headers.items() if v})
        status = connection.getresponse().status
        connection.close()
        return status

    return send


@pytest.fixture
def opened(hub, repo):
    """A pull request, and the event that has not been sent for it."""
    hub.delivering = False
    return repo.open_pull(), json.dumps(hub.deliveries[-1].payload).encode()


def test_an_event_is_accepted_as_json_and_as_a_form(bot, post, opened):
    pull, body = opened
    form = urlencode({"payload": body}).encode()
    assert post(form, changed={"Content-Type": "application/x-www-form-urlencoded"}) == 202
    bot.settle()
    assert roll_up(pull) == "neutral"
    assert post(body) == 202


def test_other_events_are_ignored(bot, post, opened):
    pull, body = opened
    assert post(b'{"zen": "Keep it simple"}', "ping") == 200
    assert post(body, "star") == 200
    assert post(body.replace(b'"opened"', b'"labeled"')) == 200
    bot.settle()
    assert roll_up(pull) is None


def test_only_a_right_sha256_signature_is_let_in(bot, hub, post, opened):
    pull, body = opened
    sha1, name = signed(hub.webhook_secret, body, hashlib.sha1), "X-Hub-Signature-256"
    wrong = [
        {name: None},
        {name: signed("another secret", body)},
        {name: signed(hub.webhook_secret, body + b" ")},
        {name: None, "X-Hub-Signature": sha1},
        {name: sha1},
        {name: "sha256=é"},
    ]
    assert [post(body, changed=changed) for changed in wrong] == [401] * len(wrong)
    bot.settle()
    assert roll_up(pull) is None


def test_a_signed_body_that_is_no_event_is_refused(post, opened):
    good = json.loads(opened[1])
    parts = [
        {"installation": None},
        {"installation": {"id": 2**70}},
        {"installation": {"id": float("inf")}},
        {"pull_request": {}},
        {"repository": {"id": 1, "full_name": "a/b\0"}},
    ]
    bodies = [b"{", b"[]", b"null", b"\xff\xfe", b"[" * 100_000]
    bodies += [json.dumps(good | part).encode() for part in parts]
    assert [post(body) for body in bodies] == [400] * len(bodies)
    headers = [
        {"X-GitHub-Event": None},
        {"X-GitHub-Delivery": None},
        {"Content-Type": "text/plain"},
        {"Content-Type": "application/json; charset=unheard-of"},
    ]
    assert [post(opened[1], changed=changed) for changed in headers] == [400] * len(headers)


def test_a_body_over_the_limit_is_refused_unread(post):
    assert post(b"", changed={"Content-Length": str(26 * 1024 * 1024)}) == 413


def client_of(hub, folder, **variables):
    """Its database has no tables."""
    return create_app(load_settings(bot_environment(hub, folder, 1, variables))).test_client()


def test_githubs_own_example_of_a_signature_passes(hub, tmp_path):
    client = client_of(hub, tmp_path, GITHUB_WEBHOOK_SECRET="It's a Secret to Everybody")
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers = headers_for("", b"") | {"X-Hub-Signature-256": f"sha256={digest}"}
    # Past the signature, the greeting is still no event.
    assert client.post("/webhook", data=b"Hello, World!", headers=headers).status_code == 400
    assert client.post("/webhook", data=b"Hello, World?", headers=headers).status_code == 401


def test_an_event_that_cannot_be_stored_is_not_accepted(hub, tmp_path):
    about = {"installation": {"id": 1}, "repository": {"id": 2, "full_name": "a/b"}}
    body = json.dumps({"action": "opened", "pull_request": {"number": 1}, **about}).encode()
    client, headers = client_of(hub, tmp_path), headers_for(hub.webhook_secret, body)
    assert client.post("/webhook", data=body, headers=headers).status_code == 503
    assert client.get("/healthz").status_code == 503
