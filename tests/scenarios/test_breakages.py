"""What breaks on the base branch stays on show until it is mended, and its author is told."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest

from bot.model.tasks import SubjectKey, Task
from bot.store.repositories import Store
from bot.store.retention import Keep, expire
from handlers.settings import storage_urls
from tests.scenarios.story import (
    checks,
    comment,
    finished,
    land,
    nightly,
    propose,
    roll_up,
    run_checks,
    run_state,
    run_summary,
    states,
    store_of,
    summary,
    tracking_issues,
)
from tests.support.bots import listening
from tests.support.reports import junit, timings

NOTIFY = "notify: {culprit: true, webhook: oncall}\n"
NIGHTLY = "suites: {unit: {workflow: ci.yml, artifact: '*', tracking_issue: true, archive: true}}\n"
DISK_FULL = '<failure message="OSError: [Errno 28] No space left on device"/>'


def unit(pay="pass", **others):
    return {"junit": junit(pay=pay, **others, zip="pass")}


def merged(repo, author="author"):
    # Unannounced, which spares a report on each.
    with mock.patch.object(repo, "announce"):
        pull = repo.open_pull(f"change-{len(repo.issues)}", author=author)
    pull.merge()
    return pull


def blame(pull):
    return [c.body for c in pull.comments if "paritybot culprit" in c.body]


def breakages(bot, repo):
    bot.settle()
    return store_of(bot, repo).breakages.listed()


def title(repo, sha):
    return checks(repo, sha)["paritybot"].fields["output"]["title"]


@pytest.fixture(scope="module")
def chat_server():
    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.texts.append(body["text"])
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def chat(chat_server):
    chat_server.texts, chat_server.status = [], 200
    return chat_server


@pytest.fixture
def bot(shared_bot, runner, database, hub, chat):
    variables = {
        "PARITYBOT_NOTIFY_ONCALL": f"http://127.0.0.1:{chat.server_port}/s3cret",
        "PARITYBOT_ALLOWED_REPOS": "fork/watcher=upstream/watched",
    }
    with listening(hub, shared_bot(runner, database, **variables)) as bot:
        yield bot
        hub.delivering = True
        bot.settle()
        bot.reset()


@pytest.fixture
def push(bot):
    def push(repo, artifacts, commit=True):
        run = land(repo, artifacts) if commit else finished(repo.start_run(), artifacts)
        bot.settle()
        return run

    return push


@pytest.mark.postgresql
def test_a_break_on_push_stays_on_show_and_its_author_is_told_once(bot, new_repo, push, chat):
    repo = new_repo(NOTIFY)
    push(repo, unit())
    guilty = merged(repo, "ada")
    first = push(repo, unit("fail"), commit=False)
    assert (states(repo, first.sha)["paritybot"], blame(guilty), chat.texts) == ("failure", [], [])

    innocent = merged(repo)
    second = push(repo, unit("fail"), commit=False)
    assert states(repo, second.sha)["paritybot"] == "neutral"
    assert f"still broken since {first.sha[:7]}" in title(repo, second.sha)
    push(repo, unit("fail"))
    [told], [posted] = blame(guilty), chat.texts
    assert told.startswith("### ❌ This pull request broke `main`: 1 failing test")
    assert all(fact in told for fact in ("Cart::pay", "totals differ", f"/runs/{second.id}"))
    assert all(fact in posted for fact in (repo.full_name, "Cart::pay", first.sha[:7], "ada"))
    assert blame(innocent) == []

    bystander = propose(repo, unit("fail"))
    bot.settle()
    assert roll_up(bystander) == "success"
    assert f"since `{first.sha[:7]}`" in comment(bystander)

    mend = push(repo, unit())
    assert states(repo, mend.sha)["paritybot"] == "success"
    assert states(repo, second.sha)["paritybot"] == "neutral"
    push(repo, unit())
    [told], [_, closing] = blame(guilty), chat.texts
    assert f"mended by `{mend.sha[:7]}`" in told
    assert f"mended by `{mend.sha[:7]}`" in closing


def test_unless_it_is_asked_to_it_tells_nobody(bot, repo, push, chat):
    push(repo, unit())
    guilty = merged(repo)
    push(repo, unit("fail"), commit=False)
    push(repo, unit("fail"))
    assert breakages(bot, repo)[0].culprit.pull_request == guilty.number
    assert (blame(guilty), chat.texts, tracking_issues(repo)) == ([], [], [])


def test_nightlies_keep_a_breakage_open_and_name_no_culprit_from_a_range(bot, new_repo, chat):
    def night(pay, seconds, triton):
        files = {
            **unit(pay)["junit"],
            **timings(sort=seconds),
            "versions.txt": f"triton=={triton}\n",
        }
        run = nightly(repo, {"results": files})
        bot.settle()
        return run

    repo = new_repo(NOTIFY + NIGHTLY)
    night("pass", 1, "3.5")
    pulls = [merged(repo, "ada"), merged(repo, "bob")]
    first = night("fail", 2.5, "3.6")
    second = night("fail", 2.5, "3.6")
    assert (run_state(first), run_state(second)) == ("failure", "neutral")
    assert f"still broken since {first.sha[:7]}" in run_summary(second)
    [issue] = tracking_issues(repo)
    assert issue.body.startswith("### ❌ 2 breakages are open on `main`: 1 failing test, 1 slower")
    assert all(
        fact in issue.body
        for fact in (f"`#{pulls[0].number}` by `ada`", "`bob`", "triton 3.5 → 3.6", "150%")
    )
    assert [blame(pull) for pull in pulls] == [[], []]

    repo.commit()
    mend = night("pass", 1, "3.6")
    assert run_state(mend) == "success"
    assert issue.body.startswith("### ✅")
    assert f"mended by `{mend.sha[:7]}`" in issue.body
    assert len(chat.texts) == 2

    push = land(repo, unit())
    bot.settle()
    store = Store(*storage_urls(bot.environment))
    expire(store, Keep(timedelta(90), timedelta(30)), bot.clock.now() + timedelta(days=200))
    kept = store.of(repo.id).reports
    assert kept.find(SubjectKey("commit", push.sha)) is None
    assert kept.load(kept.find(SubjectKey("run", str(first.id)))).suites[0].findings


def test_a_watched_repository_is_only_reported_on(bot, hub, chat):
    config = NOTIFY + "suites: {up: {repo: upstream/watched, artifact: '*', tracking_issue: true}}"
    ours = hub.create_repo("fork/watcher", {".github/paritybot.yml": config})
    theirs = hub.create_repo("upstream/watched", installed=False)

    def poll():
        bot.queue.add([Task("poll", ours.installation_id, ours.id, ours.full_name)])
        bot.settle()
        return tracking_issues(ours)[0].body

    for old in ("pass", "fail", "fail"):
        land(theirs, unit(old=old))
    assert "1 breakage is open" in poll()
    assert chat.texts == []
    guilty = merged(theirs)
    finished(theirs.start_run(), unit("fail", old="fail"))
    land(theirs, unit("fail", old="fail"))
    assert f"traced to `{guilty.merged_as[:7]}`" in poll()
    land(theirs, unit(old="pass"))
    assert poll().startswith("### ✅")
    assert ["upstream/watched" in text for text in chat.texts] == [True, True]
    assert (guilty.comments, theirs.checks) == ([], [])


@pytest.mark.parametrize(
    "outcomes",
    [
        ["fail", "pass"],
        [DISK_FULL, DISK_FULL],
        ["fail", "pass", "fail", "pass", "fail", "fail"],
    ],
    ids=["lone", "host", "known flake"],
)
def test_chance_blames_nobody(bot, new_repo, push, chat, outcomes):
    repo, pulls = new_repo(NOTIFY), []
    push(repo, unit())
    for outcome in outcomes:
        pulls.append(merged(repo))
        finished(repo.start_run(), unit(outcome))
    assert (breakages(bot, repo), chat.texts) == ([], [])
    assert not any(map(blame, pulls))


@pytest.mark.parametrize("is_rerun", [False, True])
def test_another_error_confirms_nothing(bot, new_repo, push, chat, is_rerun):
    def answering(status):
        return unit(f'<failure message="assert {status} != 200"/>')

    repo = new_repo(NOTIFY)
    push(repo, unit())
    pull = merged(repo)
    first = push(repo, answering(404), commit=False)
    finished(first.restart(), answering(500)) if is_rerun else land(repo, answering(500))
    [broken] = breakages(bot, repo)
    assert (broken.confirmed, blame(pull), chat.texts) == (False, [], [])


def test_a_failing_rerun_confirms_and_a_webhook_that_is_down_holds_up_nothing(
    bot, new_repo, push, chat, caplog
):
    repo, name = new_repo(NOTIFY), "pay <!channel> @here `x`"
    push(repo, unit(**{name: "pass"}))
    guilty, chat.status = merged(repo), 503
    run = push(repo, unit(**{name: '<failure message="KeyError: 7"/>'}), commit=False)
    finished(run.restart(), unit(**{name: '<failure message="KeyError: 7"/>'}))
    bot.settle()
    assert (len(blame(guilty)), chat.texts) == (1, [])
    chat.status = 200
    bot.advance(minutes=30)
    [text] = chat.texts
    assert "&lt;!channel&gt;" in text
    assert "@here" not in text
    assert "503" in caplog.text
    assert "s3cret" not in caplog.text


def test_the_past_is_shown_and_tells_nobody(bot, hub, new_repo, push, chat):
    repo, hub.delivering = new_repo(NOTIFY), False
    land(repo, unit())
    guilty = merged(repo)
    finished(repo.start_run(), unit("fail"))
    land(repo, unit("fail"))
    hub.delivering = True
    latest = push(repo, unit("fail"))
    assert f"still broken since {guilty.merged_as[:7]}" in title(repo, latest.sha)
    push(repo, unit())
    assert (blame(guilty), chat.texts) == ([], [])


@pytest.mark.parametrize("clicked", ["first", "second"])
def test_a_job_that_breaks_is_a_breakage_until_it_is_accepted(bot, new_repo, push, clicked):
    def build(conclusion):
        repo.commit()
        run = repo.start_run()
        log = "src/cart.cpp:7:3: error: 'total' was not declared in this scope\nmake: *** Error 1"
        run.job("build", conclusion, log=log if conclusion == "failure" else "", step="Build")
        finished(run, unit())
        bot.settle()
        return run

    repo = new_repo()
    _, first, second = map(build, ("success", "failure", "failure"))
    [broken] = breakages(bot, repo)
    assert (broken.kind, broken.culprit.sha) == ("job", first.sha)
    assert "still broken since" in title(repo, second.sha)
    red = first if clicked == "first" else second
    repo.click(checks(repo, red.sha)["paritybot"], "accept", "maintainer")
    assert breakages(bot, repo)[0].ending.how == "accepted"
    assert "still broken" not in title(repo, second.sha)


def test_a_test_that_stops_agreeing_and_versions_by_platform(bot, new_repo, push):
    def both(pay, torch):
        return {
            "r-rocm": {**junit(pay=pay, zip="pass"), "versions.txt": f"torch=={torch}\n"},
            "r-xcuda": {**junit(pay="pass", zip="pass"), "versions.txt": "torch==2.9+cu\n"},
        }

    repo = new_repo("suites: {unit: {artifact: 'r-{platform}', reference: xcuda}}")
    push(repo, both("pass", "2.9+rocm"))
    first = push(repo, both("skip", "2.10+rocm"))
    assert "`torch` on `rocm`" in summary(repo, first.sha)
    second = push(repo, both("skip", "2.10+rocm"))
    assert f"since {first.sha[:7]}: 1 new disagreement" in title(repo, second.sha)
    [broken] = breakages(bot, repo)
    assert [(v.base, v.head) for v in broken.versions] == [("2.9+rocm", "2.10+rocm")]
    assert broken.culprit is None
    push(repo, both("pass", "2.10+rocm"))
    assert breakages(bot, repo)[0].ending.how == "mended"


def bisecting(more=", bisect: true"):
    suite = f"workflow: ci.yml, artifact: '*', dispatch: {{sha_input: commit}}{more}"
    return f"notify: {{culprit: true}}\nsuites: {{unit: {{{suite}}}}}"


def answer(bot, repo, artifacts_at):
    """Ends each run that the bot starts, and gives the commits that they were for."""
    tested = []
    bot.settle()
    while going := [run for run in repo.runs if run.inputs and run.status != "completed"]:
        [run] = going
        tested.append(run.inputs["commit"])
        artifacts = artifacts_at(tested[-1])
        finished(run, artifacts, None if artifacts else "failure")
        bot.settle()
    return tested


def broken_night(bot, repo, commits):
    good = nightly(repo, unit())
    bot.settle()
    pulls = [merged(repo) for _ in range(commits)]
    return good, pulls, nightly(repo, unit("fail"))


def test_a_test_is_bisected_across_a_restart_and_round_a_broken_build(hub, start_bot):
    repo = hub.create_repo("org/bisected", {".github/paritybot.yml": bisecting()})
    with start_bot() as bot:
        good, pulls, bad = broken_night(bot, repo, 8)
        bot.settle()
        assert f"bisecting: 0 runs done, now testing {bad.sha[:7]}" in run_summary(bad)
    shas = [good.sha, *(pull.merged_as for pull in pulls)]

    def at(sha):
        return {} if sha == shas[4] else unit("fail" if shas.index(sha) >= 6 else "pass")

    with start_bot() as bot:
        tested = answer(bot, repo, at)
        assert tested[:3] == [bad.sha, good.sha, shas[4]]
        assert len(tested) == len(set(tested)) <= 7
        assert [bool(blame(pull)) for pull in pulls] == [n == 5 for n in range(8)]
        assert f"traced to `{shas[6][:7]}`" in run_summary(bad)
        assert len(store_of(bot, repo).history.of("unit", "main").runs) == 2
        assert not any(run_checks(run) for run in repo.runs if run.inputs)


@pytest.mark.parametrize(
    ("outcome", "runs", "said"),
    [("fail", 2, "the environment changed"), ("pass", 1, "passed when it was run again")],
)
def test_the_button_bisects_and_both_ends_must_hold(bot, new_repo, outcome, runs, said):
    repo = new_repo(bisecting(""))
    _, pulls, bad = broken_night(bot, repo, 3)
    bot.settle()
    check = run_checks(bad)["paritybot"]
    assert "bisect" in [button["identifier"] for button in check.fields["actions"]]
    repo.click(check, "bisect", "visitor")
    assert answer(bot, repo, unit) == []
    repo.click(check, "bisect", "maintainer")
    assert len(answer(bot, repo, lambda _: unit(outcome))) == runs
    assert said in run_summary(bad)
    assert not any(map(blame, pulls))


def test_a_noisy_benchmark_is_measured_again_and_waits_for_the_budget(hub, start_bot):
    repo = hub.create_repo("org/measured", {".github/paritybot.yml": bisecting()})
    with start_bot({"PARITYBOT_RUNS_PER_DAY": "4"}) as bot:
        hub.delivering = False
        for night in range(12):
            good = nightly(repo, {"bench": timings(sort=1 + 0.015 * (night * 7 % 5 - 2))})
        hub.delivering = True
        pulls = [merged(repo) for _ in range(4)]
        bad = nightly(repo, {"bench": timings(sort=1.5)})
        _, second, third, _ = (pull.merged_as for pull in pulls)
        values = {bad.sha: [1.48], good.sha: [1.02], second: [1.22, 1.01], third: [1.53]}

        def at(sha):
            return {"bench": timings(sort=values[sha].pop(0))}

        assert answer(bot, repo, at) == [bad.sha, good.sha, second, second]
        assert "budget" in run_summary(bad)
        bot.clock.skipped += timedelta(hours=25)
        assert answer(bot, repo, at) == [third]
        assert [bool(blame(pull)) for pull in pulls] == [False, False, True, False]


def test_a_failed_job_that_is_copied_into_another_attempt_has_failed_once(bot, new_repo, chat):
    repo, log = new_repo(NOTIFY), "src/cart.cpp:7:3: error: 'total' was not declared in this scope"
    repo.start_run().job("build")
    finished(repo.runs[-1], unit())
    bot.settle()
    guilty, run = merged(repo), repo.start_run()
    run.job("build", "failure", log=log)
    finished(run, unit()).restart(["docs"]).job("docs")
    run.jobs[1].log = log
    run.finish()
    [broken] = breakages(bot, repo)
    assert (broken.confirmed, blame(guilty), chat.texts) == (False, [], [])
    run.restart(["build"]).job("build", "failure", log=log)
    run.finish()
    assert breakages(bot, repo)[0].confirmed


def test_a_bisection_displaces_no_run_and_repeats_its_own_that_was_displaced(bot, new_repo):
    repo = new_repo(bisecting())
    repo.exclusive_workflows.add("ci.yml")
    good, pulls, bad = broken_night(bot, repo, 2)
    culprit, going = pulls[0].merged_as, repo.start_run()
    bot.settle()
    assert going.conclusion is None and "waits for" in run_summary(bad)
    finished(going, unit("fail"))
    for outcome in ("fail", "pass"):
        bot.settle()
        finished(repo.runs[-1], unit(outcome))
    bot.settle()
    finished(repo.start_run(), unit("fail"))
    assert answer(bot, repo, lambda _: unit("fail")) == [culprit]
    tested = [run.inputs["commit"] for run in repo.runs if run.inputs]
    assert tested == [bad.sha, good.sha, culprit, culprit] and blame(pulls[0])
