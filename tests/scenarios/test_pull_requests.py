"""The main job: a finished run becomes checks and one comment."""

import pytest

from handlers.demo.standin.state import zipped
from tests.scenarios.story import (
    checks,
    comment,
    finished,
    first_line,
    is_about,
    land,
    propose,
    roll_up,
    states,
    summary,
)
from tests.support.reports import case, junit, suite, timings

pytestmark = pytest.mark.baselines_only

GREEN = {"test-results": junit(add="pass", pay="pass")}
RED = {"test-results": junit(add="pass", pay="fail")}


@pytest.mark.server
def test_a_new_failure_in_a_fork_fails_the_check(bot, repo):
    land(repo, GREEN)
    pull = propose(repo, RED, fork=repo.fork("visitor"))
    bot.settle()
    assert first_line(pull) == "### ❌ This pull request needs attention: 1 new test failure"
    assert "`Cart::pay`" in comment(pull)
    assert states(repo, pull.sha) == {"paritybot": "failure", "paritybot / tests": "failure"}


def test_every_kind_of_change_is_told_apart(bot, repo):
    land(
        repo, {"junit": junit(old="fail", mended="fail", shaky="pass", paused="pass", gone="pass")}
    )
    head = junit(old="fail", mended="pass", shaky="flaky", paused="skip", fresh="pass")
    pull = propose(repo, {"junit": head})
    bot.settle()
    assert roll_up(pull) == "success"
    assert "1 fixed, 1 newly skipped, 1 added, 1 removed" in comment(pull)
    assert "Not caused by this pull request: 1 also failing on main, 1 flaky" in comment(pull)


def test_only_a_test_that_stopped_agreeing_fails_parity(bot, new_repo):
    repo = new_repo("suites: {unit: {artifact: 'results-{platform}', reference: cuda}}")
    cuda = junit(a="pass", b="pass")
    land(repo, {"results-cuda": cuda, "results-rocm": junit(a="skip", b="pass")})
    standing = propose(repo, {"results-cuda": cuda, "results-rocm": junit(a="skip", b="pass")})
    stopped = propose(repo, {"results-cuda": cuda, "results-rocm": junit(a="skip")})
    more = {"results-cuda": junit(a="pass", b="pass", c="pass")}
    added = propose(repo, more | {"results-rocm": junit(a="skip", b="pass", c="skip")})
    bot.settle()
    assert states(repo, standing.sha) == {"paritybot": "success", "paritybot / unit": "success"}
    assert "50.00% (1 disagreement, no change)" in comment(standing)
    assert roll_up(stopped) == "failure"
    assert first_line(stopped).endswith("attention: 1 new disagreement; 1 test removed")
    assert roll_up(added) == "success"
    assert "1 new test that only the reference runs" in comment(added)


@pytest.mark.parametrize(
    ("seconds", "state"), [(1.02, "success"), (1.2, "neutral"), (2.1, "failure")]
)
def test_benchmarks_without_history(bot, repo, seconds, state):
    land(repo, {"benchmark-results": timings(sort=1.0)})
    pull = propose(repo, {"benchmark-results": timings(sort=seconds)})
    bot.settle()
    assert states(repo, pull.sha) == {"paritybot": state, "paritybot / benchmarks": state}
    assert "threshold only" in comment(pull)


def test_with_nothing_recognised_there_is_a_neutral_check_and_no_comment(bot, repo):
    build = {"wheels": {"shop.whl": zipped({"a.py": ""})}, "coverage": {"c.xml": "<coverage/>"}}
    land(repo, build)
    pull = propose(repo, build)
    bot.settle()
    assert (states(repo, pull.sha), comment(pull)) == ({"paritybot": "neutral"}, None)


def test_a_pull_request_that_starts_no_workflow_gets_its_check(bot, repo):
    pull = repo.open_pull(fork=repo.fork("visitor"))
    bot.settle()
    assert (roll_up(pull), comment(pull)) == ("neutral", None)


def test_without_a_baseline_nothing_is_green_and_nothing_is_blamed(bot, repo):
    passing, failing = propose(repo, GREEN), propose(repo, RED)
    bot.settle()
    assert (roll_up(passing), roll_up(failing)) == ("neutral", "action_required")
    assert "1 failure with no baseline" in first_line(failing)


def test_the_roll_up_waits_for_every_workflow_and_for_approval(bot, repo):
    land(repo, GREEN)
    pull = repo.open_pull()
    gpu = pull.start_run("gpu.yml").finish("action_required")
    finished(pull.start_run(), GREEN)
    bot.settle()
    assert roll_up(pull) == "in_progress"
    assert "approval of gpu" in first_line(pull)
    gpu.restart()
    bot.settle()
    assert roll_up(pull) == "in_progress"
    gpu.finish()
    bot.settle()
    assert roll_up(pull) == "success"


