"""`paritybot init` in a checkout."""

import subprocess
from pathlib import Path

import pytest

from tests.scenarios.story import land, propose
from tests.support.cli import run
from tests.support.reports import junit

EXAMPLES = Path(__file__).parents[2] / "examples"
BARE = """\
on:
  pull_request:
jobs:
  lint:
    steps:
      - run: pip install pytest ruff && ruff check
  test:
    strategy:
      matrix:
        os: [ubuntu, macos]
    steps:
      - run: pytest
"""


def init(workflow, *flags, env=None):
    file = Path(".github/workflows/ci.yml")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(workflow)
    return run("init", *flags, env=env)


def snippet(said, first, count, indent):
    lines = said.splitlines()
    start = next(n for n, line in enumerate(lines) if line.strip().startswith(first))
    margin = len(lines[start]) - len(lines[start].lstrip())
    return "".join(f"{' ' * indent}{line[margin:]}\n" for line in lines[start : start + count])


def test_following_its_advice_leaves_nothing_to_mend():
    first = init(BARE)
    assert first.status == 1 and "--junitxml=junit.xml" in first.out
    assert "job lint" not in first.out and "needs: [lint, test]" in first.out
    mended = BARE.replace("jobs:", snippet(first.out, "push:", 2, 2) + "jobs:")
    mended += snippet(first.out, "- uses: actions/upload", 5, 6)
    second = init(mended + snippet(first.out, "paritybot:", 7, 2))
    assert (second.status, "To mend" in second.out, "add this job" in second.out) == (
        0,
        False,
        False,
    )
    assert "uploads junit-ubuntu, junit-macos" in second.out and "No config is needed" in second.out
    assert "add this job" not in init(mended, "--app").out

    Path(".github/paritybot.yml").write_text(second.out.partition("paritybot.yml:\n")[2])
    assert "has the suites tests, benchmarks" in run("init").out


@pytest.mark.parametrize("name", ["pytest", "benchmarks", "gpu-matrix", "paired"])
def test_the_examples_have_nothing_to_mend(name):
    done = init((EXAMPLES / f"{name}.yml").read_text())
    assert (done.status, "To mend" in done.out) == (0, False), done.out


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("        if: ${{ !cancelled() }}\n", "", 0, "uploads nothing when its tests fail"),
        ("${{ !cancelled() }}", "failure()", 0, "uploads nothing when its tests pass"),
        ("-${{ matrix.shard }}-of-2", "", 0, "upload under one name"),
        ("branches: [main]", "branches: [master]", 1, "does not run on main"),
        ("if: always()", "if: success()", 1, "give it `if: always()`"),
        ("needs: [test]", "needs: []", 0, "does not wait for test"),
        ("pull-requests: write", "pull-requests: read", 1, "not given pull-requests: write"),
        ("  pull_request:\n", "", 0, "no tests run for pull requests"),
        ("name: junit-", "name: results-", 0, "uploads results-cuda-1-of-2"),
        ("jobs:", "jobs: [", 1, "see that it is valid YAML"),
    ],
)
def test_each_slip_in_a_workflow_is_named(old, new, status, said):
    workflow = (EXAMPLES / "gpu-matrix.yml").read_text().replace("junit.xml", "out")
    done = init(workflow.replace(old, new))
    assert (done.status, said in done.out) == (status, True), done.out


def test_with_a_token_it_reads_the_remotes_runs_and_not_the_projects_env_file(hub, token):
    repo = hub.create_repo("acme/shop")
    land(repo, {"junit": junit(add="pass")})
    propose(repo, {"junit": junit(add="fail")})
    workflow = (EXAMPLES / "pytest.yml").read_text()
    subprocess.run(["git", "init", "-q"], check=True)
    assert "Give --repo" in init(workflow, env=token).out
    subprocess.run(["git", "remote", "add", "origin", "git@127.0.0.1:acme/shop.git"], check=True)
    Path(".env").write_text("GITHUB_TOKEN=the-projects\nPARITYBOT_MAX_FILES=many\n")
    assert "Set GITHUB_TOKEN" in init(workflow).out
    done = init(workflow, env=token)
    assert done.status == 0 and "1 new test failure" in done.out and "To mend" not in done.out


