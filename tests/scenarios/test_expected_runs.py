"""What should have run, going by the base branch's workflow files."""

import pytest

from handlers.demo.samples import job_log
from tests.scenarios.story import comment, finished, first_line, roll_up, say, states, summary
from tests.support.reports import case, junit, suite, timings

pytestmark = pytest.mark.baselines_only

GREEN, RED = junit(add="pass", pay="pass"), junit(add="pass", pay="fail")
COMPILE = {
    "log": job_log("make", "src/cart.cc:12:5: error: 'totl' was not declared"),
    "step": "Make",
}
DISK = {"log": job_log("pip install .", "OSError: [Errno 28] No space left on device")}
DOCS, CODE, TOOLS = {"README.md": "new"}, {"src/cart.cc": "new"}, {"tools/release.sh": "new"}
CI = ".github/workflows/ci.yml"
FILTER = "needs.changes.outputs.src == 'true'"
LABEL = "contains(github.event.pull_request.labels.*.name, 'ci')"


def workflow(on="[push, pull_request]", **conditions):
    """A job that uploads `junit-NAME` for each name, and needs the job `changes`."""
    jobs = "".join(
        f"""
  {name}:
    needs: changes
    if: {condition or "success()"}
    steps: [{{uses: actions/upload-artifact@v4, with: {{name: junit-{name}}}}}]"""
        for name, condition in conditions.items()
    )
    return f"on: {on}\njobs:\n  changes: {{}}{jobs}"


def run_jobs(run, changes=("success", {}), **jobs):
    """Each job is skipped, or uploads its results."""
    run.job("changes", changes[0], **changes[1])
    for name, results in jobs.items():
        run.job(name, "success" if results else "skipped")
    return finished(run, {f"junit-{name}": files for name, files in jobs.items() if files})


def on_main(repo, files=None, workflow="ci.yml", **jobs):
    repo.commit(files=files)
    return run_jobs(repo.start_run(workflow=workflow), **jobs)


def change(repo, files, **details):
    return repo.open_pull(f"change-{len(repo.issues)}", files, **details)


def state(bot, pull):
    bot.settle()
    return roll_up(pull)


@pytest.mark.parametrize("config", [None, "suites: {tests: {workflow: ci.yml, required: true}}"])
@pytest.mark.parametrize(
    "trigger", ["paths: ['src/**']", "paths-ignore: ['**.md']", "paths: ['**', '!*.md']"]
)
def test_a_workflow_is_expected_unless_its_filters_leave_the_change_out(
    bot, new_repo, config, trigger
):
    on = f"{{push: {{branches: [main]}}, pull_request: {{{trigger}}}}}"
    repo = new_repo(config, {CI: workflow(on, cuda="")})
    on_main(repo, cuda=GREEN)
    docs, code = change(repo, DOCS), change(repo, CODE)
    assert (state(bot, docs), state(bot, code)) == ("neutral", "action_required")
    assert "Nothing to do: the tests do not apply to this change" in summary(repo, docs.sha)
    assert first_line(code).endswith("1 workflow has not run")
    run_jobs(code.start_run(), cuda=GREEN)
    assert state(bot, code) == "success"


@pytest.mark.parametrize(
    ("on", "disabled", "expected"),
    [
        ("pull_request", False, "action_required"),
        ("pull_request", True, "success"),
        ("{pull_request: {branches: [release]}}", False, "success"),
        ("{pull_request: {types: [labeled]}}", False, "success"),
        ("{push: {branches: [main]}}", False, "success"),
    ],
)
def test_a_second_workflow_that_gave_results_must_run(bot, new_repo, on, disabled, expected):
    repo = new_repo(None, {".github/workflows/gpu.yml": workflow(on, rocm="")})
    repo.disabled_workflows = {"gpu.yml"} if disabled else set()
    on_main(repo, cuda=GREEN)
    run_jobs(change(repo, CODE).start_run("gpu.yml"), rocm=GREEN)
    pull = change(repo, CODE)
    run_jobs(pull.start_run(), cuda=GREEN)
    assert state(bot, pull) == expected


