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
