"""A red job: its cause, and whose it is."""

import pytest

from handlers.demo.samples import job_log
from tests.scenarios.story import comment, finished, first_line, land, roll_up, states
from tests.support.reports import junit

pytestmark = pytest.mark.baselines_only

TOKEN = "ghp_" + "aB3dE6" * 6
COMPILE = job_log(
    "make", f"fetching with {TOKEN}", "src/cart.cc:12:5: error: 'totl' was not declared"
)
DISK = job_log("pip install .", "OSError: [Errno 28] No space left on device")
BARE = job_log("./check.sh")


def run_with(run, artifacts=None, **logs):
    for name, log in logs.items():
        run.job(name, "failure" if log else "success", log=log or "all is well\n", step="Build")
    return finished(run, artifacts)


def pull_with(repo, artifacts=None, **logs):
    pull = repo.open_pull(f"change-{len(repo.issues)}")
    run_with(pull.start_run(), artifacts, **logs)
    return pull


def test_the_cause_is_shown_and_jobs_with_one_cause_share_it(bot, repo):
    land(repo, {"junit": junit(a="pass")})
    pull = pull_with(repo, {"junit": junit(a="pass")}, linux=COMPILE, macos=COMPILE, docs=DISK)
    bot.settle()
    assert states(repo, pull.sha) == {"paritybot": "failure", "paritybot / tests": "success"}
    assert first_line(pull).endswith("2 failed jobs, 1 job failed on a fault of the infrastructure")
    assert comment(pull).count("'totl' was not declared") == 1
    assert "No space left" in comment(pull)
    assert TOKEN not in comment(pull)


def test_only_a_specific_error_on_the_base_is_an_excuse(bot, repo):
    run_with(repo.start_run(), build=COMPILE, check=BARE)
    standing, bare = pull_with(repo, build=COMPILE), pull_with(repo, check=BARE)
    different = pull_with(repo, build=COMPILE.replace("totl", "prise"))
    bot.settle()
    assert "1 job failed for unrelated reasons" in first_line(standing)
    assert "Also failing on the base branch" in comment(standing)
    advice = "fix the error shown."
    assert (advice in comment(standing).lower(), advice in comment(different).lower()) == (
        False,
        True,
    )
    assert (roll_up(bare), roll_up(different)) == ("action_required", "failure")


def test_a_job_that_comes_and_goes_on_the_base_is_flaky(bot, repo):
    race = job_log("make test", "FAILED test_sync.py::test_drain - TimeoutError: 0.02 not drained")
    pulls = []
    for logs in ((None, race, None), (race, None)):
        for log in logs:
            repo.commit()
            run_with(repo.start_run(), check=log)
        bot.settle()
        pulls.append(pull_with(repo, check=race))
        bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["failure", "action_required"]
    assert first_line(pulls[1]).endswith("1 flaky job failed")
    gross = pull_with(repo, check=race.replace("0.02 not", "900.5 not"))
    bot.settle()
    assert roll_up(gross) == "failure"


@pytest.mark.postgresql
def test_a_lost_runner_is_known_by_its_annotation(bot, repo):
    pull = repo.open_pull()
    run = pull.start_run()
    run.job(
        "gpu", "failure", annotations=["The self-hosted runner lost communication with the server."]
    )
    run.finish()
    bot.settle()
    assert first_line(pull).endswith("1 job failed on a fault of the infrastructure")


def test_a_standing_test_failure_explains_its_own_job_and_no_other(bot, repo):
    red = {"junit": junit(a="fail")}
    log = job_log("pytest", "FAILED test_cart.py::a - AssertionError: totals differ in a")
    land(repo, red)
    alone, beside = pull_with(repo, red, test=log), pull_with(repo, red, test=log, lint=COMPILE)
    bot.settle()
    assert (roll_up(alone), roll_up(beside)) == ("success", "failure")
    assert first_line(beside).endswith("1 failed job")


