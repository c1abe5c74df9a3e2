"""Who sees what."""

import base64
import threading
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from bot.model.tasks import Task
from bot.store.repositories import Store
from bot.tasks.perform import perform
from handlers.app import create_services
from handlers.dashboard import access, limits
from handlers.dashboard.sessions import SESSION
from handlers.demo.samples import job_log
from handlers.server_settings import load_settings
from tests.scenarios.story import finished, land
from tests.support.reports import junit, timings

pytestmark = pytest.mark.xdist_group("dashboard")

RESULTS = {
    "results-cuda": junit(add="pass", classified="flaky"),
    "results-rocm": {**junit(add="skip", classified="pass"), **timings(classified=1)},
}


@pytest.fixture
def no_memory(monkeypatch):
    """As if each request came after the last answer of GitHub's had expired."""
    monkeypatch.setattr(access, "CONFIRMED_SECONDS", 0)


@pytest.fixture(scope="module")
def private(bot, new_repo):
    repo = new_repo(private=True)
    land(repo, RESULTS)
    bot.settle()
    return repo


@pytest.fixture(scope="module")
def public(bot, new_repo):
    repo = new_repo()
    land(repo, RESULTS)
    bot.settle()
    return repo


def as_user(client, cookie):
    client.set_cookie(SESSION, cookie)
    return client


def every_address(client, full_name, sha):
    """From the app's own routes, so that a new page cannot escape these tests."""
    owner, name = full_name.split("/")
    parts = {"owner": owner, "name": name, "subject": f"commit:{sha}", "file": "report.json"}
    rules = [r for r in client.application.url_map.iter_rules() if "owner" in r.arguments]
    assert len(rules) > 20
    return [rule.build({key: parts[key] for key in rule.arguments})[1] for rule in rules]


@pytest.mark.parametrize("login", [None, "stranger"])
def test_a_private_repository_looks_like_an_unknown_one(private, other_process, sign_in, login):
    client, sha = other_process(), private.branches["main"]
    if login:
        as_user(client, sign_in(login))
    unknown = every_address(client, f"{private.owner}/none", sha)
    for hidden, absent in zip(every_address(client, private.full_name, sha), unknown, strict=True):
        one, other = client.get(hidden), client.get(absent)
        assert (one.status_code, other.status_code) == (404, 404)
        assert one.text.replace("shop", "none") == other.text
        assert one.headers == other.headers
    for listing in ("/", "/api/v1/repos", "/metrics", "/healthz"):
        assert private.owner not in client.get(listing).text


def test_a_session_works_in_another_process_until_access_ends(
    private, hub, other_process, sign_in, no_memory
):
    private.roles["leaver"] = "read"
    cookie = sign_in("leaver")
    assert b"ghu_" not in cookie.encode() + base64.urlsafe_b64decode(cookie)
    client = as_user(other_process(), cookie)
    assert client.get(f"/{private.full_name}").status_code == 200
    assert private.full_name in client.get("/api/v1/repos").text
    del private.roles["leaver"]
    assert client.get(f"/{private.full_name}").status_code == 404


def test_one_persons_access_is_not_remembered_for_another(private, other_process, sign_in):
    client, path = other_process(), f"/{private.full_name}"
    assert as_user(client, sign_in("maintainer")).get(path).status_code == 200
    assert as_user(client, sign_in("stranger")).get(path).status_code == 404
    assert as_user(client, "not a session é").get(path).status_code == 404


@pytest.mark.parametrize("revocation_fails", [False, True])
def test_signing_out_ends_copies_of_the_cookie_too(
    private, wire, other_process, sign_in, revocation_fails
):
    cookie = sign_in("maintainer")
    wire.fail("DELETE /applications", times=revocation_fails)
    assert as_user(other_process(), cookie).post("/auth/logout").status_code == 303
    assert as_user(other_process(), cookie).get(f"/{private.full_name}").status_code == 404


def test_without_sign_in_a_private_repository_has_no_pages(private, other_process, sign_in):
    client = as_user(other_process(GITHUB_CLIENT_SECRET=""), sign_in("maintainer"))
    assert client.get(f"/{private.full_name}").status_code == 404
    assert client.get("/auth/login").status_code == 404
    assert "Sign-in is not set up" in client.get("/").text


def test_a_repository_that_turns_private_unannounced_is_hidden(
    public, other_process, no_memory, monkeypatch
):
    client = other_process()
    assert client.get(f"/{public.full_name}").status_code == 200
    monkeypatch.setattr(public, "private", True)
    addresses = every_address(client, public.full_name, public.branches["main"])
    assert {client.get(address).status_code for address in addresses} == {404}
    assert public.full_name not in client.get("/").text


def test_nothing_is_shown_while_github_cannot_confirm(public, wire, other_process):
    wire.fail(f"GET /repos/{public.full_name}$", 429)
    client = other_process()
    assert client.get(f"/{public.full_name}").status_code == 503
    home = client.get("/")
    assert (home.status_code, client.get("/api/v1/repos").status_code) == (503, 503)
    assert public.full_name not in home.text and "Install the App" not in home.text