def test_a_platform_whose_workflow_does_not_apply_is_no_gap(bot, new_repo):
    config = "suites: {tests: {platforms: {cuda: {workflow: [ci.yml]}, rocm: {workflow: gpu.yml}}}}"
    gpu = workflow("{pull_request: {paths: ['src/**']}}", rocm="")
    repo = new_repo(config, {".github/workflows/gpu.yml": gpu})
    on_main(repo, cuda=GREEN)
    run_jobs(repo.start_run(workflow="gpu.yml"), rocm=GREEN)
    tools, code = change(repo, TOOLS), change(repo, CODE)
    for pull in (tools, code):
        run_jobs(pull.start_run(), cuda=GREEN)
    assert (state(bot, tools), state(bot, code)) == ("success", "action_required")
    assert first_line(tools).endswith("; the tests on rocm do not apply to this change")


@pytest.mark.parametrize(
    ("condition", "files", "draft", "expected"),
    [
        (FILTER, TOOLS, False, "neutral"),
        (LABEL, DOCS, False, "neutral"),
        (f"{FILTER} || {LABEL}", TOOLS, False, "neutral"),
        (f"{FILTER} && !github.event.pull_request.draft", TOOLS, False, "neutral"),
        (f"{FILTER} && !github.event.pull_request.draft", CODE, True, "action_required"),
        (f"{FILTER} && {LABEL}", CODE, False, "action_required"),
        (LABEL, CODE, False, "action_required"),
        (LABEL, {"requirements.txt": "new"}, False, "action_required"),
        (FILTER, {CI: workflow(cuda=FILTER) + "\n"}, False, "action_required"),
        (FILTER, {".github/actions/filter/action.yml": ""}, False, "action_required"),
    ],
)
def test_skipped_test_jobs_pass_only_for_a_filter_or_documentation(
    bot, new_repo, condition, files, draft, expected
):
    repo = new_repo(None, {CI: workflow(cuda=condition)})
    on_main(repo, cuda=GREEN)
    pull = change(repo, files)
    pull.draft = draft
    run_jobs(pull.start_run(), cuda=None)
    assert state(bot, pull) == expected
    assert "did not run, because the workflow skipped `cuda`" in comment(pull)
    assert ("`paths`" in comment(pull)) == (expected == "action_required")


@pytest.mark.parametrize(("files", "expected"), [(DOCS, "neutral"), (CODE, "action_required")])
def test_a_run_of_which_every_job_was_skipped(bot, new_repo, files, expected):
    repo = new_repo(None, {CI: workflow(cuda=LABEL)})
    on_main(repo, cuda=GREEN)
    pull = change(repo, files)
    run = pull.start_run()
    run.job("cuda", "skipped")
    run.finish("skipped")
    assert state(bot, pull) == expected


@pytest.mark.parametrize(("files", "expected"), [(DOCS, "neutral"), (CODE, "action_required")])
def test_a_job_that_skips_its_own_test_step(bot, repo, files, expected):
    on_main(repo, cuda=GREEN)
    pull = change(repo, files)
    run = pull.start_run()
    run.job("test", step="Look for changes", skipped_steps=["Run the tests"])
    run.finish()
    assert state(bot, pull) == expected


def test_a_filter_excuses_only_its_own_jobs_results(bot, new_repo):
    repo = new_repo(None, {CI: workflow(cuda="", rocm=FILTER)})
    on_main(repo, cuda=GREEN, rocm=GREEN)
    skipped, failing, silent = (change(repo, TOOLS) for _ in range(3))
    run_jobs(skipped.start_run(), cuda=GREEN, rocm=None)
    run_jobs(failing.start_run(), cuda=RED, rocm=None)
    run = silent.start_run()
    run.job("cuda")
    run_jobs(run, rocm=None)
    shown = [state(bot, pull) for pull in (skipped, failing, silent)]
    assert shown == ["neutral", "failure", "action_required"]
    assert first_line(skipped).endswith("the tests on rocm did not run for this change")


