"""The roll-up as a repository's only required check."""

import pytest

from handlers.demo.samples import job_log
from tests.scenarios.story import (
    comment,
    finished,
    first_line,
    land,
    propose,
    roll_up,
    say,
    states,
    summary,
)
from tests.support.reports import case, junit, suite, timings

pytestmark = pytest.mark.baselines_only

GREEN = {"junit": junit(add="pass", pay="pass")}
RED = {"junit": junit(add="pass", pay="fail")}
REQUIRED = "required_jobs: ['*']"
COMPILE = job_log("make", "src/cart.cc:12:5: error: 'totl' was not declared")
DISK = job_log("pip install .", "OSError: [Errno 28] No space left on device")
FAILED_TEST = job_log("pytest", "FAILED cart.py::pay - AssertionError: totals differ in pay")
CANCELLED = job_log("make", "The operation was canceled.")
OUT_OF_TIME = ["The job has exceeded the maximum execution time of 6h0m0s"]


def files_of(**tests):
    cases = (
        case(f"test_{number}", classname=f"tests.test_{file}")
        for file, count in tests.items()
        for number in range(count)
    )
    return {"junit": {"junit.xml": suite(*cases)}}


def with_jobs(repo, artifacts, *jobs, workflow="ci.yml"):
    pull = repo.open_pull(f"change-{len(repo.issues)}")
    run = pull.start_run(workflow)
    for name, conclusion, details in jobs:
        run.job(name, conclusion, **details)
    finished(run, artifacts, "failure")
    return pull


def queue(repo, pull, artifacts, behind=None):
    branch = f"gh-readonly-queue/main/pr-{pull.number}-{repo.branches['main']}"
    repo.branches[branch] = behind.sha if behind else repo.branches["main"]
    repo.commit(branch, merge=pull.branch)
    return finished(repo.start_run(branch, event="merge_group"), artifacts)


def state_of(run):
    return states(run.repo, run.sha)["paritybot"]


def state_of_settled(bot, run):
    bot.settle()
    return state_of(run)


@pytest.mark.baselines_only(False)
def test_tests_may_go_with_their_own_file(bot, repo):
    land(repo, files_of(scan=20, sort=20))
    deleted = propose(repo, files_of(scan=20), files={"tests/test_sort.py": ""})
    lost = propose(repo, files_of(scan=20), files={"tests/test_scan.py": "", "src/sort.py": ""})
    bot.settle()
    assert (roll_up(deleted), roll_up(lost)) == ("success", "action_required")
    assert "20 removed" in comment(deleted)
    repo.commit("main", {"tests/test_sort.py": ""})
    assert state_of_settled(bot, finished(repo.start_run(), files_of(scan=20))) == "success"


@pytest.mark.parametrize(
    ("config", "state"),
    [(None, "action_required"), ("suites: {tests: {max_lost: 100%}}", "success")],
)
def test_a_small_file_that_stops_running_is_in_the_first_line(bot, new_repo, config, state):
    repo = new_repo(config)
    land(repo, files_of(scan=60, sort=2))
    pull = propose(repo, files_of(scan=60), files={"src/sort.py": ""})
    bot.settle()
    assert roll_up(pull) == state
    assert ("1 untouched test file no longer runs" in first_line(pull)) == (not config)


def test_enabling_a_test_is_blamed_only_on_a_change_to_its_file(bot, repo):
    def run(outcome):
        return {"junit": {"a.xml": suite(case("add"), case("pay", outcome, file="tests/cart.py"))}}

    land(repo, run("skip"))
    pulls = [propose(repo, run("fail"), files={name: ""}) for name in ("tests/cart.py", "README")]
    bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["failure", "action_required"]


@pytest.mark.postgresql
def test_flakes_are_learned_from_two_of_our_own_pull_requests(bot, repo):
    def flake_in(**details):
        pull = propose(repo, RED, **details)
        finished(repo.runs[-1].restart(), GREEN)
        bot.settle()
        assert roll_up(pull) == "success"

    def verdict():
        pull = propose(repo, RED)
        bot.settle()
        return pull

    land(repo, GREEN)
    flake_in()
    flake_in(fork=repo.fork("visitor"))
    assert roll_up(verdict()) == "failure"
    flake_in()
    excused = verdict()
    assert roll_up(excused) == "neutral"
    assert "failed, then passed, in 2 other pull requests" in comment(excused)