def test_a_failure_of_github_is_no_refusal_tells_no_names_and_is_not_kept(
    private, wire, other_process, sign_in
):
    client = as_user(other_process(), sign_in("maintainer"))
    wire.fail(f"GET /repos/{private.owner}/", 429, times=2)
    known, unknown = (client.get(f"/{private.owner}/{name}") for name in ("shop", "none"))
    assert (known.status_code, unknown.status_code) == (503, 503)
    assert known.text.replace("shop", "none") == unknown.text
    assert client.get(f"/{private.full_name}").status_code == 200


def test_a_page_does_not_wait_for_a_silent_github(public, wire, other_process, monkeypatch):
    monkeypatch.setattr(limits, "TIMEOUT_SECONDS", 0.1)
    release = threading.Event()
    wire.meanwhile(f"GET /repos/{public.full_name}$", lambda: release.wait(20))
    assert other_process().get(f"/{public.full_name}").status_code == 503
    release.set()


def test_a_revoked_token_leads_to_sign_in_and_back(private, hub, other_process, sign_in):
    client = as_user(other_process(), sign_in("maintainer"))
    hub.tokens.popitem()
    answer = client.get(f"/{private.full_name}/reports")
    assert urlsplit(answer.location).path == "/auth/login"
    assert parse_qs(urlsplit(answer.location).query)["next"] == [f"/{private.full_name}/reports"]
    assert client.get_cookie(SESSION) is None


def test_an_interrupted_sign_in_keeps_the_link(other_process):
    at_github = other_process().get("/auth/login", query_string={"next": "/a/b?page=2"}).location
    state = parse_qs(urlsplit(at_github).query)["state"]
    answer = other_process().get("/auth/callback", query_string={"state": state})
    assert answer.status_code == 400
    assert 'href="/auth/login?next=%2Fa%2Fb%3Fpage%3D2">Sign in again' in answer.text


def test_a_sign_in_from_another_name_of_the_server_ends_signed_in(bot, visitor, private):
    page = f"/{private.full_name}/reports"
    other_name = bot.url.replace("127.0.0.1", "localhost")
    answer = visitor.get(f"{other_name}/auth/login", params={"next": page})
    assert (answer.status_code, answer.url) == (200, bot.url + page)


def test_an_empty_home_page_leads_to_signing_in_and_to_installing(hub, other_process, monkeypatch):
    monkeypatch.setattr(Store, "installed", lambda self: [])
    client = other_process()
    page = client.get("/").text
    assert "Sign in to see your repositories" in page and "upload-artifact" not in page
    assert 'href="/-/install"' in page
    assert client.get("/-/install").location == f"{hub.url}/apps/paritybot/installations/new"


def test_the_api_takes_a_github_token_even_without_sign_in(private, hub, other_process, sign_in):
    def token_of(login):
        sign_in(login)
        return list(hub.tokens)[-1]

    def status(token, root="/api/v1/repos"):
        headers = {"Authorization": f"Bearer {token}"}
        return client.get(f"{root}/{private.full_name}", headers=headers).status_code

    client, member = other_process(GITHUB_CLIENT_SECRET=""), token_of("maintainer")
    assert [*map(status, (member, token_of("stranger"), "made-up", "é"))] == [200, 404, 401, 401]
    assert status(member, root="") == 404


def test_a_token_must_be_able_to_read_a_private_repositorys_runs(
    private, public, hub, wire, other_process
):
    def get(path, token):
        return client.get(path, headers={"Authorization": f"Bearer {token}"})

    client, root = other_process(), "/api/v1/repos"
    weak, enough = hub.job_token(private, contents="read"), hub.job_token(private, actions="read")
    wire.fail(f"GET /repos/{private.full_name}/actions/runs", 429)
    assert get(f"{root}/{private.full_name}", enough).status_code == 503
    assert get(f"{root}/{private.full_name}", enough).status_code == 200
    assert private.full_name in get(root, enough).text

    addresses = every_address(client, private.full_name, private.branches["main"])
    answers = [get(address, weak) for address in addresses if address.startswith(root)]
    assert {answer.status_code for answer in answers} == {403}
    assert "Actions: read" in answers[0].json["error"]
    listed = get(root, weak).text
    assert public.full_name in listed and private.full_name not in listed
    assert get(f"{root}/{public.full_name}", hub.job_token(public)).status_code == 200


def test_a_recreated_repository_has_its_own_pages(hub, bot, new_repo, other_process):
    old = new_repo()
    land(old, RESULTS)
    bot.settle()
    del hub.repos[old.id]
    run = land(hub.create_repo(old.full_name), RESULTS)
    bot.settle()
    listed = other_process().get(f"/api/v1/repos/{old.full_name}/reports").json["rows"]
    assert [report["sha"] for report in listed] == [run.sha]


def test_githubs_answer_is_used_for_a_while(public, wire, other_process):
    client, before = other_process(), len(wire.calls)
    for _ in range(3):
        assert client.get(f"/{public.full_name}/reports").status_code == 200
    assert wire.lines(public, before) == [f"GET /repos/{public.full_name}"]