def test_a_push_in_mid_run_leaves_one_comment_about_the_new_head(bot, repo):
    land(repo, GREEN)
    pull = repo.open_pull()
    old_sha, old_run = pull.sha, pull.start_run()
    bot.settle()
    pull.push()
    finished(pull.start_run(), GREEN)
    finished(old_run, RED)
    bot.settle()
    assert roll_up(pull) == "success"
    assert pull.sha[:7] in comment(pull)
    assert states(repo, old_sha) == {"paritybot": "cancelled"}


def test_a_push_takes_the_old_verdict_out_of_the_comment(bot, repo):
    land(repo, GREEN)
    pull = propose(repo, GREEN)
    bot.settle()
    pull.push()
    pull.start_run()
    bot.settle()
    assert first_line(pull) == "### ⏳ Waiting for the ci workflow"


def _expired(run):
    run.upload("test-results-rocm", junit(add="pass")).expired = True


def _damaged_in_transit(run):
    artifact = run.upload("test-results-rocm", junit(add="pass"))
    artifact.data = artifact.data[:-9]


@pytest.mark.parametrize(
    ("upload", "cause"),
    [
        (_expired, "expired"),
        (_damaged_in_transit, "cut off"),
        (lambda run: run.upload("test-results-rocm", {}), "empty"),
        (lambda run: run.upload("test-results-rocm", zipped(junit(add="pass"))[:-30]), "cut off"),
        (lambda run: run.upload("test-results-rocm", b"<Error>SlowDown</Error>"), "not a zip"),
        (
            lambda run: run.upload("test-results-rocm", {"a.xml": suite(case("add"))[:-40]}),
            "cut off",
        ),
        (lambda run: run.upload("test-results-rocm", {"a.xml": suite()}), "no tests"),
        (lambda run: run.upload("test-results-rocm", {"notes.md": "hi"}), "holds no test"),
        (lambda run: None, "no results on rocm"),
    ],
)
def test_an_artifact_that_cannot_be_read_is_one_named_gap(bot, repo, upload, cause):
    land(repo, {"test-results-cuda": junit(add="pass"), "test-results-rocm": junit(add="pass")})
    pull = repo.open_pull()
    run = pull.start_run()
    upload(run)
    finished(run, {"test-results-cuda": junit(add="pass")})
    bot.settle()
    assert roll_up(pull) == "action_required"
    assert first_line(pull).endswith("1 gap in the data")
    [gap] = [line for line in comment(pull).splitlines() if line.startswith("- ")]
    assert "rocm" in gap
    assert cause in gap
    assert "removed" not in comment(pull)


def test_a_run_that_uploads_nothing_is_not_green(bot, repo):
    land(repo, GREEN)
    pull = propose(repo, {})
    bot.settle()
    assert states(repo, pull.sha)["paritybot / tests"] == "action_required"


def test_a_missing_shard_is_a_gap_and_not_removed_tests(bot, repo):
    land(repo, {"junit-rocm-1-2": junit(add="pass"), "junit-rocm-2-2": junit(pay="pass")})
    pull = propose(repo, {"junit-rocm-1-2": junit(add="pass")})
    bot.settle()
    assert roll_up(pull) == "action_required"
    assert "shard 2 of 2 is missing for rocm" in comment(pull)
    assert "removed" not in comment(pull)


def test_a_file_uploaded_without_a_zip_is_read(bot, repo):
    land(repo, {"junit.xml": suite(case("add")).encode()})
    pull = propose(repo, {"junit.xml": suite(case("add", "fail")).encode()})
    bot.settle()
    assert roll_up(pull) == "failure"


def test_five_thousand_failures_fit(bot, new_repo):
    repo = new_repo(files={"tests/test_cart.py": ""})
    names = [f"test_{'合計' * 40}_{number}" for number in range(5000)]
    failure = f'<failure message="{"überschritten " * 200}"/>'
    land(repo, {"junit": {"a.xml": suite(*map(case, names))}})
    cases = (case(name, failure, file="tests/test_cart.py") for name in names)
    pull = propose(repo, {"junit": {"a.xml": suite(*cases)}})
    bot.settle()
    assert first_line(pull).endswith("5,000 new test failures")
    assert "[… and 4,988 more.](http" in comment(pull)
    assert "more." in summary(repo, pull.sha, "paritybot / tests")
    assert len(checks(repo, pull.sha)["paritybot / tests"].annotations) == 50


