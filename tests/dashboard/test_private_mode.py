"""On an Enterprise Server, a public repository may be public only to those who can sign in."""

from handlers.app import create_app
from handlers.demo.standin.server import running
from handlers.server_settings import load_settings
from tests.scenarios.story import land
from tests.support.bots import in_process_bot, listening
from tests.support.faults import Wire
from tests.support.reports import junit


def test_strangers_see_only_what_the_server_shows_them(tmp_path):
    wire = Wire()

    def under_api_v3(app):
        def serve(environ, start_response):
            path = environ["PATH_INFO"].removeprefix("/api/v3")
            return wire.wrap(app)({**environ, "PATH_INFO": path}, start_response)

        return serve

    with running(under_api_v3) as hub, in_process_bot(hub, tmp_path) as bot, listening(hub, bot):
        repo = hub.create_repo("acme/shop")
        land(repo, {"junit": junit(pay="pass")})
        bot.settle()
        for to_strangers, page in [(200, 200), (401, 404), (302, 404), (502, 503)]:
            wire.faults.clear()
            wire.fail("GET /meta", to_strangers, times=100)
            settings = load_settings({**bot.environment, "GITHUB_API_URL": f"{hub.url}/api/v3"})
            client = create_app(settings).test_client()
            assert client.get("/api/v1/repos/acme/shop").status_code == page
            assert ("acme/shop" in client.get("/api/v1/repos").text) == (page == 200)
            member = {"Authorization": f"Bearer {hub.job_token(repo)}"}
            answer = client.get("/api/v1/repos/acme/shop", headers=member)
            assert answer.status_code == (503 if page == 503 else 200)
