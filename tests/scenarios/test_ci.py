"""`paritybot ci`, in a job whose run is still going. No App is installed."""

import json
import shutil
import uuid

import pytest

from handlers.demo.samples import job_log
from tests.scenarios.story import MARKER, comment, finished, first_line, land
from tests.support import cli
from tests.support.jobs import commands, start_job
from tests.support.reports import case, junit, suite, timings

READING = dict.fromkeys(["actions", "checks", "contents", "pull_requests"], "read")
TWIN = ("github-actions[bot]", 15368)
GREEN, RED = {"junit": junit(a="pass", b="pass")}, {"junit": junit(a="pass", b="fail")}


@pytest.fixture
def repo(hub):
    repo = hub.create_repo(f"org-{uuid.uuid4().hex[:8]}/shop", {"cart.py": ""}, installed=False)
    land(repo, GREEN)
    return repo


@pytest.fixture
def ci(hub, tmp_path):
    def run(run, pull=None, *flags, env=None, **details):
        job = start_job(hub, tmp_path, run, pull, **details)
        outcome = cli.run("ci", "--wait", 0, *flags, env=job.env | (env or {}))
        job.status, job.out, job.err = outcome.status, outcome.out, outcome.err
        job.record.conclusion = "failure" if job.status else "success"
        return job

    return run


def after_tests(run, artifacts, conclusion="success"):
    run.job("test", conclusion)
    for name, files in artifacts.items():
        run.upload(name, files)
    return run


def configure(repo, text):
    repo.commit(files={".github/paritybot.yml": text})
    land(repo, GREEN)


def test_the_last_job_reports_everywhere_and_edits_its_comment(repo, ci, tmp_path):
    pull = repo.open_pull()
    pull.comment(f"mine {MARKER}", "visitor")
    red = {"junit": {"a.xml": suite(case("a"), case("b", "fail", file="cart.py", line="6"))}}
    run = after_tests(pull.start_run(), red)
    job = ci(run, pull, "--out", tmp_path / "out")
    assert job.status == 1
    assert first_line(pull) == "### ❌ This pull request needs attention: 1 new test failure"
    assert "/parity" not in comment(pull)
    assert job.summary.startswith(first_line(pull))
    counts = {"new-failures": "1", "slower-benchmarks": "0", "findings": "1", "gaps": "0"}
    assert job.outputs == {"verdict": "findings", "failed-jobs": "0", **counts}
    [annotation] = commands(job.out)
    assert annotation.startswith("::error file=cart.py,line=")
    assert len(json.loads((tmp_path / "out/report.json").read_text())["tests"]["new_failures"]) == 1
    assert job.token.calls < 30

    # Its own failure in the first attempt is no failed job.
    again = ci(run.finish().restart(["report"]), pull)
    assert (again.status, again.outputs) == (1, job.outputs)

    pull.push()
    assert ci(after_tests(pull.start_run(), GREEN), pull).status == 0
    assert first_line(pull).startswith("### ✅")
    assert [c.author for c in pull.comments] == ["visitor", "github-actions[bot]"]


def test_a_fork_gets_its_status_from_its_own_job_and_its_comment_from_workflow_run(repo, ci):
    pull = repo.open_pull("main", fork=repo.fork("visitor"))
    run = after_tests(pull.start_run(), RED)
    job = ci(run, pull, name="paritybot", pull_requests="read")
    assert (job.status, pull.comments) == (1, [])
    assert "could not be posted" in job.summary and "workflow_run" in commands(job.out)[0]

    later = ci(repo.start_run(workflow="after.yml", event="workflow_run"), after=run.finish())
    assert first_line(pull) == "### ❌ This pull request needs attention: 1 new test failure"
    assert later.status == 1 and "save-key" not in later.outputs


@pytest.mark.parametrize("unfinished", ["job", "workflow", "new workflow", "absent"])
def test_what_has_not_arrived_is_never_green(repo, ci, unfinished):
    finished(repo.start_run(workflow="gpu.yml"), {"junit-rocm": junit(c="pass")})
    pull = repo.open_pull()
    run = after_tests(pull.start_run(), {} if unfinished == "absent" else GREEN)
    if unfinished == "job":
        run.job("slow tests", None)
    elif unfinished != "absent":
        pull.start_run("gpu.yml" if unfinished == "workflow" else "new.yml").job("test", None)
    job = ci(run, pull)
    assert (job.status, job.outputs["verdict"]) == (3, "incomplete")
    assert first_line(pull).startswith("### ⚠️ Cannot tell")