def test_a_reverted_bug_that_returns_is_new_and_a_retry_on_main_is_a_flake(bot, repo):
    for artifacts in (GREEN, RED, GREEN):
        land(repo, artifacts)
    returned = propose(repo, RED)
    bot.settle()
    assert roll_up(returned) == "failure"
    finished(land(repo, RED).restart(), GREEN)
    bot.settle()
    flake = propose(repo, RED)
    bot.settle()
    assert roll_up(flake) == "neutral"
    assert "passed on the same commit" in comment(flake)


@pytest.mark.parametrize(
    ("conclusion", "details", "state"),
    [
        ("failure", {"log": COMPILE}, "failure"),
        ("failure", {"log": DISK}, "action_required"),
        ("failure", {"log": ""}, "action_required"),
        ("cancelled", {"log": CANCELLED}, "action_required"),
        ("cancelled", {"log": CANCELLED, "annotations": OUT_OF_TIME}, "action_required"),
    ],
    ids=["code", "infrastructure", "no log", "cancelled", "out of time"],
)
def test_a_required_job_decides_the_roll_up(bot, new_repo, conclusion, details, state):
    repo = new_repo("required_jobs: ['build*']")
    land(repo, GREEN)
    required = with_jobs(repo, GREEN, ("build (gcc)", conclusion, details), ("test", "success", {}))
    other = with_jobs(repo, GREEN, ("docs", conclusion, details), ("build", "success", {}))
    bot.settle()
    assert (roll_up(required), roll_up(other)) == (state, "neutral")
    assert "build (gcc)" in comment(required).partition("<details>")[0]
    assert comment(required).count("Next:") == 1


def test_a_required_job_is_excused_by_its_tests_or_by_the_base(bot, new_repo):
    repo = new_repo("required_jobs: [test, lint, all-green]")
    base = repo.start_run()
    base.job("test", "failure", log=FAILED_TEST)
    base.job("lint", "failure", log=COMPILE, step="Build")
    finished(base, RED)
    test, lint = (
        ("test", "failure", {"log": FAILED_TEST}),
        ("lint", "failure", {"log": COMPILE, "step": "Build"}),
    )
    gate = (
        "all-green",
        "failure",
        {"log": job_log("./gate.sh", "Some jobs failed"), "step": "Gate"},
    )
    excused = with_jobs(repo, RED, test, lint, gate)
    kept_back = with_jobs(repo, RED, lint, ("gpu", "skipped", {}), gate)
    broken = with_jobs(repo, RED, ("test", "failure", {"log": COMPILE}))
    bot.settle()
    assert (roll_up(excused), roll_up(broken)) == ("neutral", "failure")
    assert roll_up(kept_back) == "action_required"


def test_required_jobs_are_waited_for_in_every_workflow(bot, new_repo):
    repo = new_repo(REQUIRED + "\nsuites: {unit: {workflow: ci.yml, artifact: junit}}")
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    lint = pull.start_run("lint.yml")
    bot.settle()
    assert roll_up(pull) == "in_progress"
    lint.job("lint", "failure", log=COMPILE)
    lint.finish()
    bot.settle()
    assert roll_up(pull) == "failure"


@pytest.mark.baselines_only(False)
def test_a_required_suite_must_run(bot, new_repo):
    repo = new_repo("suites: {gpu: {workflow: gpu.yml, artifact: junit, required: true}}")
    land(repo, GREEN, workflow="gpu.yml")
    pushed = land(repo, {}, workflow="lint.yml")
    pull = repo.open_pull()
    lint = pull.start_run("lint.yml")
    bot.settle()
    assert (roll_up(pull), state_of(pushed)) == ("in_progress", "neutral")
    lint.finish()
    bot.settle()
    assert roll_up(pull) == "action_required"
    assert "`gpu.yml`: `the suite is required" in comment(pull)
    assert state_of_settled(bot, queue(repo, pull, {})) == "action_required"
    finished(pull.start_run("gpu.yml"), GREEN)
    bot.settle()
    assert roll_up(pull) == "success"


def test_a_job_that_ran_out_of_time_beside_a_failure_has_its_own_row(bot, repo):
    land(repo, GREEN)
    slow = ("gpu", "cancelled", {"log": CANCELLED, "annotations": OUT_OF_TIME})
    pull = with_jobs(
        repo,
        GREEN,
        ("build", "failure", {"log": COMPILE}),
        slow,
        ("mac", "cancelled", {"log": CANCELLED}),
    )
    bot.settle()
    assert first_line(pull).endswith("1 failed job, 1 job has no result")
    assert "**Cause unknown: timeout** · `gpu`" in comment(pull)


