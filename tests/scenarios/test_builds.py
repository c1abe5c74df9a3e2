"""Builds of other CIs, whose jobs run `paritybot send`."""

import subprocess
import threading
from dataclasses import dataclass, field
from datetime import timedelta
from io import BytesIO

import pytest
from werkzeug.serving import make_server

from bot.model.tasks import SubjectKey, Task
from bot.store import repositories
from bot.store.retention import GRACE, Keep, expire
from bot.store.tables import builds, pull_flakes, tokens, uploads
from bot.tasks.perform import before_retry
from handlers.app import create_app
from handlers.server_settings import load_settings
from tests.scenarios.story import (
    comment,
    finished,
    first_line,
    propose,
    roll_up,
    say,
    store_of,
    summary,
)
from tests.support import cli
from tests.support.bots import in_process_bot
from tests.support.reports import junit, write

PASSING, FAILING = junit(add="pass", pay="pass"), junit(add="pass", pay="fail")
STATUS = "buildkite/gpu"
PYTEST_LOG = """\x1b_bk;t=1\x07--- :python: Test
\x1b_bk;t=2\x07tests/test_cart.py::test_add PASSED [ 50%]
\x1b_bk;t=3\x07tests/test_cart.py::test_pay {} [100%]
\x1b_bk;t=4\x07========== {} in 0.12s ==========
"""


@pytest.fixture
def runner():
    return in_process_bot


@dataclass
class Pipeline:
    """A Buildkite pipeline with both kinds of token."""

    bot: object
    repo: object
    folder: object
    url: str
    secrets: dict = field(default_factory=dict)

    def token(self, *arguments):
        return cli.run("token", *arguments, env=self.bot.environment)

    def secret(self, baselines):
        if baselines not in self.secrets:
            made = self.token("create", "--repo", self.repo.full_name, *["--baselines"] * baselines)
            self.secrets[baselines] = made.out.strip()
        return self.secrets[baselines]

    def send(self, pull, files, *arguments, build=1, log=None, status=0, **variables):
        """Sends from a pull request's job, or without one from a job on main."""
        folder = self.folder / str(len(list(self.folder.iterdir())))
        folder.mkdir()
        paths = [] if files is None else [write(folder / "out", files)]
        logs = ["--log", write(folder, {"job.log": log}) / "job.log"] if log else []
        env = {
            "PARITYBOT_SERVER": self.url,
            "PARITYBOT_TOKEN": self.secret(pull is None),
            "NO_PROXY": "127.0.0.1",
            "BUILDKITE": "true",
            "BUILDKITE_REPO": f"git@github.com:{self.repo.full_name}.git",
            "BUILDKITE_COMMIT": pull.sha if pull else self.repo.branches["main"],
            "BUILDKITE_BRANCH": pull.branch if pull else "main",
            "BUILDKITE_PULL_REQUEST": str(pull.number) if pull else "false",
            "BUILDKITE_PIPELINE_SLUG": "gpu",
            "BUILDKITE_BUILD_NUMBER": str(build),
            "BUILDKITE_BUILD_URL": f"https://ci.example/gpu/builds/{build}",
            **variables,
        }
        outcome = cli.run("send", *paths, *logs, "--retry-for", 0, *arguments, env=env)
        assert outcome.status == status, outcome.err
        self.bot.settle()
        return outcome

    def land(self, files, *arguments, **details):
        self.repo.commit()
        number = len(self.repo.commits)
        self.send(None, files, "--last", *arguments, build=number, **details)

    def post(self, secret, **fields):
        headers = {"Authorization": f"Bearer {secret}"}
        return self.bot.web.test_client().post("/upload", data=fields, headers=headers)