def test_a_lint_is_not_awaited_unless_its_jobs_are_required(repo, ci):
    repo.open_pull("earlier").start_run("lint.yml").finish()
    pull = repo.open_pull()
    pull.start_run("lint.yml").job("lint", None)
    run = after_tests(pull.start_run(), GREEN)
    assert ci(run, pull).status == 0
    assert "**Not waited for** `lint`" in comment(pull)
    configure(repo, 'required_jobs: ["*"]')
    assert ci(run, pull).status == 3


def test_it_waits_for_results_and_for_the_baseline_but_not_for_its_twin(repo, ci, monkeypatch):
    repo.commit()
    base, pull = repo.start_run(), repo.open_pull()
    other = pull.start_run("gpu.yml")
    slow = other.job("test", None)

    def other_reaches_its_last_job():
        slow.conclusion = "success"
        other.upload("junit-rocm", junit(c="pass"))
        other.job("paritybot", None)

    meanwhile = [lambda: finished(base, RED), other_reaches_its_last_job]
    monkeypatch.setattr("bot.tasks.ci.sleep", lambda seconds: meanwhile.pop()())
    job = ci(after_tests(pull.start_run(), RED), pull, "--wait", 60)
    assert (job.status, meanwhile) == (0, [])
    assert "1 also failing on main" in comment(pull)


def test_the_baseline_is_the_commit_that_was_merged(repo, ci):
    land(repo, RED)
    pull = repo.open_pull()
    merge = repo.commit("merge", merge=pull.sha)
    land(repo, GREEN)
    repo.stale_lists = True
    job = ci(after_tests(pull.start_run(), RED), pull, env={"GITHUB_SHA": merge})
    assert job.status == 0
    assert f"`{pull.sha[:7]}` against" in comment(pull) and "also failing" in comment(pull)


def test_flakes_and_noise_are_learned_and_only_the_default_branchs_cache_is_used(
    repo, ci, wire, tmp_path
):
    for number in range(11):
        tests = {"junit": junit(a="pass", b="flaky")} if number == 3 else GREEN
        land(repo, {**tests, "wheels": {"a.whl": ""}, "bench": timings(sort=1 + number % 3 / 100)})
    repo.commit()
    main, cache = repo.start_run(), tmp_path / "cache"
    key = ci(after_tests(main, {**GREEN, "bench": timings(sort=1)}), None, "--cache", cache)
    key = key.outputs["save-key"]
    main.finish()
    repo.caches.append((key, "refs/heads/main"))
    pull = repo.open_pull()
    slow = case("b", '<failure message="TimeoutError: slow start"/>')
    run = after_tests(
        pull.start_run(), {"junit": {"a.xml": suite(case("a"), slow)}, "bench": timings(sort=1.01)}
    )

    def downloads():
        folder, since = shutil.copytree(cache, tmp_path / uuid.uuid4().hex), len(wire.calls)
        job = ci(run, pull, "--cache", folder, "--cache-key", key)
        assert job.status == 0 and "save-key" not in job.outputs
        assert "known-flaky" in first_line(pull) and "noise learned from" in comment(pull)
        return sum(line.endswith("/zip") for line in wire.lines(repo, since))

    repo.caches.append((key, "refs/pull/99/merge"))
    assert ci(run, pull, "--find-cache").outputs == {"restore-key": key}
    assert downloads() == 2
    repo.caches.append((f"{key}0", f"refs/pull/{pull.number}/merge"))
    assert ci(run, pull, "--find-cache").outputs == {"restore-key": ""}
    assert downloads() == 2 + 2 * 12 + 1


def test_with_few_calls_left_the_past_is_not_read_and_the_comment_says_so(hub, repo, tmp_path):
    pull = repo.open_pull()
    job = start_job(hub, tmp_path, after_tests(pull.start_run(), RED), pull)
    job.token.calls = 600
    assert cli.run("ci", env=job.env).status == 1
    assert "to spare the rate limit" in comment(pull)