def test_a_workflow_that_only_pull_requests_run_may_not_be_skipped_in_silence(bot, new_repo):
    repo = new_repo(None, {CI: workflow("pull_request", cuda=LABEL)})
    run_jobs(change(repo, CODE).start_run(), cuda=GREEN)
    docs, code = change(repo, DOCS), change(repo, CODE)
    for pull in (docs, code):
        run_jobs(pull.start_run(), cuda=None)
    assert (state(bot, docs), state(bot, code)) == ("neutral", "action_required")


def test_benchmarks_that_only_pushes_run_do_not_apply_to_pull_requests(bot, new_repo):
    bench = (
        "\n  bench:\n    if: github.event_name == 'push'\n    steps: [{uses: a/upload-artifact}]"
    )
    repo = new_repo("rerun: [flaky, suspects]", {CI: workflow(cuda="") + bench})
    run = repo.start_run()
    run.job("bench")
    run.upload("benchmarks", timings(sort=1))
    run_jobs(run, cuda=GREEN)
    pull = change(repo, CODE)
    run = pull.start_run()
    run.job("bench", "skipped")
    run_jobs(run, cuda=GREEN)
    bot.settle()
    assert states(repo, pull.sha) == {"paritybot": "success", "paritybot / tests": "success"}


def test_a_suites_paths_say_which_changes_need_it(bot, new_repo):
    config = "suites: {tests: {required: true, paths: ['src/**', '!**.md']}}"
    repo = new_repo(config, {CI: workflow(cuda=LABEL)})
    on_main(repo, cuda=GREEN)
    tools, notes, code, red = (change(repo, f) for f in (TOOLS, {"src/a.md": ""}, CODE, TOOLS))
    for pull in (tools, code):
        run_jobs(pull.start_run(), cuda=None)
    run_jobs(red.start_run(), cuda=RED)
    shown = [state(bot, pull) for pull in (tools, notes, code, red)]
    assert shown == ["neutral", "neutral", "action_required", "failure"]
    for pull in (tools, notes):
        assert "the tests do not apply to this change" in summary(repo, pull.sha)


@pytest.mark.parametrize("how", ["paths", "if"])
@pytest.mark.baselines_only(False)
def test_a_commit_that_lands_without_its_tests_is_no_gap_and_no_baseline(bot, new_repo, how):
    on = "{push: {paths: ['src/**']}, pull_request: {}}" if how == "paths" else "[push]"
    repo = new_repo(None, {CI: workflow(on, cuda=FILTER, rocm=FILTER)})
    tested = on_main(repo, CODE, cuda=RED, rocm=GREEN)
    for number in range(4):
        if how == "paths":
            repo.commit(files={"tools/a.sh": str(number)})
        else:
            untested = on_main(repo, {"tools/a.sh": str(number)}, cuda=None, rocm=None)
            bot.settle()
            assert states(repo, untested.sha)["paritybot"] == "neutral"
    whole, part = change(repo, CODE), change(repo, CODE)
    run_jobs(whole.start_run(), cuda=RED, rocm=GREEN)
    run = part.start_run()
    run.job("rocm")
    run_jobs(run, cuda=RED)
    assert (state(bot, whole), state(bot, part)) == ("success", "action_required")
    assert tested.sha[:7] in comment(whole) and "further back" not in comment(whole)


def test_an_error_that_keeps_the_tests_from_running_comes_first_and_alone(bot, new_repo):
    repo = new_repo(None, {CI: workflow(cuda="", rocm="")})
    on_main(repo, cuda=GREEN, rocm=GREEN)
    broken, unlucky = change(repo, CODE), change(repo, CODE)
    run_jobs(broken.start_run(), ("failure", COMPILE), cuda=None, rocm=None)
    run_jobs(unlucky.start_run(), ("failure", DISK), cuda=None, rocm=None)
    assert (state(bot, broken), state(bot, unlucky)) == ("failure", "action_required")
    assert states(repo, broken.sha)["paritybot / tests"] == "failure"
    assert first_line(broken).endswith("needs attention: 1 failed job, the tests could not run")
    text = comment(broken)
    assert text.index("'totl'") < text.index("The tests have no results, because `changes` failed")
    assert not any(word in text for word in ("Missing data", "accept", "optional_jobs"))
    say(bot, broken, "/parity accept * anyway")
    assert roll_up(broken) == "action_required" and "Missing data" in comment(broken)