def test_failures_are_annotated_only_in_files_that_exist(bot, new_repo):
    repo = new_repo(files={"tests/test_cart.py": "", "src/pay.cc": ""})
    traced = '<failure message="boom">tests/test_cart.py:41: AssertionError</failure>'
    cases = [
        case("by_class", traced, classname="tests.test_cart.TestCart"),
        case("absolute", "fail", file="/home/runner/work/shop/shop/src/pay.cc", line="7"),
        case("generated", "fail", file="build/generated.py"),
        case("escapes", "fail", file="../../../app"),
    ]
    land(repo, GREEN)
    pull = propose(repo, {"test-results": {"a.xml": suite(*cases)}})
    bot.settle()
    annotations = checks(repo, pull.sha)["paritybot / tests"].annotations
    places = {(annotation["path"], annotation["start_line"]) for annotation in annotations}
    assert (places, len(annotations)) == ({("tests/test_cart.py", 41), ("src/pay.cc", 7)}, 2)


def test_looking_again_downloads_nothing_and_writes_nothing(bot, hub, wire, new_repo):
    repo = new_repo(files={"cart.py": ""})
    land(repo, GREEN | {"bench": timings(sort=1.0)})
    pull = repo.open_pull()
    run = pull.start_run()
    run.job("test", "failure", log="FAILED cart.py::pay - AssertionError: totals differ")
    red = {"a.xml": suite(case("add"), case("pay", "fail", file="cart.py"))}
    finished(run, {"test-results": red, "bench": timings(sort=1.0), "docs": {"a.html": "<p>"}})
    bot.settle()
    seen = len(wire.calls)
    for delivery in [d for d in hub.deliveries if is_about(repo, d)]:
        assert hub.deliver(delivery) in (200, 202)
    bot.settle()
    calls = wire.lines(repo, seen)
    assert any("/artifacts" in call for call in calls)
    assert [c for c in calls if not c.startswith("GET") or c.endswith(("/zip", "/logs"))] == []


def test_someone_elses_marker_is_not_our_comment(bot, repo):
    land(repo, GREEN)
    pull = repo.open_pull()
    for number in range(120):
        pull.comment(f"<!-- paritybot --> {number}", "visitor")
    finished(pull.start_run(), RED)
    bot.settle()
    finished(pull.start_run(), GREEN)
    bot.settle()
    assert "Nothing to do" in first_line(pull)
    assert pull.comments[0].body == "<!-- paritybot --> 0"


@pytest.mark.parametrize(
    ("mode", "posted"), [("on-findings", [False, True]), ("never", [False, False])]
)
def test_the_config_can_hold_the_comment_back(bot, new_repo, mode, posted):
    repo = new_repo(f"comment: {mode}")
    land(repo, GREEN)
    pulls = propose(repo, GREEN), propose(repo, RED)
    bot.settle()
    assert [comment(pull) is not None for pull in pulls] == posted
    assert [roll_up(pull) for pull in pulls] == ["success", "failure"]


def test_an_advisory_suite_does_not_block(bot, new_repo):
    repo = new_repo("suites: {tests: {advisory: true}}")
    land(repo, GREEN)
    pull = propose(repo, RED)
    bot.settle()
    assert roll_up(pull) == "neutral"
    assert "1 new test failure (advisory suite tests)" in first_line(pull)


def test_artifacts_that_were_merged_into_one_keep_their_platforms(bot, repo):
    def merged(**platforms):
        return {"results": {f"junit-{name}.xml": r["junit.xml"] for name, r in platforms.items()}}

    land(repo, merged(cuda=junit(a="pass"), rocm=junit(a="fail")))
    same = propose(repo, merged(cuda=junit(a="pass"), rocm=junit(a="fail")))
    worse = propose(repo, merged(cuda=junit(a="fail"), rocm=junit(a="fail")))
    short = propose(repo, merged(cuda=junit(a="pass")))
    bot.settle()
    assert [roll_up(p) for p in (same, worse, short)] == ["success", "failure", "action_required"]


def test_the_comment_says_how_to_get_a_baseline(bot, repo):
    early = propose(repo, GREEN)
    land(repo, {})
    late = propose(repo, GREEN)
    bot.settle()
    assert "`ci.yml` had not run on `main`" in comment(early) and "`on: push`" in comment(early)
    assert "`ci.yml` has run on `main`, but left no complete results" in comment(late)
    assert all("need a rebase" in comment(pull) for pull in (early, late))