def test_a_callback_counts_only_in_the_browser_that_began_it(other_process, visitor):
    def callback(client, back):
        at_github = client.get("/auth/login", query_string={"next": back}).location
        return (
            "/auth/callback?"
            + urlsplit(visitor.get(at_github, allow_redirects=False).headers["Location"]).query
        )

    mine, theirs = other_process(), other_process()
    own, foreign = callback(mine, "//127.0.0.1:1/"), callback(theirs, "/")
    assert mine.get(foreign).status_code == 400
    # Their code with my state: only PKCE tells it from mine.
    code, state = parse_qs(urlsplit(foreign).query)["code"], parse_qs(urlsplit(own).query)["state"]
    mixed = mine.get("/auth/callback", query_string={"code": code, "state": state})
    assert mixed.status_code == 400
    assert mine.get_cookie(SESSION) is None
    assert mine.get(own).location == "/"
    assert mine.get_cookie(SESSION).http_only


def test_behind_https_and_a_path(public, other_process):
    client = other_process(PARITYBOT_PUBLIC_URL="https://127.0.0.1/ci")
    assert f'href="/ci/{public.full_name}/reports"' in client.get(f"/{public.full_name}").text
    start = client.get("/auth/login")
    assert "Secure" in start.headers["Set-Cookie"]
    callback = parse_qs(urlsplit(start.location).query)["redirect_uri"]
    assert callback == ["https://127.0.0.1/ci/auth/callback"]


def test_a_watched_repositorys_data_follows_its_own_visibility(
    hub, bot, new_repo, other_process, sign_in, no_memory
):
    theirs = new_repo(name="upstream")
    ours = new_repo(f"suites: {{up: {{repo: {theirs.full_name}, reference: cuda}}}}")
    run, log = theirs.start_run(), job_log("make", "OSError: [Errno 28] No space left on device")
    run.job("build", "failure", log=log, runner="classified-runner")
    finished(run, RESULTS)
    bot.settle()
    allowed = {"PARITYBOT_ALLOWED_REPOS": f"{ours.full_name}={theirs.full_name}"}
    services = create_services(load_settings({**bot.environment, **allowed}))
    task = Task("foreign", ours.installation_id, ours.id, ours.full_name, f"up:{run.sha}")
    perform(services, task, datetime.now(UTC))

    home, report = f"/{ours.full_name}", f"/{ours.full_name}/reports/foreign/up/{run.sha}"
    lists = ["/", home, f"{home}/reports", f"{home}/benchmarks", f"{home}/backlog"]
    lists.append(f"{home}/test?suite=up&class=Cart&name=add")

    def shown(client):
        texts = [client.get(f"/api/v1/repos{path}").text for path in lists]
        telling = [run.sha in text or "classified" in text for text in texts]
        pages = [client.get(report + tail) for tail in ("", "/parity", "/files/report.md")]
        return [*telling, "classified-runner" in texts[1], *(p.status_code == 200 for p in pages)]

    client = other_process()
    assert all(shown(client))
    theirs.private = True
    assert not any(shown(client))
    assert client.get(home).status_code == 200
    name, theirs.full_name = theirs.full_name, f"{theirs.owner}/renamed"
    hub.create_repo(name)
    assert not any(shown(client))
    for permissions, is_shown in [({}, False), ({"actions": "read"}, True)]:
        headers = {"Authorization": f"Bearer {hub.job_token(theirs, **permissions)}"}
        assert (
            run.sha in client.get(f"/api/v1/repos{home}/reports", headers=headers).text
        ) is is_shown
    assert all(shown(as_user(client, sign_in("maintainer"))))


@pytest.mark.parametrize("is_private", [False, True])
def test_earlier_links_outlive_a_rename_under_the_same_rules(
    bot, hub, new_repo, other_process, sign_in, is_private
):
    repo = new_repo(private=is_private)
    # The stand-in makes a SHA from the name and the count of commits.
    repo.commit()
    sha, first = land(repo, RESULTS).sha, repo.full_name
    for name, action in ((f"{repo.owner}/store", "renamed"), (f"{repo.owner}-2/x", "transferred")):
        bot.settle()
        repo.former_names.append(repo.full_name)
        repo.full_name = name
        repo.announce("repository", action, repo, {})
    bot.settle()

    def statuses(login, *paths):
        client = as_user(other_process(), sign_in(login))
        return {client.get(path).status_code for path in paths}

    links = [f"/{name}/reports/commit/{sha}" for name in repo.former_names]
    links += [f"/api/v1/repos{links[0]}", f"{links[0]}/files/report.json", f"/{first}/benchmarks"]
    assert statuses("maintainer", *links) == {200}
    assert statuses("stranger", *links) == {404 if is_private else 200}

    land(successor := hub.create_repo(first), RESULTS)
    bot.settle()
    assert statuses("maintainer", links[0]) == {200}
    assert statuses("stranger", links[0]) == {404 if is_private else 200}
    shown = other_process().get(f"/api/v1/repos/{first}").text
    assert successor.branches["main"] in shown and repo.full_name not in shown
