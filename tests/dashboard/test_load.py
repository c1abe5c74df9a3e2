"""Many readers at once, against the real server."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from handlers.dashboard import limits
from handlers.dashboard.views import report as report_views
from tests.dashboard import busy as story

pytestmark = pytest.mark.xdist_group("dashboard")

READERS = 40


def test_readers_wait_their_turn_and_leave_threads_for_webhooks(
    hub, bot, wire, shown, visitor, monkeypatch
):
    path, release, stuck = shown(story.small_report()), threading.Event(), threading.Event()
    asking, before = f"GET /repos/{'/'.join(path.split('/')[1:3])}", len(wire.calls)
    # The ping must go to the server that shows the pages.
    monkeypatch.setattr(hub, "receiver", None)

    def visit(tail):
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"{bot.url}{path}{tail}")

    wire.meanwhile(f"{asking}$", lambda: stuck.set() or release.wait(20))
    with ThreadPoolExecutor(READERS) as pool:
        answers = pool.map(visit, ["", "/files/report.md"] * (READERS // 2))
        try:
            assert stuck.wait(20)
            hub.send("ping", {})
            signed_out = visitor.post(f"{bot.url}/auth/logout", allow_redirects=False)
        finally:
            release.set()
    assert (hub.attempts[-1].status, signed_out.status_code) == (200, 303)
    answers = list(answers)
    assert {answer.status_code for answer in answers} == {200}
    assert len({answer.text for answer in answers}) == 2
    assert [call.line for call in wire.calls[before:]].count(asking) == 1


@pytest.mark.parametrize("limit", [{"WAITING_DOWNLOADS": 1}, {"WAIT_SECONDS": 0.5}], ids=str)
def test_stuck_downloads_turn_away_only_downloads(shown, other_process, monkeypatch, limit):
    path, release, stuck = shown(story.small_report()), threading.Event(), threading.Event()
    for name, value in limit.items():
        monkeypatch.setattr(limits, name, value)
    monkeypatch.setattr(report_views, "markdown", lambda _: stuck.set() or str(release.wait(20)))
    get = other_process().get
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(get, f"{path}/files/report.md", buffered=True)
        try:
            assert stuck.wait(20)
            refused, page = get(f"{path}/files/report.json"), get(path)
        finally:
            release.set()
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
    assert (page.status_code, slow.result().status_code) == (200, 200)
    assert get(f"{path}/files/report.json", buffered=True).status_code == 200
