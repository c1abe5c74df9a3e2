"""A repository with no config for the demo, and pull requests that a gate can get wrong."""

from collections.abc import Callable

from handlers.demo import samples
from handlers.demo.standin.hub import Hub
from handlers.demo.standin.state import Files, Pull, Run

_WORKFLOW = """\
on:
  push: {branches: [main]}
  pull_request: {paths-ignore: ["**.md"]}
jobs:
  build: {}
  lint: {}
  test:
    needs: build
    steps: [{uses: actions/upload-artifact@v4, with: {name: junit}}]
"""
_ERRORS = {
    "build": ("make", "src/svd.cc:41:9: error: 'rank' was not declared in this scope"),
    "lint": ("ruff check", "kernels/svd.py:3:8: F401 `os` imported but unused"),
}
_TEST = ("linalg", "test_batched_float32")


def pull_requests_with_no_config(hub: Hub, settle: Callable[[], None]) -> dict[str, Pull]:
    """Each pull request, by what it does."""
    repo = hub.create_repo("demo/solver", {".github/workflows/ci.yml": _WORKFLOW})
    _run_jobs(repo.start_run())
    pulls: dict[str, Pull] = {}

    def propose(what: str, files: Files) -> Pull:
        pulls[what] = repo.open_pull(f"change-{len(pulls)}", files)
        return pulls[what]

    code, tests = {"src/svd.cc": "changed"}, {"tests/test_linalg.py": "changed"}
    _run_jobs(propose("Changes code and breaks nothing", code).start_run())
    propose("Changes only the docs, which a path filter leaves out", {"README.md": "changed"})
    propose("Changes code, and its workflow never starts", code)
    _run_jobs(propose("Does not compile, so no test runs", code).start_run(), failing="build")
    _run_jobs(propose("Passes the tests, and fails the lint", code).start_run(), failing="lint")
    elsewhere = propose("Passes here, and fails on Buildkite", code)
    repo.set_status(elsewhere.sha, "buildkite/solver", "failure", "Build #12 failed")
    _run_jobs(elsewhere.start_run())
    _run_jobs(propose("Skips a test", tests).start_run(), {_TEST: ("skipped", "too slow")})
    settle()
    return pulls


def _run_jobs(run: Run, outcomes: samples.Outcomes | None = None, failing: str = "") -> None:
    for job, (command, error) in _ERRORS.items():
        log = samples.job_log(command, error) if job == failing else ""
        run.job(job, "failure" if log else "success", log=log, step=command)
    run.job("test", "skipped" if failing == "build" else "success")
    if failing != "build":
        run.upload("junit", samples.junit_files(samples.SHARDS[_TEST[0]], outcomes or {}))
    run.finish()
