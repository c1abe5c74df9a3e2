"""A second pull request for the demo, whose doubts the bot settles by running jobs again."""

import random
from collections.abc import Callable

from bot.config.load import CONFIG_PATH
from handlers.demo import samples
from handlers.demo.standin.hub import Hub
from handlers.demo.standin.state import Pull, Run

_RUNS_ON_MAIN = 9
_TEST = ("attention", "test_backward_float16")
_ERROR = "AssertionError: results differ between two launches"
_SLOWER = {("kl_div", "(8, 512, 4096)"): 1.08}


def doubtful_pull_request(hub: Hub, settle: Callable[[], None]) -> Pull:
    """A known flake fails, and a kernel seems a little slower. Only the slowdown repeats."""
    repo = hub.create_repo("demo/transformer", {CONFIG_PATH: "rerun: [flaky, suspects]"})
    for day in range(_RUNS_ON_MAIN):
        repo.commit()
        run = repo.start_run()
        _test(run, "flaky" if day == 3 else "")
        _measure(run, day, {})
        run.finish()
    settle()
    pull = repo.open_pull("fused-loss")
    run = pull.start_run()
    _test(run, "failure")
    _measure(run, _RUNS_ON_MAIN, _SLOWER)
    while run.status != "completed":
        run.finish()
        settle()
        asked_for = run.restarts[-1] if run.status != "completed" else []
        if "test" in asked_for:
            _test(run, "")
        if "benchmark" in asked_for:
            _measure(run, _RUNS_ON_MAIN + run.attempt, _SLOWER)
    return pull


def _test(run: Run, outcome: str) -> None:
    failed = outcome == "failure"
    log = samples.job_log("pytest", f"FAILED tests/test_attention.py::{_TEST[1]} - {_ERROR}")
    run.job("test", "failure" if failed else "success", log=log * failed)
    outcomes = {_TEST: (outcome, _ERROR)} if outcome else {}
    run.upload("test-results", samples.junit_files(samples.SHARDS[_TEST[0]], outcomes))


def _measure(run: Run, seed: int, slower: dict[tuple[str, str], float]) -> None:
    run.job("benchmark")
    run.upload("benchmark-results", samples.benchmark_files(random.Random(seed), slower))