def test_jobs_past_the_limit_are_said_to_be_unread(bot, repo):
    land(repo, GREEN)
    pull = with_jobs(repo, GREEN, *((f"shard {n}", "failure", {"log": DISK}) for n in range(63)))
    bot.settle()
    assert first_line(pull).endswith(
        "60 jobs failed on a fault of the infrastructure, 3 jobs have no result"
    )
    assert "only the logs of 60 failed jobs are read" in comment(pull)


@pytest.mark.parametrize("again", ["docs", "test (1)", "test (2)"])
def test_a_rerun_replaces_only_its_own_jobs_artifact(bot, repo, again):
    def two_shards(run, first):
        run.job("test (1)", "failure" if first == "fail" else "success", log=FAILED_TEST)
        run.job("test (2)")
        run.job("docs")
        run.upload(f"junit-{run.id}0003", junit(pay=first))
        run.upload(f"junit-{run.id}0004", junit(add="pass"))
        return run.finish()

    two_shards(repo.start_run(), "pass")
    pull = repo.open_pull()
    run = two_shards(pull.start_run(), "fail").restart()
    run.job(again)
    uploads = {"test (1)": junit(pay="pass"), "test (2)": junit(add="pass")}
    finished(run, {f"junit-{run.id}0009": uploads[again]} if again in uploads else {})
    bot.settle()
    assert roll_up(pull) == ("success" if again == "test (1)" else "failure")


@pytest.mark.baselines_only(False)
def test_an_acceptance_follows_into_the_queue_and_onto_main(bot, repo):
    land(repo, GREEN)
    pull, behind = propose(repo, RED), propose(repo, GREEN)
    say(bot, pull, "/parity accept tests the test is wrong")
    repo.stale_lists = True
    first = queue(repo, pull, RED)
    second = queue(repo, behind, RED, first)
    bot.settle()
    assert (state_of(first), state_of(second)) == ("neutral", "neutral")
    alone = queue(repo, behind, RED)
    worse = queue(repo, pull, {"junit": junit(add="fail", pay="fail")})
    bot.settle()
    assert (state_of(alone), state_of(worse)) == ("failure", "failure")
    pull.merge()
    assert state_of_settled(bot, finished(repo.start_run(), RED)) == "neutral"


@pytest.mark.parametrize(("keep", "state"), [("true", "neutral"), ("false", "failure")])
def test_an_acceptance_outlives_a_push_only_if_asked(bot, new_repo, keep, state):
    repo = new_repo(f"keep_acceptances: {keep}")
    land(repo, GREEN)
    pull = propose(repo, RED)
    say(bot, pull, "/parity accept tests the test is wrong")
    pull.push()
    assert state_of_settled(bot, finished(pull.start_run(), RED)) == state


def test_a_kept_acceptance_covers_no_grown_slowdown_and_no_gap(bot, new_repo):
    repo = new_repo("keep_acceptances: true")
    land(repo, GREEN | {"bench": timings(sort=1.0)})
    pull = propose(repo, {"bench": timings(sort=3.0)})
    say(bot, pull, "/parity accept * slower, for accuracy")
    assert roll_up(pull) == "neutral"

    def after_push(seconds, tests):
        pull.push()
        return state_of_settled(
            bot, finished(pull.start_run(), tests | {"bench": timings(sort=seconds)})
        )

    assert after_push(3.05, GREEN) == "neutral"
    assert after_push(4.0, GREEN) == "failure"
    assert after_push(3.0, {}) == "action_required"


@pytest.mark.parametrize(
    ("required", "ending", "state"),
    [
        ("*", "cancelled", "action_required"),
        ("compile", "cancelled", "action_required"),
        ("compile", "startup_failure", "failure"),
        ("compile", "failure", "failure"),
        ("other", "cancelled", "success"),
        ("other", "startup_failure", "neutral"),
    ],
)
def test_a_run_that_ends_before_its_required_jobs_begin(bot, new_repo, required, ending, state):
    repo = new_repo(f'required_jobs: ["{required}"]')
    land(repo, GREEN)
    on_base = repo.start_run(workflow="build.yml")
    on_base.job("compile")
    on_base.finish()
    pull = propose(repo, GREEN, files={".github/workflows/called.yml": ""})
    repo.runs[-1].job("other")
    pull.start_run("build.yml").finish(ending)
    bot.settle()
    assert roll_up(pull) == state


