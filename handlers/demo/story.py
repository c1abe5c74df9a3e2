"""What happens on the stand-in in the demo: sample pull requests, or one with the user's files."""

import random
import zipfile
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bot.artifacts.archives import Entry
from bot.artifacts.local import LocalArtifact, find_artifacts
from bot.config.load import CONFIG_PATH
from bot.model.limits import Limits
from bot.model.manifest import Label
from bot.model.notices import UserError
from bot.store.repositories import Store
from handlers.demo import history, samples
from handlers.demo.history import DAYS, FLAKY_ERROR, FLAKY_TEST
from handlers.demo.standin.hub import Hub
from handlers.demo.standin.state import Files, Pull, Repo, Run, zipped

REPO = "demo/kernels"
# These days' runs go through the stand-in: the baseline, and the baseline's own.
_LIVE_DAYS = (DAYS - 2, DAYS - 1)
_QUIET_DAYS = 9
_A_LITTLE_SLOWER = {("kl_div", "(8, 512, 4096)"): 1.08}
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
_JOB_ERRORS = {
    "build": ("make", "src/svd.cc:41:9: error: 'rank' was not declared in this scope"),
    "lint": ("ruff check", "kernels/svd.py:3:8: F401 `os` imported but unused"),
}
_SKIPPED_TEST = ("linalg", "test_batched_float32")


def sample_pull_request(
    hub: Hub, store: Store, settle: Callable[[], None]
) -> tuple[Pull, Callable[[], None]]:
    """Opens one from a fork, which breaks a test on one GPU, skips another, and slows a kernel.

    The function that comes with it adds the earlier weeks' reports to the dashboard.
    """
    repo = hub.create_repo(REPO, {CONFIG_PATH: samples.CONFIG, **samples.SOURCES})
    today = repo.clock
    repo.commits[repo.branches["main"]].date = today - timedelta(days=DAYS + 1)
    for day in range(DAYS):
        repo.clock = today - timedelta(days=DAYS - day)
        sha = repo.commit()
        if day == history.BREAKING_DAY:
            _squashed(repo, sha, "cache-fft-plans", "ada")
    own, earlier = store.of(repo.id), history.earlier_runs(repo, hub.url)
    for each in earlier:
        if each.run.standalone or each.day not in _LIVE_DAYS:
            history.remember(own, each.run, each.results)
    commits = repo.commits[repo.branches["main"]].ancestry()[:DAYS][::-1]
    for day in _LIVE_DAYS:
        repo.clock = commits[day].date
        _test_and_measure(repo.start_run(sha=commits[day].sha), day, {}, {}).finish()
    settle()

    repo.clock = datetime.now(UTC) - timedelta(hours=1)
    pull = repo.open_pull("faster-svd", fork=repo.fork("contributor"), author="contributor")
    mi350 = {
        ("linalg", "test_batched_float32"): (
            "failure",
            "AssertionError: Tensor-likes are not close!",
        ),
        ("linalg", "test_backward_bfloat16"): ("skipped", "skipIfRocm: not ported yet"),
    }
    slower = {("kl_div", "(8, 512, 4096)"): 1.29, ("softmax", "(8, 2048, 8192)"): 0.8}
    _test_and_measure(pull.start_run(), DAYS, {"mi350": mi350}, slower).finish()
    return pull, lambda: history.add_to_dashboard(own, repo, earlier)


def _squashed(repo: Repo, sha: str, branch: str, author: str) -> None:
    """Adds the pull request that this commit of main came from, without announcing it."""
    number, head = len(repo.issues) + 1, repo.commit(branch)
    pull = Pull(repo, number, author, head_repo=repo, branch=branch, base="main", sha=head)
    pull.state, pull.merged_as, repo.issues[number] = "closed", sha, pull


def _test_and_measure(
    run: Run,
    day: int,
    outcomes: Mapping[str, samples.Outcomes],
    slower: Mapping[tuple[str, str], float],
) -> Run:
    for platform in samples.PLATFORMS:
        own = {**history.outcomes_on_main(platform, day), **outcomes.get(platform, {})}
        for shard in (1, 2):
            lines = [
                f"FAILED tests/test_{module}.py::{name} - {message}"
                for (module, name), (kind, message) in own.items()
                if kind == "failure" and samples.SHARDS[module] == shard
            ]
            log = samples.job_log("pytest", *lines) if lines else ""
            run.job(f"test ({platform}, shard {shard})", "failure" if lines else "success", log=log)
            run.upload(f"test-results-{platform}-{shard}-2", samples.junit_files(shard, own))
    if day in history.FAULTS:
        runner, line = history.FAULTS[day]
        log = samples.job_log("make examples", line)
        run.job("examples", "failure", log=log, runner=runner, step="Run the examples")
    run.job("benchmark (mi350)")
    run.upload("benchmark-results-mi350", history.benchmarks_on_main(day, slower))
    return run