def test_another_apps_check_is_read_from_its_own_output(bot, wire, repo):
    summary = (
        "### `Prepare / Fetch sources / Check out`\nError in `checkout` step.\n"
        "```\nError cloning remote repo 'origin'\n```\n<details><summary>Build log</summary>\n\n"
        "```\nstderr: error: cannot run ssh: No such file or directory\n"
        "fatal: unable to fork\n```\n</details>"
    )
    pull = repo.open_pull(fork=repo.fork("visitor"))
    repo.other_check(
        pull.sha, "Jenkins", "failure", {"title": "Prepare: error", "summary": summary}
    )
    bot.settle()
    assert roll_up(pull) == "action_required"
    assert all(
        part in comment(pull) for part in ("cannot run ssh", "Fetch sources", "Infrastructure")
    )


def test_a_crash_that_wrote_no_xml_is_blamed_on_its_test_unless_the_base_has_it(bot, repo):
    crash = job_log(
        ".ci/test.sh",
        "Running test_nn 1/1 ... [2026-01-05 10:00:00.000000]",
        "test_nn.py::Cart::b Fatal Python error: Segmentation fault",
        "FAILED CONSISTENTLY: test/test_nn.py::Cart::b",
        "test_nn 1/1 failed!",
    )

    def shard(run, log):
        job = run.job("rocm / test (default, 1, 1, gpu)", "failure" if log else "success", log=log)
        report = junit(a="pass") if log else junit(a="pass", b="pass")
        files = {"test/test-reports/python-pytest/test_nn/a.xml": report["junit.xml"]}
        finished(run, {f"test-reports-test-default-1-1-gpu_{job.id}.zip": files})

    pulls = []
    for on_base in ("", crash):
        repo.commit()
        shard(repo.start_run(), on_base)
        pulls.append(repo.open_pull(f"change-{len(pulls)}"))
        shard(pulls[-1].start_run(), crash)
    bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["failure", "success"]
    assert "`test_nn` `Cart::b`" in comment(pulls[0])
    assert "SEGFAULT" in comment(pulls[0])


def test_an_old_failure_does_not_cover_for_a_job_that_broke_down(bot, repo):
    old = "FAILED test_cart.py::old_one - AssertionError: totals differ in old_one"
    land(repo, {"junit": junit(b="pass", old_one="fail")})
    short = {"junit": junit(old_one="fail")}
    crashed = pull_with(
        repo, short, test=job_log("pytest", old, "Segmentation fault (core dumped)")
    )
    disk = pull_with(repo, {"junit": junit(old_one="pass")}, test=DISK)
    removed = pull_with(repo, short, test=job_log("pytest", old))
    new = job_log("pytest", "FAILED test_pay.py::refund - KeyError: 'amount'")
    silent = pull_with(
        repo, {"junit": junit(old_one="fail", b="pass")}, test=job_log("pytest", old), more=new
    )
    bot.settle()
    assert [roll_up(pull) for pull in (crashed, disk, removed, silent)] == [
        "failure",
        "action_required",
        "success",
        "failure",
    ]
    assert "KeyError" in comment(silent)


def test_a_script_that_says_as_little_as_on_the_base_is_explained_by_its_tests(bot, repo):
    red, quiet = {"junit": junit(a="fail")}, job_log("./ci/all.sh", "done, with problems")
    for run in (repo.start_run(), (pull := repo.open_pull()).start_run()):
        run.job("everything", "failure", log=quiet, step="Run ./ci/all.sh")
        finished(run, red)
    bot.settle()
    assert roll_up(pull) == "success"


def test_an_error_that_has_grown_grossly_is_not_the_bases(bot, repo):
    def off_by(size, step):
        return job_log("./check.sh", f"AssertionError: max abs diff {size} (case {step}/90)")

    run_with(repo.start_run(), check=off_by(0.0001, 7))
    alike, gross = (pull_with(repo, check=off_by(size, 8)) for size in (0.0003, 9000.5))
    bot.settle()
    assert first_line(alike).endswith("1 job failed for unrelated reasons")
    assert (roll_up(alike), roll_up(gross)) == ("neutral", "failure")