def test_a_test_job_that_cannot_build_cancels_its_matrix(bot, repo):
    on_main(repo, cuda=GREEN, rocm=GREEN)
    pull = change(repo, CODE)
    run = pull.start_run()
    run.job("test (cuda)", "failure", **COMPILE)
    run.job("test (rocm)", "cancelled")
    run.finish()
    assert state(bot, pull) == "failure"
    assert first_line(pull).endswith("needs attention: 1 failed job, the tests could not run")


@pytest.mark.parametrize(
    ("on_base", "here", "conclusion", "expected"),
    [
        ("true", "true", "success", "success"),
        ("true", "true", "failure", "neutral"),
        ("false", "true", "success", "failure"),
        ("false", "false", "failure", "failure"),
    ],
)
def test_only_the_base_branchs_continue_on_error_exempts_a_job(
    bot, new_repo, on_base, here, conclusion, expected
):
    def file(tolerant):
        return {CI: f"{workflow(cuda='')}\n  lint: {{continue-on-error: {tolerant}}}"}

    repo = new_repo(None, file(on_base))
    on_main(repo, cuda=GREEN)
    pull = change(repo, file(here))
    run = pull.start_run()
    run.job("lint", "failure", **COMPILE)
    finished(run, {"junit-cuda": GREEN}, conclusion)
    assert state(bot, pull) == expected


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("}}", "action_required"),
        (", exclude_platforms: '3.13'}}", "success"),
        ("}}\nexclude_artifacts: 'junit-3.13'", "success"),
    ],
)
def test_results_that_no_suite_claims_are_a_gap(bot, new_repo, more, expected):
    repo = new_repo("suites: {unit: {artifact: 'junit-*.11'" + more)
    on_main(repo, **{"3.11": GREEN})
    pull = change(repo, CODE)
    run = pull.start_run()
    run.upload("wheels", {"a.whl": ""})
    run_jobs(run, **{"3.11": GREEN, "3.13": RED})
    assert state(bot, pull) == expected
    assert ("`junit-3.13`: `it is named like results" in comment(pull)) == (expected != "success")


def matrix(values, more=""):
    steps = "[{uses: actions/upload-artifact@v4, with: {name: 'junit-${{ matrix.os }}'}}]"
    job = f"  test:\n    strategy: {{matrix: {{os: {values}}}}}\n    steps: {steps}\n    {more}"
    return {CI: f"on: [push, pull_request]\njobs:\n  changes: {{}}\n{job}"}


def legs(run, **conclusions):
    for name, conclusion in conclusions.items():
        run.job(f"test ({name})", conclusion, **COMPILE)
    passed = [name for name, conclusion in conclusions.items() if conclusion == "success"]
    return finished(run, {f"junit-{name}": GREEN for name in passed}, "success")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("\"${{ fromJSON(github.event_name == 'push' && vars.ALL || vars.FEW) }}\"", "success"),
        ('"${{ fromJSON(needs.changes.outputs.systems) }}"', "neutral"),
        ("[linux, mac]", "action_required"),
    ],
)
def test_a_matrix_may_be_smaller_if_the_base_says_so(bot, new_repo, values, expected):
    repo = new_repo(None, matrix(values))
    legs(repo.start_run(), linux="success", mac="success")
    smaller, silent = change(repo, CODE), change(repo, CODE)
    legs(smaller.start_run(), linux="success")
    run = silent.start_run()
    run.job("test (apple)")
    legs(run, linux="success")
    assert (state(bot, smaller), state(bot, silent)) == (expected, "action_required")


def test_an_optional_job_may_cost_its_platform_but_not_all_results(bot, new_repo):
    repo = new_repo(None, matrix("[linux, mac]", "continue-on-error: true"))
    legs(repo.start_run(), linux="success", mac="success")
    one, both = change(repo, CODE), change(repo, CODE)
    legs(one.start_run(), linux="success", mac="failure")
    legs(both.start_run(), linux="failure", mac="failure")
    assert (state(bot, one), state(bot, both)) == ("neutral", "action_required")