@pytest.fixture
def pipeline_for(bot, tmp_path):
    server = make_server("127.0.0.1", 0, bot.web, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    (tmp_path / "jobs").mkdir()
    yield lambda repo: Pipeline(bot, repo, tmp_path / "jobs", f"http://127.0.0.1:{server.port}")
    server.shutdown()


@pytest.fixture
def ci(pipeline_for, repo):
    return pipeline_for(repo)


def shard(number):
    return {"BUILDKITE_PARALLEL_JOB": str(number), "BUILDKITE_PARALLEL_JOB_COUNT": "2"}


def test_a_build_is_a_baseline_and_is_compared_with_a_platform_of_actions(
    bot, new_repo, pipeline_for
):
    repo = new_repo("suites: {tests: {reference: cuda}}")
    ci, cuda = pipeline_for(repo), {"junit-cuda": junit(add="pass", pay="pass", old="pass")}
    repo.commit()
    finished(repo.start_run(), cuda)
    ci.send(None, junit(add="pass", pay="pass", old="fail"), "--name", "junit-rocm", "--last")
    pull = propose(repo, cuda, fork=repo.fork("visitor"))
    files = junit(add="skip", pay="fail", old="fail")
    ci.send(pull, files, "--name", "junit-rocm", "--failed", "--last", build=2)
    assert roll_up(pull) == "failure"
    assert "1 new test failure, 1 new disagreement" in first_line(pull)
    assert "job" not in first_line(pull)
    reply = say(bot, pull, "/parity rerun")
    assert "cannot re-run" in reply and "https://ci.example/gpu/builds/2" in reply


def test_history_and_breakages_reach_the_dashboard(bot, repo, ci):
    for files in (PASSING, FAILING, FAILING):
        ci.land(files)
    client = create_app(load_settings(bot.environment)).test_client()
    api = f"/api/v1/repos/{repo.full_name}"
    assert client.get(f"{api}/breakages").text.count("ci.example/gpu/builds/") >= 2
    assert client.get(f"{api}/test?class=Cart&name=pay").text.count("ci.example/gpu/builds/") >= 3


def test_a_scheduled_build_is_reported_by_itself_and_archived(bot, new_repo, pipeline_for):
    repo = new_repo("suites: {tests: {archive: true}}")
    ci = pipeline_for(repo)
    ci.land(PASSING)
    sha, pushed = repo.branches["main"], store_of(bot, repo).builds.listed()
    ci.send(None, FAILING, build=90, BUILDKITE_SOURCE="schedule")
    [night] = [each for each in store_of(bot, repo).builds.listed() if each not in pushed]
    store, key = store_of(bot, repo), SubjectKey("run", str(night.id))
    assert store.reports.find(key).state == "in_progress"
    repo.set_status(sha, STATUS, "failure", url="https://ci.example/gpu/builds/90")
    bot.settle()
    assert "1 new test failure" in store.reports.find(key).headline
    assert list(store.raw_files.of_run(night.id)) == ["results"]


@pytest.mark.parametrize("ending", ["--last", "its status", "the deadline"])
def test_a_build_is_unfinished_until_it_ends_and_then_lacks_its_shard(bot, repo, ci, ending):
    pull = repo.open_pull()
    repo.set_status(pull.sha, STATUS, "success", "an earlier build's")
    ci.send(pull, PASSING, "--name", "junit-rocm", **shard(0))
    repo.set_status(pull.sha, f"{STATUS}/one-job", "success")
    bot.advance(hours=5)
    assert roll_up(pull) == "in_progress"
    if ending == "--last":
        ci.send(pull, None, "--last")
    elif ending == "its status":
        repo.set_status(pull.sha, STATUS, "success", url="https://ci.example/gpu/builds/1")
    bot.advance(hours=1.5 * (ending == "the deadline"))
    assert roll_up(pull) == "action_required"
    assert "shard 2 of 2 is missing" in comment(pull)


def test_no_files_is_a_gap_until_the_job_is_retried(bot, repo, ci):
    ci.land(PASSING, "--name", "rocm")
    empty, retried, nothing = repo.open_pull("a"), repo.open_pull("b"), repo.open_pull("c")
    assert "no files found" in ci.send(empty, {}, "--name", "rocm", "--last").err
    ci.send(retried, {}, "--name", "rocm", "--failed")
    ci.send(retried, PASSING, "--name", "rocm", "--last")
    ci.send(nothing, None, "--last")
    assert "found no files" in comment(empty)
    states = [roll_up(pull) for pull in (empty, retried, nothing)]
    assert states == ["action_required", "success", "action_required"]


@pytest.mark.parametrize(("name", "is_a_gap"), [("rocm", True), ("rocm-logs", False)])
def test_files_that_hold_no_results_are_a_gap(repo, ci, name, is_a_gap):
    pull = propose(repo, {"junit-cuda": PASSING})
    ci.send(pull, {"notes.txt": "pytest did not start"}, "--name", name, "--last")
    assert ("holds results" in summary(repo, pull.sha)) == is_a_gap
    assert (roll_up(pull) == "action_required") == is_a_gap


def test_send_tells_of_slips_that_could_lose_results(repo, ci, monkeypatch):
    pull = repo.open_pull()
    assert "no files found at absent.xml" in ci.send(pull, FAILING, "absent.xml").err
    assert "--name" not in ci.send(pull, FAILING).err
    assert "its own --name" in ci.send(pull, PASSING).err
    monkeypatch.chdir(ci.folder)
    assert "--sha" in ci.send(pull, PASSING, status=2, BUILDKITE_COMMIT="HEAD").err


def test_a_usual_pipeline_is_awaited_until_its_token_is_revoked(bot, repo, ci):
    ci.send(repo.open_pull(), PASSING, "--name", "junit-rocm", "--last")
    pull = propose(repo, {"junit-cuda": PASSING})
    bot.settle()
    assert (roll_up(pull), "gpu" in first_line(pull)) == ("in_progress", True)
    bot.advance(hours=6, minutes=1)
    assert roll_up(pull) == "action_required"
    assert "1 pipeline has sent no results" in first_line(pull)
    ci.token("revoke", ci.secret(False))
    say(bot, pull, "/parity")
    assert roll_up(pull) in ("success", "neutral")


@pytest.mark.postgresql
def test_an_ended_build_takes_a_repeat_and_no_change(bot, repo, ci):
    ci.land(PASSING)
    pull = repo.open_pull()
    for _ in range(2):
        ci.send(pull, FAILING, "--last")
    assert "has ended" in ci.send(pull, PASSING, status=2).err
    ci.send(pull, PASSING, "--name", "more", status=2)
    assert roll_up(pull) == "failure"
    assert len(bot.services.store.db.find(uploads, repo_id=repo.id)) == 2


@pytest.mark.parametrize(
    ("later", "cleared_by"), [({"build": 2}, "status"), ({"BUILDKITE_RETRY_COUNT": "1"}, "command")]
)
def test_a_later_upload_clears_a_failure_only_with_a_witness(bot, repo, ci, later, cleared_by):
    ci.land(PASSING)
    pull = repo.open_pull(fork=repo.fork("visitor"))
    repo.set_status(pull.sha, STATUS, "success", "from before the failure")
    ci.send(pull, FAILING, "--last")
    repo.set_status(pull.sha, "lint", "success")
    assert "earlier build" in ci.send(pull, PASSING, "--last", "--status", "lint", **later).err
    assert "takes write access" in say(bot, pull, "/parity", pull.author)
    assert roll_up(pull) == "failure"
    assert "do not count yet" in comment(pull)
    if cleared_by == "status":
        repo.set_status(pull.sha, STATUS, "success")
        bot.settle()
    else:
        say(bot, pull, "/parity")
    assert roll_up(pull) in ("success", "neutral")
    assert "do not count yet" not in comment(pull)
    assert not bot.services.store.db.find(pull_flakes, repo_id=repo.id)


@pytest.mark.parametrize(("name", "ending"), [("rocm", "success"), ("rocm-attempt-2", "failure")])
def test_a_build_with_a_replaced_shard_waits_for_its_own_status(bot, repo, ci, name, ending):
    ci.land(PASSING, "--name", "rocm")
    pull = repo.open_pull()
    repo.set_status(pull.sha, STATUS, "pending")
    ci.send(pull, FAILING, "--name", "rocm", "--failed")
    ci.send(pull, PASSING, "--name", name, "--last")
    assert roll_up(pull) == "in_progress"
    repo.set_status(pull.sha, STATUS, ending)
    bot.settle()
    assert (roll_up(pull) in ("success", "neutral")) == (ending == "success")
    assert roll_up(pull) != "in_progress"


def test_a_red_status_is_blamed_only_if_its_build_sent_no_failure(bot, repo, ci):
    ci.land(FAILING)
    old, new, silent = (repo.open_pull(branch) for branch in "abc")
    for pull, files in {old: FAILING, new: junit(add="fail", pay="fail"), silent: PASSING}.items():
        ci.send(pull, files)
        repo.set_status(pull.sha, STATUS, "failure")
    bot.settle()
    assert [roll_up(pull) for pull in (old, new, silent)] == ["action_required", *["failure"] * 2]
    assert "1 red status may have other causes" in first_line(old)
    assert "needs attention: 1 new test failure" in first_line(new)


def test_a_later_build_needs_no_witness_to_bring_a_failure(repo, ci):
    ci.land(PASSING)
    pull = repo.open_pull()
    ci.send(pull, PASSING, "--last")
    ci.send(pull, FAILING, "--last", build=2)
    assert roll_up(pull) == "failure"


@pytest.mark.parametrize("new", [{"pipeline": "gpu", "build": 2}, {"pipeline": "cpu", "build": 1}])
def test_green_goes_though_the_look_at_a_new_build_fails(bot, repo, ci, new):
    ci.land(PASSING)
    ci.send(pull := repo.open_pull(), PASSING, "--last")
    look = Task("commit", repo.installation_id, repo.id, repo.full_name, pull.sha)
    before_retry(bot.services, look, bot.clock.now())
    assert roll_up(pull) == "success"
    ci.post(ci.secret(False), sha=pull.sha, pull_request=pull.number, failed="true", **new)
    before_retry(bot.services, look, bot.clock.now())
    assert roll_up(pull) == "in_progress"


def test_a_token_is_hashed_and_reaches_only_what_it_is_for(bot, repo, new_repo, ci):
    pull, other, narrow = repo.open_pull(), new_repo(), ci.secret(False)
    bot.settle()

    def refusal(pull, *arguments, **variables):
        return ci.send(pull, PASSING, "--last", *arguments, status=2, **variables).err

    assert "--baselines" in refusal(None, PARITYBOT_TOKEN=narrow)
    assert "not have commit" in refusal(None, "--sha", pull.sha)
    assert "not a head" in refusal(pull, "--sha", repo.branches["main"])
    assert "no pull request 99" in refusal(pull, "--pull-request", 99)
    assert f"not for {other.full_name}" in refusal(pull, "--repo", other.full_name)
    assert "workflow's file" in refusal(pull, "--pipeline", "ci.yml")
    db = bot.services.store.db
    assert not db.find(builds, repo_id=repo.id)

    ci.send(pull, PASSING, "--last")
    assert store_of(bot, repo).history.suites() == []
    listed = ci.token("list", "--repo", repo.full_name).out
    assert [line.split()[2] for line in listed.splitlines()] == ["pull", "baselines"]
    assert narrow[12:] not in f"{listed} {db.find(tokens)}"
    assert ci.token("revoke", listed.split()[0]).status == 0
    assert "revoked" in refusal(pull)
    assert ci.token("revoke", listed.split()[0]).status == 2


@pytest.mark.settings(PARITYBOT_MAX_UPLOADS_PER_MINUTE="6", PARITYBOT_MAX_ARTIFACT_BYTES="2000")
def test_bad_and_excess_uploads_are_refused(bot, repo, ci):
    pull = repo.open_pull()
    bot.settle()
    # To the start of a minute, so that all of these fall in one.
    bot.advance(seconds=60 - bot.clock.now().timestamp() % 60)
    build = {"pipeline": "gpu", "build": "1", "sha": pull.sha, "pull_request": pull.number}

    def post(data=b"<testsuite/>", secret=None, **fields):
        form = build | {"results": (BytesIO(data), "junit.xml")} | fields
        answer = ci.post(secret or ci.secret(False), **form)
        return answer.status_code, answer.json.get("error", "")

    assert post(secret="pbt_wrong")[0] == 401
    assert post(sha="HEAD") == (400, "sha must be a commit's full SHA")
    assert post(url="javascript:alert(1)")[0] == post(colour="red")[0] == 400
    assert "cut off or damaged" in post(b"PK\x03\x04 and no more")[1]
    assert post(bytes(3000))[0] == 413
    assert [post()[0], post()[0], post(secret=ci.secret(True))[0]] == [200, 429, 200]
    bot.advance(minutes=1)
    assert post()[0] == 200


def test_a_log_gives_tests_where_there_is_no_report_and_explains_a_failed_job(repo, ci):
    ci.land(None, "--name", "rocm", log=PYTEST_LOG.format("PASSED", "2 passed"))
    pull = repo.open_pull()
    red = PYTEST_LOG.format("FAILED", "1 failed, 1 passed")
    ci.send(pull, {}, "--name", "rocm", "--failed", log=red)
    broken = "--- :hammer: Compile\na.cc:1:2: error: expected ';'\n"
    broken += "🚨 Error: The command exited with status 1\n"
    ci.send(pull, None, "--name", "compile", "--failed", "--last", log=broken)
    assert "1 new test failure, 1 failed job" in first_line(pull)
    assert "found no files" not in comment(pull)
    assert "error: expected ';'" in summary(repo, pull.sha)


def test_a_merge_that_only_jenkins_has_seen_counts_for_the_head(bot, repo, ci, monkeypatch):
    ci.land(PASSING, "--pipeline", "shop")
    pull = repo.open_pull()
    ci.land(FAILING, "--pipeline", "shop")
    merged_base = repo.branches["main"]
    first_head = pull.sha
    bot.settle()
    pull.push()
    bot.settle()
    jenkins = {
        "BUILDKITE": None,
        "JENKINS_URL": "https://ci.example/",
        "JOB_NAME": f"shop/PR-{pull.number}",
        "BRANCH_NAME": f"PR-{pull.number}",
        "CHANGE_ID": str(pull.number),
        "BUILD_NUMBER": "1",
    }
    monkeypatch.chdir(ci.folder)
    subprocess.run(["git", "init", "-q"], check=True)
    # With two heads and no checkout, nothing tells which was merged.
    assert "--sha" in ci.send(pull, FAILING, status=2, GIT_COMMIT="a" * 40, **jenkins).err

    def merge(head):
        who = "Jenkins <ci@example.org> 0 +0000"
        tree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
        text = f"tree {tree}\nparent {head}\nparent {merged_base}\n"
        text += f"author {who}\ncommitter {who}\n\nMerge\n"
        store = ["git", "hash-object", "-t", "commit", "-w", "--stdin"]
        sha = subprocess.run(store, input=text, text=True, capture_output=True).stdout.strip()
        (ci.folder / ".git" / "HEAD").write_text(sha)
        return sha

    late = ci.send(pull, PASSING, "--last", GIT_COMMIT=merge(first_head), **jenkins)
    assert first_head[:7] in late.out
    ci.send(pull, FAILING, GIT_COMMIT=merge(pull.sha), **jenkins)
    assert roll_up(pull) == "in_progress"
    repo.other_check(pull.sha, "Jenkins", "success", {})
    bot.settle()
    assert roll_up(pull) in ("success", "neutral")
    assert f"at `{merged_base[:7]}`" in comment(pull)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_retention_and_a_purge_take_what_was_sent(start_bot, hub, database):
    with start_bot() as bot:
        repo, store = hub.create_repo(f"kept-{database}/shop"), bot.services.store
        ci, pull = Pipeline(bot, repo, None, ""), repo.open_pull()
        for place in ({"branch": "main"}, {"pull_request": pull.number, "sha": pull.sha}):
            results = BytesIO(PASSING["junit.xml"].encode()), "junit.xml"
            fields = {"pipeline": "gpu", "build": "1", "sha": repo.branches["main"]} | place
            assert ci.post(ci.secret(True), results=results, last="true", **fields).json["ended"]
        bot.settle()

        def after(days):
            for pause in (timedelta(0), GRACE):
                keep = Keep(timedelta(days=90), timedelta(days=30))
                expire(store, keep, bot.clock.now() + timedelta(days) + pause)
            files = [folder for folder in store.blobs.folders(repo.id) if "/uploads/" in folder]
            return len(files), *(len(store.db.find(t)) for t in (uploads, builds, tokens))

        # The build on main stays for as long as it is the branch's history.
        assert [after(1), after(31), after(91)] == [(2, 2, 2, 1), (0, 2, 2, 1), (0, 1, 1, 1)]
        store.remove(bot.clock.now(), bot.clock.now(), repo_id=repo.id)
        assert ci.post(ci.secret(True), last="true", **fields).status_code == 403
        repositories.purge(store, repositories.removed(store)[0], bot.clock.now())
        assert after(0) == (0, 0, 0, 0)
