"""What a page has the worker read from GitHub: failed jobs, and the issues that skips name."""

import pytest

from bot.model.results import Results
from bot.model.tasks import Task
from handlers.demo.samples import job_log
from handlers.demo.standin.state import Issue
from handlers.queue import Queue
from tests.dashboard import busy as story

pytestmark = pytest.mark.xdist_group("dashboard")

DISK_FULL = job_log("make", "OSError: [Errno 28] No space left on device")


@pytest.fixture
def work(bot):
    """Does the task that a page has put in the server's queue."""

    def do(kind, repo):
        task = Task(kind, repo.installation_id, repo.id, repo.full_name)
        queued = Queue(bot.services.store.db).client.list_workflows(status=["ENQUEUED"])
        assert any(
            f'"{kind}"' in (a := job.input["args"][0]) and repo.full_name in a for job in queued
        )
        bot.queue.tasks.append(task)
        bot.settle()

    return do


def test_failures_that_no_report_read_are_listed(api, text, bot, new_repo, work, monkeypatch):
    monkeypatch.setattr("bot.gather.jobs._MOST_LOGS", 1)
    monkeypatch.setattr("bot.tasks.surveys._READS_PER_TASK", 2)
    repo = new_repo("{}")
    pull = repo.open_pull()
    replaced = pull.start_run()
    replaced.job("replaced", "failure", log=DISK_FULL)
    pull.push()
    replaced.finish()
    tolerant, many = pull.start_run("lint.yml"), pull.start_run()
    tolerant.job("tolerated", "failure", log=DISK_FULL)
    tolerant.finish("success")
    for number in range(4):
        many.job(f"shard {number}", "failure", log=DISK_FULL)
    many.finish()
    bot.settle()
    first = api(f"/{repo.full_name}/runners")
    assert (first["total"], first["unread_runs"]) == (1, 3)
    assert "yet to read 3 runs" in text(f"/{repo.full_name}")
    work("faults", repo)
    then = api(f"/{repo.full_name}/runners")
    assert (then["total"], then["unread_runs"]) == (6, 0)
    assert [r["sha"] for r in api(f"/{repo.full_name}/reports", pull_request=1)["rows"]] == [
        pull.sha
    ]
    assert api(f"/{repo.full_name}/reports", pull_request=2)["rows"] == []


def test_skips_whose_issue_has_closed_with_no_word_on_a_private_one(
    hub, bot, wire, new_repo, other_process, sign_in, work
):
    ours, public, secret = new_repo(private=True), new_repo(), new_repo(private=True)
    secret.installation_id = ours.installation_id
    for repo in (ours, public, secret):
        repo.issues |= {1: Issue(repo, 1, "ada", state="closed"), 2: Issue(repo, 2, "ada")}
    links = {
        "ours": f"{hub.url}/{ours.full_name}/issues/1",
        "public": f"{hub.url}/{public.full_name}/issues/1",
        "open": f"{hub.url}/{public.full_name}/issues/2",
        "gone": f"{hub.url}/{public.full_name}/issues/3",
        "secret": f"{hub.url}/{secret.full_name}/issues/1",
        "elsewhere": f"https://github.example/{public.full_name}/issues/1",
    }
    skips = [{"name": name, "status": "skipped", "message": url} for name, url in links.items()]
    tests = story.table("rocm", skips).vstack(story.table("cuda", [{"name": n} for n in links]))
    bot.settle()
    story.record(
        story.install(bot.services.store, ours), ours, 0, story.report_of(tests=Results(tests))
    )
    person, script = other_process(), other_process()
    person.set_cookie("paritybot_session", sign_in("maintainer"))
    script.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {hub.job_token(ours, actions='read')}"

    def known(client, query=""):
        rows = client.get(f"/api/v1/repos/{ours.full_name}/backlog{query}").json["rows"]
        return {r["name"]: r["issue_closed"] for r in rows if r["issue_closed"] is not None}

    before = len(wire.calls)
    assert known(person) == {}
    assert not any("/issues" in call.line for call in wire.calls[before:])
    closed = f"/{ours.full_name}/backlog?issue=closed"
    assert "yet to read 6 linked issues" in person.get(closed).text
    assert person.get(closed.replace("?", ".csv?")).status_code == 503
    work("links", ours)
    page = person.get(closed).text
    assert "yet to read" not in page and "leaves out 3 tests" in page
    assert known(person) == {"ours": True, "public": True, "open": False}
    assert known(script) == {"public": True, "open": False}
    assert known(person, "?issue=closed") == {"ours": True, "public": True}
    assert "has closed for" in person.get(f"/{ours.full_name}/backlog").text