def test_a_config_with_a_mistake_is_refused():
    init(BARE)
    Path(".github/paritybot.yml").write_text("suits: {}")
    done = run("init")
    assert (done.status, "did you mean 'suites'?" in done.err) == (2, True)


UPLOAD = "{uses: actions/upload-artifact@v7, if: always(), with: {name: '%s', path: junit.xml}}"
JUNIT = UPLOAD % "junit"
BY_OS = "strategy: {matrix: {os: [linux, macos]}}, "


def flow(on="[push, pull_request]", run="pytest", step="{}", job=""):
    return f"on: {on}\njobs:\n  test: {{{job}steps: [{{run: '{run}'}}, {step}]}}\n"


def beside(other):
    init(flow())
    Path(".github/workflows/other.yaml").write_text(other)


@pytest.mark.parametrize("branch", ["master", "trunk"])
def test_without_a_remote_the_default_branch_is_the_checkouts(branch):
    subprocess.run(["git", "init", "-q", "-b", branch], check=True)
    workflow = flow(f"{{push: {{branches: [{branch}]}}, pull_request: }}", step=JUNIT)
    assert "To mend" not in init("\ufeff" + workflow.replace("\n", "\r\n")).out


@pytest.mark.parametrize(
    ("on", "status", "said"),
    [
        ("{push: {branches: ['v/**']}, pull_request: {branches: ['v/*']}}", 0, "uploads junit"),
        ("{pull_request: {branches: [develop]}}", 1, 'branches: ["develop"]'),
        ("{push: {tags: ['v*']}, pull_request: }", 1, "list main in `branches` under `push:`"),
        ("{push: {branches-ignore: [main]}}", 1, "take main out of `branches-ignore`"),
        ("issue_comment", 0, "not read, since it runs only for issue_comment"),
    ],
)
def test_the_mend_fits_the_triggers(on, status, said):
    done = init(flow(on, step=JUNIT))
    assert (done.status, said in done.out) == (status, True), done.out


def test_another_workflow_may_run_the_tests_on_main():
    beside(flow("{push: {branches: [main]}}"))
    assert "does not run on main" not in init(flow("pull_request")).out
    assert "does not run on main" in init(flow("pull_request", "go test")).out


@pytest.mark.parametrize(
    "other",
    [
        flow("release"),
        flow("{push: {tags: ['v*']}, workflow_dispatch: }"),
        flow("[workflow_call, workflow_dispatch]", step=JUNIT),
        flow("pull_request", "mvn -B package -DskipTests"),
        flow("pull_request", "./gradlew build -x test"),
        flow("pull_request", "uv add pytest && tox -e lint"),
    ],
)
def test_a_workflow_that_tests_no_change_is_left_alone(other):
    beside(other)
    done = init(flow(step=JUNIT))
    assert (done.status, "other.yaml" in done.out) == (0, False), done.out


@pytest.mark.parametrize(
    ("workflow", "said"),
    [
        (flow(run="pnpm -r test"), "runs tests"),
        (flow(run="npx playwright test"), "--reporter=junit"),
        (flow(run="ruff check"), "warning  results        No results were found, and no workflow"),
        (flow(step=JUNIT, job="if: github.event_name != 'push', "), "only for pull requests"),
        (flow(step=JUNIT) + "  e2e: {steps: [{run: jest}]}", "name: junit-e2e\n"),
        (flow(job="strategy: {matrix: '${{ fromJSON(x) }}'}, "), "junit-${{ strategy.job-index }}"),
        (
            flow(run="pytest ${{ matrix.on.os }}", job="strategy: {matrix: {on: [{os: a}]}}, "),
            "name: junit-${{ matrix.on.os }}",
        ),
        (
            flow(
                step=UPLOAD % "junit-${{ matrix.os }}",
                job="strategy: {matrix: {include: [{os: a, py: 1}, {os: a, py: 2}]}}, ",
            ),
            "the other values that tell those jobs apart",
        ),
    ],
)
def test_the_advice_fits_the_job(workflow, said):
    assert said in init(workflow).out


@pytest.mark.parametrize("step", ["{}", JUNIT])
def test_each_call_of_a_matrix_needs_its_own_artifact(step):
    beside(flow("workflow_call", step=step))
    caller = flow(job=f"{BY_OS}uses: ./.github/workflows/other.yaml, ", run="")
    assert "junit-${{ inputs.NAME }}" in init(caller).out
