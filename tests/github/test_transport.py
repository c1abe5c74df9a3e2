"""Paging, ETags, pacing and hosts."""

import pytest
from cachetools import TTLCache

from bot.github import limits
from bot.github.actions import Actions
from bot.github.app import GitHubApp
from bot.github.errors import RateLimitedError
from bot.github.limits import Pace
from bot.github.repository import RepoApi
from bot.model.ci import Check
from handlers.demo.standin.server import running
from handlers.server_settings import load_settings
from handlers.settings import api_url
from tests.support.faults import Wire


@pytest.fixture(scope="module")
def wire():
    return Wire()


@pytest.fixture(scope="module")
def hub(wire):
    with running(wire.wrap) as hub:
        yield hub


@pytest.fixture
def repo(hub):
    return hub.create_repo(f"org-{len(hub.repos)}/shop")


def client(hub, repo, *pace):
    app = GitHubApp(str(hub.app_id), hub.environment()["GITHUB_PRIVATE_KEY"], hub.url, *pace)
    return RepoApi(app.installation(repo.installation_id), repo.full_name)


@pytest.mark.parametrize("heaviest", [50, 30, 12, 10])
def test_a_list_that_turns_heavy_half_way_loses_and_repeats_nothing(hub, repo, heaviest):
    run = repo.start_run()
    ids = [run.job(str(number)).id for number in range(130)]
    path = f"/repos/{repo.full_name}/actions/runs/{run.id}/jobs"
    listed = client(hub, repo).api.pages(path, "jobs")
    first = next(listed)
    repo.heaviest_page = heaviest
    assert [job["id"] for job in (first, *listed)] == ids


def test_a_heavy_list_is_not_asked_for_whole_again(hub, wire, repo):
    repo.heaviest_page, run, actions = 30, repo.start_run(), client(hub, repo).actions
    actions.jobs(run.id)
    seen = len(wire.calls)
    actions.jobs(run.id)
    assert [call.response.status_code for call in wire.calls[seen:]] == [304]


def test_a_list_that_is_read_often_grows_back_after_one_failure(hub, wire, repo):
    run, github, clock = repo.start_run(), client(hub, repo), [0]
    github.api._page_sizes = TTLCache(1, 3600, lambda: clock[0])
    wire.fail(f"runs/{run.id}/jobs")
    sizes = []
    for clock[0] in (0, 2000, 4000):
        github.actions.jobs(run.id)
        sizes.append(wire.calls[-1].request.args["per_page"])
    assert sizes == ["50", "50", "100"]


def test_a_quiet_repository_takes_a_thousandth_of_the_cache(hub, repo, monkeypatch):
    monkeypatch.setattr(limits, "_BYTES", limits._BYTES // 1000)
    for _ in range(300):
        repo.commit()
        repo.start_run()
    actions = Actions(client(hub, repo).api, f"/repos/{repo.full_name}")
    first, installation = list(actions.runs()), hub.installations[repo.installation_id]
    calls = installation.calls
    assert (list(actions.runs()), installation.calls) == (first, calls)


def test_creations_are_paced_by_the_hour():
    pace = Pace(2, 3)
    for second in (0, 1, 100):
        pace.take(second)
    with pytest.raises(RateLimitedError) as limit:
        pace.take(200)
    assert limit.value.seconds == 3400
    pace.take(3600)


def test_the_pace_stops_us_before_github_does(hub, wire, repo):
    hub.installations[repo.installation_id].creations_per_hour = 3
    checks, seen = client(hub, repo, 70, 3).checks, len(wire.calls)
    with pytest.raises(RateLimitedError):
        for _ in range(4):
            checks.create(repo.branches["main"], Check("a", "success", "a", "a"))
    assert [call.response.status_code for call in wire.calls[seen:]] == [201] * 3


@pytest.mark.parametrize(
    ("server", "api", "pace"),
    [
        ("https://github.com", "https://api.github.com", (70, 450)),
        ("https://acme.ghe.com/", "https://api.acme.ghe.com", (70, 450)),
        ("https://git.example.org", "https://git.example.org/api/v3", (0, 0)),
    ],
)
def test_each_kind_of_host_has_its_api_and_its_pace(hub, server, api, pace):
    env = hub.environment() | {"GITHUB_SERVER_URL": server}
    del env["GITHUB_API_URL"]
    settings = load_settings(env)
    assert (api_url(env), (settings.creations_per_minute, settings.creations_per_hour)) == (
        api,
        pace,
    )
