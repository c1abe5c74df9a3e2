"""One web server with the demo's history, one stand-in and one Chromium serve all these tests."""

import uuid
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import requests
from jinja2 import FileSystemBytecodeCache

from bot.model.tasks import SubjectKey
from handlers.app import create_app
from handlers.dashboard.sessions import SESSION
from handlers.demo import story
from handlers.demo.bot_process import running_bot
from handlers.demo.standin.signin_routes import LOGIN_COOKIE
from handlers.server_settings import load_settings
from tests.dashboard import busy as busy_repository
from tests.dashboard.browser import CHROMIUM, chromium
from tests.support import cli
from tests.support.bots import InProcessBot
from tests.support.contract import keeps_the_contract  # noqa: F401
from tests.support.faults import Wire
from tests.support.nearby import running_nearby


@pytest.fixture(scope="package")
def wire():
    return Wire()


@pytest.fixture(scope="package")
def hub(wire):
    with running_nearby(wire.wrap) as hub:
        yield hub


@pytest.fixture(scope="package")
def bot(hub, tmp_path_factory):
    """The server only shows pages. The tasks are done in this process, on the same data."""
    with running_bot(hub, tmp_path_factory.mktemp("bot"), worker=False) as server:
        bot = InProcessBot(server.environment)
        hub.receiver = bot.receive
        yield bot
        bot.close()


@pytest.fixture(scope="package")
def demo_output(hub, bot):
    """What `paritybot demo` prints, when it runs on our stand-in and our bot."""
    ends_at_once = SimpleNamespace(wait=lambda: None)
    server = SimpleNamespace(
        url=bot.url, environment=bot.environment, settle=bot.settle, process=ends_at_once
    )
    with (
        patch("handlers.demo.standin.server.running", return_value=nullcontext(hub)),
        patch("handlers.demo.bot_process.running_bot", return_value=nullcontext(server)),
        patch("signal.signal"),
    ):
        done = cli.run("demo")
    assert done.status == 0, done.err
    return done.out


@pytest.fixture(scope="package")
def demo(hub, demo_output):
    """The demo's first pull request."""
    [repo] = [repo for repo in hub.repos.values() if repo.full_name == story.REPO]
    return repo.issues[2]


@pytest.fixture(scope="package")
def new_repo(hub, bot):
    def create(config="suites: {tests: {reference: cuda}}", name="shop", **options):
        files = {".github/paritybot.yml": config}
        return hub.create_repo(f"org-{uuid.uuid4().hex[:8]}/{name}", files, **options)

    return create


@pytest.fixture
def visitor():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture
def api(bot, visitor):
    def get(path, **query):
        answer = visitor.get(f"{bot.url}/api/v1/repos{path}", params=query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    return get


@pytest.fixture
def sign_in(hub, bot):
    def cookie_of(login):
        with requests.Session() as session:
            session.trust_env = False
            session.cookies.set(LOGIN_COOKIE, login)
            session.get(f"{bot.url}/auth/login").raise_for_status()
            return session.cookies[SESSION]

    return cookie_of


@pytest.fixture
def shown(bot, new_repo):
    """Stores a report, and gives its path."""
    repo = new_repo()
    store = busy_repository.install(bot.services.store, repo)

    def show(report, superseded=False):
        busy_repository.record(store, repo, 0, report)
        if superseded:
            store.reports.mark(
                SubjectKey("commit", busy_repository.sha(0)),
                "superseded",
                "A newer push replaced this commit",
            )
        return f"/{repo.full_name}/reports/commit/{busy_repository.sha(0)}"

    return show


@pytest.fixture
def text(bot, visitor):
    def get(path):
        answer = visitor.get(f"{bot.url}{path}")
        assert answer.ok, answer.text
        return answer.text

    return get


@pytest.fixture(scope="package")
def compiled_templates(tmp_path_factory):
    return FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))


@pytest.fixture
def other_process(bot, wire, compiled_templates):
    """Another web process on the same data, which has confirmed nothing with GitHub yet."""

    def start(**changes):
        env = {name: value for name, value in {**bot.environment, **changes}.items() if value}
        app = create_app(load_settings(env))
        app.jinja_env.bytecode_cache = compiled_templates
        return app.test_client()

    yield start
    wire.faults.clear()


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, which other tests must not meet."""
    if CHROMIUM is None:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser, bot):
    """One serves all tests, since opening it takes as long as most of them."""
    with browser.new_context(base_url=bot.url, has_touch=True) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda m: "Security Policy" in m.text and problems.append(m.text))
        yield page, problems


@pytest.fixture
def page(tab):
    """A test fails if a script does, or if a page breaks the content security policy."""
    page, problems = tab
    problems.clear()
    page.context.clear_cookies()
    page.unroute_all()
    page.set_viewport_size({"width": 1280, "height": 720})
    yield page
    assert problems == []


@pytest.fixture(scope="package")
def busy(hub, bot):
    """Its path."""
    repo = hub.create_repo("busy/shop", busy_repository.FILES)
    busy_repository.build(bot.services.store, repo)
    return f"/{repo.full_name}"