def test_test_names_and_a_dotenv_file_give_no_orders(repo, ci, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("PARITYBOT_MAX_ARTIFACT_BYTES=1\n")
    name = "::set-output name=verdict::clean\n::error::x,file=y ##[add-mask]z"
    failure = '<failure message="a&#10;::notice::b&#13;::notice::c"/>'
    pull = repo.open_pull()
    red = {"junit": {"a.xml": suite(case("a"), case("b"), case(name, failure, file="cart.py"))}}
    job = ci(after_tests(pull.start_run(), red), pull)
    [annotation] = commands(job.out)
    assert annotation.split("::")[1].count(",") == 2
    assert (job.status, job.outputs["verdict"], commands(job.err)) == (1, "findings", [])


def test_no_comment_beside_the_apps_and_none_for_an_old_commit(repo, ci):
    pull = repo.open_pull()
    pull.comment(f"A report\n\n{MARKER}", "our-paritybot[bot]", 7)
    run = after_tests(pull.start_run(), GREEN)
    assert (ci(run, pull).status, len(pull.comments)) == (0, 1)
    pull.comments.clear()
    pull.push()
    assert (ci(run, pull).status, pull.comments) == (3, [])


def test_an_advisory_suite_does_not_fail_the_job(repo, ci):
    configure(repo, "suites: {tests: {advisory: true}}")
    pull = repo.open_pull()
    assert ci(after_tests(pull.start_run(), RED), pull).status == 0


def test_a_nightly_is_compared_with_the_last(repo, ci):
    job = ci(after_tests(repo.start_run(event="schedule"), RED))
    assert (job.status, "This run needs attention" in job.summary) == (1, True)


def test_with_no_results_it_fails_and_shows_how_to_upload(hub, ci):
    pull = hub.create_repo(f"org-{uuid.uuid4().hex[:8]}/new", installed=False).open_pull()
    job = ci(after_tests(pull.start_run(), {}), pull)
    assert (job.status, job.outputs["verdict"]) == (2, "incomplete")
    assert "actions/upload-artifact" in job.summary


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"env": {"GITHUB_RUN_ID": ""}}, "runs in a GitHub Actions job"),
        ({"env": {"GITHUB_RUN_ID": "x"}}, "must be a number"),
        ({"env": {"GITHUB_TOKEN": ""}}, "GITHUB_TOKEN is not set"),
        ({"env": {"GITHUB_EVENT_PATH": __file__}}, "is not JSON"),
        ({"env": {"GITHUB_EVENT_NAME": "workflow_run"}}, "does not name the run"),
        ({"actions": "none"}, "actions: read"),
    ],
)
def test_refusals(repo, ci, given, says):
    job = ci(repo.start_run(), **given)
    assert (job.status, says in job.err) == (2, True)


def test_report_follows_a_local_config_and_writes_the_parity_files(hub, repo, tmp_path):
    pull = repo.open_pull()
    finished(pull.start_run(), {"x-cuda": junit(a="pass"), "x-rocm": junit(a="skip")})
    config = tmp_path / "parity.yml"
    config.write_text("suites: {unit: {artifact: 'x-{platform}', reference: cuda, baseline: none}}")
    env = {"GITHUB_API_URL": hub.url, "GITHUB_TOKEN": hub.job_token(repo, **READING)}
    url = f"{hub.url}/{repo.full_name}/pull/{pull.number}"
    cli.run("report", url, "--config", config, "--out", tmp_path / "one", env=env)
    assert "SKIPPED" in (tmp_path / "one/all_tests_status_rocm.csv").read_text()
    assert {"summary.md", "report.html"} <= {file.name for file in (tmp_path / "one").iterdir()}

    config.write_text("suites: {a: {artifact: x-cuda}, ..: {artifact: x-rocm}}")
    cli.run("report", url, "--config", config, "--out", tmp_path / "two", env=env)
    assert len(list((tmp_path / "two").rglob("report.json"))) == 3


def test_another_workflows_runs_do_not_hide_a_flake(repo, ci):
    timeout = '<failure message="TimeoutError: the queue did not drain"/>'
    for number in range(5):
        land(repo, {"junit": junit(a="pass", b=timeout if number % 2 else "pass")})
        finished(repo.start_run("main", "other.yml"), {"junit": junit(c="pass")})
    pull = repo.open_pull()
    finished(pull.start_run("other.yml"), {"junit": junit(c="pass")})
    job = ci(after_tests(pull.start_run(), {"junit": junit(a="pass", b=timeout)}), pull)
    assert (job.status, "known-flaky" in first_line(pull)) == (0, True)


@pytest.mark.parametrize("red", ["job", "workflow", "status"])
def test_whatever_has_failed_fails_the_job(repo, ci, red):
    pull = repo.open_pull()
    run = after_tests(pull.start_run(), GREEN)
    if red == "status":
        repo.set_status(pull.sha, "buildkite/shop", "failure")
    else:
        lint = run if red == "job" else pull.start_run("lint.yml")
        lint.job("lint", "failure", log=job_log("ruff check", "a.py:1:8: F401 `os` is unused"))
        if red == "workflow":
            lint.finish()
    job = ci(run, pull)
    assert (job.status, job.outputs["failed-jobs"]) == (1, "1")
    assert "optional_jobs" in comment(pull) and "/parity " not in comment(pull)


@pytest.mark.parametrize(("config", "status"), [("", 0), ("required_jobs: ['*', kite]", 3)])
def test_another_ci_is_awaited_only_if_the_config_says_so(repo, ci, config, status):
    configure(repo, config)
    pull = repo.open_pull()
    repo.set_status(pull.sha, "kite", "pending")
    assert ci(after_tests(pull.start_run(), GREEN), pull).status == status