def pull_request_with_reruns(hub: Hub, store: Store, settle: Callable[[], None]) -> Pull:
    """Opens one in which a known flake fails and a kernel seems slower. Only the latter repeats."""
    repo = hub.create_repo("demo/transformer", {CONFIG_PATH: "rerun: [flaky, suspects]"})
    for day in range(_QUIET_DAYS - 1):
        past = history.earlier_run(
            f"{hub.url}/{repo.full_name}", repo.commit(), repo.tick(), "ci.yml"
        )
        uploads = {
            "tests": {Label(): _flaky_report("flaky" if day == 3 else "")},
            "benchmarks": {Label(): samples.benchmark_files(random.Random(day), {})},
        }
        history.remember(store.of(repo.id), past, history.results_of(uploads))
    run = repo.start_run(sha=repo.commit())
    _test(run, "")
    _measure(run, _QUIET_DAYS - 1, {})
    run.finish()
    settle()
    pull = repo.open_pull("fused-loss")
    run = pull.start_run()
    _test(run, "failure")
    _measure(run, _QUIET_DAYS, _A_LITTLE_SLOWER)
    while run.status != "completed":
        run.finish()
        settle()
        asked_for = run.restarts[-1] if run.status != "completed" else []
        if "test" in asked_for:
            _test(run, "")
        if "benchmark" in asked_for:
            _measure(run, _QUIET_DAYS + run.attempt, _A_LITTLE_SLOWER)
    return pull


def _test(run: Run, outcome: str) -> None:
    failed = outcome == "failure"
    log = samples.job_log(
        "pytest", f"FAILED tests/test_attention.py::{FLAKY_TEST[1]} - {FLAKY_ERROR}"
    )
    run.job("test", "failure" if failed else "success", log=log if failed else "")
    run.upload("test-results", _flaky_report(outcome))


def _flaky_report(outcome: str) -> Files:
    outcomes = {FLAKY_TEST: (outcome, FLAKY_ERROR)} if outcome else {}
    return samples.junit_files(samples.SHARDS[FLAKY_TEST[0]], outcomes)


def _measure(run: Run, seed: int, slower: dict[tuple[str, str], float]) -> None:
    run.job("benchmark")
    run.upload("benchmark-results", samples.benchmark_files(random.Random(seed), slower))


def pull_requests_with_no_config(hub: Hub, settle: Callable[[], None]) -> dict[str, Pull]:
    """Gives pull requests that a gate can get wrong, by what each of them does."""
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
    _run_jobs(propose("Skips a test", tests).start_run(), {_SKIPPED_TEST: ("skipped", "too slow")})
    settle()
    return pulls


def _run_jobs(run: Run, outcomes: samples.Outcomes | None = None, failing: str = "") -> None:
    for job, (command, error) in _JOB_ERRORS.items():
        log = samples.job_log(command, error) if job == failing else ""
        run.job(job, "failure" if log else "success", log=log, step=command)
    run.job("test", "skipped" if failing == "build" else "success")
    if failing != "build":
        run.upload("junit", samples.junit_files(samples.SHARDS[_SKIPPED_TEST[0]], outcomes or {}))
    run.finish()


def own_pull_request(hub: Hub, base: Path, head: Path) -> Pull:
    repo = hub.create_repo(REPO)
    upload_path(repo.start_run(), base).finish()
    pull = repo.open_pull()
    upload_path(pull.start_run(), head).finish()
    return pull


def upload_path(run: Run, path: Path) -> Run:
    """Uploads the artifacts that the command line would find at this path."""
    artifacts = find_artifacts(path, (), Limits())
    for artifact in [each for each in artifacts if each.entries or each.gaps] or artifacts:
        name, label = artifact.place.rpartition("/")[2] or "results", artifact.label
        if label.pytorch and label.shard:
            prefix = f"{label.platform} / " if label.platform else ""
            job = run.job(f"{prefix}test ({label.group}, {label.shard}, {label.shards})")
            name = f"test-reports-test-{label.group}-{label.shard}-{label.shards}_{job.id}.zip"
        try:
            run.upload(name, _content(path, artifact, len(artifacts) == 1))
        except (OSError, zipfile.BadZipFile) as error:
            raise UserError(f"{path / artifact.place}: {error}") from None
    return run


def _content(path: Path, artifact: LocalArtifact, alone: bool) -> bytes:
    """Gives the artifact as a zip. One that is a zip already goes as it is, damaged or not."""
    whole = path / artifact.place
    is_zip = all(entry.member is not None for entry in artifact.entries)
    if whole.is_file() and is_zip and (artifact.place or alone):
        return whole.read_bytes()
    if whole.is_file() and not is_zip:
        # A table's group is its file's name, and two single files are meant for each other.
        return zipped({f"results{whole.suffix}": whole.read_bytes()})
    return zipped({e.name.removeprefix(f"{artifact.place}/"): _read(e) for e in artifact.entries})


def _read(entry: Entry) -> bytes:
    if entry.member is None:
        return Path(entry.path).read_bytes()
    with zipfile.ZipFile(entry.path) as archive:
        return archive.read(archive.infolist()[entry.member])