def test_a_workflow_that_cannot_start_is_blamed_only_on_evidence(bot, new_repo):
    def broken(workflow, **details):
        pull = propose(repo, GREEN, **details)
        pull.start_run(workflow).finish("startup_failure")
        return pull

    repo = new_repo(REQUIRED)
    land(repo, GREEN)
    repo.start_run(workflow="build.yml").finish("startup_failure")
    edit = {".github/workflows/build.yml": "", ".github/workflows/lint.yml": ""}
    pulls = broken("build.yml", files=edit), broken("lint.yml"), broken("lint.yml", files=edit)
    bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["action_required", "action_required", "failure"]
    assert "here or on the base branch" in comment(pulls[0])


def test_a_required_job_that_a_failure_kept_from_running_has_no_result(bot, new_repo):
    repo = new_repo("required_jobs: ['test (*)', deploy]")
    land(repo, GREEN)
    green = repo.open_pull().start_run()
    green.job("test (gpu)")
    green.job("deploy", "skipped")
    finished(green, GREEN)
    build, deploy = ("build", "failure", {"log": COMPILE}), ("deploy", "skipped", {})
    kept_back = with_jobs(repo, GREEN, build, deploy, ("test", "skipped", {}))
    by_its_condition = with_jobs(repo, GREEN, build, deploy, ("test (gpu)", "success", {}))
    bot.settle()
    assert (roll_up(kept_back), roll_up(by_its_condition)) == ("action_required", "neutral")
    assert first_line(kept_back).endswith("1 job has no result, 1 failed job")


def test_a_test_that_is_now_expected_to_fail_on_one_platform_is_a_disagreement(bot, new_repo):
    def on(cuda, rocm):
        return {f"junit-{p}": junit(add="pass", pay=o) for p, o in (("cuda", cuda), ("rocm", rocm))}

    repo = new_repo("suites: {tests: {reference: cuda}}")
    land(repo, on("pass", "pass"))
    one, both = propose(repo, on("pass", "xfail")), propose(repo, on("xfail", "xfail"))
    bot.settle()
    assert (roll_up(one), roll_up(both)) == ("failure", "success")
    assert "1 new disagreement" in first_line(one)
    assert "100.00% (0 disagreements, 1 newly expected to fail)" in comment(one)


def test_a_file_that_the_base_deleted_after_the_baseline_is_not_lost(bot, repo):
    land(repo, files_of(scan=60, sort=2))
    repo.commit(files={"tests/test_sort.py": ""})
    pull = propose(repo, files_of(scan=60), files={"src/scan.py": ""})
    bot.settle()
    assert roll_up(pull) == "success"


def test_a_file_that_the_change_broke_is_one_failure_and_no_removed_tests(bot, new_repo):
    repo = new_repo()
    cart, pay = (case(f"test_{name}", classname=f"tests.test_{name}") for name in ("cart", "pay"))
    unloaded = case("tests.test_pay", '<error message="collection failure"/>', classname="")
    land(repo, {"junit": {"junit.xml": suite(cart, pay)}})
    head = {"junit": {"junit.xml": suite(unloaded, cart)}}
    pull = propose(repo, head, files={"tests/test_pay.py": "import gone"})
    bot.settle()
    assert "1 new test failure" in first_line(pull)
    assert "removed" not in comment(pull)


@pytest.mark.parametrize("on_base", ["skipped", "cancelled"])
def test_a_job_without_a_result_on_the_base_is_judged_by_the_run_before(bot, new_repo, on_base):
    repo = new_repo()
    for conclusion in ("failure", on_base):
        repo.commit()
        run = repo.start_run()
        run.job("build", conclusion, log=COMPILE)
        finished(run, GREEN, "success" if conclusion == "skipped" else "failure")
    pull = with_jobs(repo, GREEN, ("build", "failure", {"log": COMPILE}))
    bot.settle()
    assert "1 job failed for unrelated reasons" in first_line(pull)


@pytest.mark.parametrize(
    ("step", "config", "state"),
    [
        ("Run mypy", None, "action_required"),
        ("Upload coverage", None, "success"),
        ("Post Set up Python", None, "success"),
        ("Only on a GPU", None, "success"),
        ("Run mypy", "optional_jobs: ['test / Run mypy']", "success"),
    ],
)
def test_a_step_that_an_excused_failure_kept_back_is_missed(bot, new_repo, step, config, state):
    repo = new_repo(config)
    green = repo.start_run()
    green.job("test", skipped_steps=["Only on a GPU"])
    finished(green, GREEN)
    repo.commit()
    finished(repo.start_run(), RED, "failure")
    details = {"log": FAILED_TEST, "step": "Run tests", "skipped_steps": [step]}
    pull = with_jobs(repo, RED, ("test", "failure", details))
    bot.settle()
    assert roll_up(pull) == state
    assert (step in summary(repo, pull.sha)) == (state != "success")