@pytest.mark.parametrize("event", ["push", "dynamic"])
def test_a_job_of_a_run_whose_results_are_not_read_counts_too(bot, repo, event):
    on_main(repo, cuda=GREEN)
    pull = change(repo, CODE)
    run_jobs(pull.start_run(), cuda=GREEN)
    other = pull.start_run(event=event)
    assert state(bot, pull) == "in_progress"
    other.job("lint", "failure", **COMPILE)
    other.finish()
    assert state(bot, pull) == "failure"


def test_a_workflow_that_does_not_apply_explains_no_other_workflows_gap(bot, new_repo):
    web = workflow("{pull_request: {paths: ['web/**']}}", web="")
    repo = new_repo(None, {".github/workflows/web.yml": web})
    for name in ("ci.yml", "web.yml"):
        finished(repo.start_run(workflow=name), {"junit": GREEN})
    pull = change(repo, CODE)
    finished(pull.start_run(), {"junit": GREEN, "junit-1-of-2": junit(ship="pass")})
    assert state(bot, pull) == "action_required"


def test_a_workflow_may_be_renamed(bot, new_repo):
    repo = new_repo(None, {CI: workflow(cuda="")})
    on_main(repo, cuda=GREEN)
    pull = change(repo, {CI: "", ".github/workflows/test.yml": workflow(cuda="")})
    run_jobs(pull.start_run("test.yml"), cuda=GREEN)
    assert state(bot, pull) == "success"


def test_tests_that_a_fork_may_not_run_are_not_filtered_out(bot, new_repo):
    text = workflow(cuda=FILTER).replace("{}", "{outputs: {src: '${{ secrets.KEY != 0 }}'}}")
    repo = new_repo(None, {CI: text})
    on_main(repo, cuda=GREEN)
    pull = change(repo, CODE, fork=repo.fork("visitor"))
    run_jobs(pull.start_run(), cuda=None)
    assert state(bot, pull) == "action_required"


def test_a_skipped_caller_stands_for_the_jobs_of_its_workflow(bot, new_repo):
    call = "uses: ./.github/workflows/called.yml"
    ci = f"{workflow()}\n  linux: {{{call}}}\n  win:\n    {call}\n    if: {FILTER}"
    called = "jobs: {unit: {steps: [{uses: a/upload-artifact, with: {name: 'junit-${{ a }}'}}]}}"
    repo = new_repo(None, {CI: ci, ".github/workflows/called.yml": called})
    base, pull = repo.start_run(), change(repo, TOOLS)
    for run, names in ((base, ["linux", "win"]), (pull.start_run(), ["linux"])):
        run.job("linux / unit")
        run.job(*(["win / unit"] if run is base else ["win", "skipped"]))
        finished(run, {f"junit-{name}": GREEN for name in names})
    assert state(bot, pull) == "neutral"


def test_an_optional_deployment_is_not_awaited(bot, new_repo):
    repo = new_repo("optional_jobs: [deploy]\nsuites: {unit: {workflow: ci.yml}}")
    on_main(repo, cuda=GREEN)
    pull = change(repo, CODE)
    pull.start_run("preview.yml", status="waiting").job("deploy", None)
    run_jobs(pull.start_run(), cuda=GREEN)
    assert state(bot, pull) == "success"


def test_a_workflow_that_is_left_out_does_not_explain_what_another_lost(bot, new_repo):
    web = workflow("{pull_request: {paths: ['web/**']}}", web="")
    repo = new_repo("suites: {tests: {files: ['{group}.xml']}}", {".github/workflows/web.yml": web})
    unit, db = {"unit.xml": suite(case("add"))}, {"db.xml": suite(case("pay"))}
    finished(repo.start_run(), {"junit": unit | db})
    finished(repo.start_run(workflow="web.yml"), {"junit": {"web.xml": suite(case("web"))}})
    whole, lossy = change(repo, CODE), change(repo, CODE)
    finished(whole.start_run(), {"junit": unit | db})
    finished(lossy.start_run(), {"junit": unit})
    bot.settle()
    assert (roll_up(whole), roll_up(lossy)) == ("success", "action_required")