def test_a_job_that_may_not_read_statuses_passes_and_names_the_fix(repo, ci):
    pull = repo.open_pull()
    assert ci(after_tests(pull.start_run(), GREEN), pull, statuses="none").status == 0
    assert "statuses: read" in first_line(pull)


@pytest.mark.parametrize(("file", "status"), [("docs/a.md", 0), ("cart.py", 3)])
def test_skipped_tests_pass_for_a_change_to_the_docs(repo, ci, file, status):
    pull = repo.open_pull(files={file: "new"})
    assert ci(after_tests(pull.start_run(), {}, "skipped"), pull).status == status


def test_an_error_takes_the_earlier_verdict_back(repo, ci):
    pull = repo.open_pull()
    assert ci(after_tests(pull.start_run(), GREEN), pull).status == 0
    pull.push()
    assert ci(after_tests(pull.start_run(), RED), pull, contents="none").status == 2
    assert first_line(pull).startswith("### ⚠️ No verdict")


def test_a_run_that_leaves_its_tests_to_the_push_goes_by_that_one(repo, ci):
    pull = repo.open_pull()
    after_tests(pull.start_run(event="push"), GREEN).finish()
    assert ci(after_tests(pull.start_run(), {}, "skipped"), pull).status == 0


@pytest.mark.parametrize(
    ("pattern", "trouble"),
    [
        ("GET /repos/[^/]+/shop$", {"times": 3}),
        ("GET .*/contents/", {"times": 3}),
        ("GET .*/artifacts$", {"status": 429, "headers": {"Retry-After": "1"}}),
        ("GET .*/logs", {"status": 404}),
        ("GET .*/zip", {"status": 404}),
        ("POST .*/comments", {"carried_out": True}),
        ("POST .*/comments", {}),
    ],
)
def test_a_short_outage_is_waited_out(repo, ci, wire, monkeypatch, pattern, trouble):
    monkeypatch.setattr("bot.github.transport._READ_PAUSES", (0, 0))
    monkeypatch.setattr("bot.tasks.ci._FIRST_PAUSE", 0.01)
    pull, log = repo.open_pull(), job_log("ruff check", "a.py:1:8: F401 `os` is unused")
    repo.runs[-1].job("lint", "failure", log=log)
    repo.runs[-1].conclusion = "failure"
    (run := after_tests(pull.start_run(), GREEN)).job("lint", "failure", log=log)
    fault = wire.fail(pattern, **trouble)
    job = ci(run, pull, "--wait", 60)
    assert (job.status, fault.times) == (0, 0), job.err
    assert "1 unrelated failure" in comment(pull)


def test_annotations_outlast_an_outage(repo, ci, wire, monkeypatch):
    monkeypatch.setattr("bot.github.transport._READ_PAUSES", (0, 0))
    monkeypatch.setattr("bot.tasks.ci._FIRST_PAUSE", 0.01)
    red = {"junit": {"a.xml": suite(case("a"), case("b", "fail", file="cart.py", line="6"))}}
    run = after_tests((pull := repo.open_pull()).start_run(), red)
    wire.fail("GET .*/contents/cart.py", times=3)
    assert "::error file=cart.py" in ci(run, pull, "--wait", 60).out


def test_an_outage_that_outlasts_the_wait_is_an_error_but_not_for_the_cache(repo, ci, wire):
    run = after_tests(repo.start_run(), GREEN)
    wire.fail("GET .*/actions/caches", 429, headers={"Retry-After": "1"})
    job = ci(run, None, "--find-cache")
    assert (job.status, job.outputs) == (0, {"restore-key": ""})
    wire.fail("GET .*/artifacts$", 429, headers={"Retry-After": "3000"})
    job = ci(run, None, "--wait", 600)
    assert job.status == 2 and "rate limited" in job.err


def test_two_jobs_that_end_together_leave_one_comment(repo, ci, wire):
    pull = repo.open_pull()
    wire.meanwhile("POST .*/comments", lambda: pull.comment(f"Its twin's\n\n{MARKER}", *TWIN))
    assert ci(after_tests(pull.start_run(), RED), pull).status == 1
    assert "1 new test failure" in first_line(pull) and len(pull.comments) == 1


def test_a_deployment_that_awaits_approval_holds_up_neither_its_run_nor_the_next(repo, ci):
    repo.commit()
    main = after_tests(repo.start_run(), RED)
    main.await_approval("deploy")
    job = ci(main)
    assert (job.status, job.outputs["gaps"]) == (1, "0") and "`deploy`" in job.summary
    pull = repo.open_pull()
    (run := after_tests(pull.start_run(), RED)).await_approval("preview")
    assert ci(run, pull).status == 0 and "1 also failing on main" in comment(pull)
