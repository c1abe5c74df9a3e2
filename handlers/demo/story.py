"""What happens on the stand-in during the demo."""

import random
from collections.abc import Callable, Mapping
from pathlib import Path

from bot.config.load import CONFIG_PATH
from handlers.demo import samples
from handlers.demo.standin.hub import Hub
from handlers.demo.standin.state import Pull, Run
from handlers.demo.uploads import upload_path

REPO = "demo/kernels"
_BROKEN_ON_MAIN = {("fft", "test_large_float16"): ("failure", "RuntimeError: cuFFT plan failed")}
_PAST_RUNS = 12


def sample_pull_request(hub: Hub, settle: Callable[[], None]) -> Pull:
    """From a fork: it breaks a test on one GPU, skips another, and slows a kernel."""
    rng = random.Random(7)
    repo = hub.create_repo(REPO, {CONFIG_PATH: samples.CONFIG, **samples.SOURCES})
    for _ in range(_PAST_RUNS):
        repo.commit()
        _test_and_measure(repo.start_run(), rng, {"cuda": _BROKEN_ON_MAIN}, {}).finish()
    settle()

    pull = repo.open_pull("faster-svd", fork=repo.fork("contributor"), author="contributor")
    mi350 = {
        ("linalg", "test_batched_float32"): (
            "failure",
            "AssertionError: Tensor-likes are not close!",
        ),
        ("linalg", "test_backward_bfloat16"): ("skipped", "skipIfRocm: not ported yet"),
    }
    slower = {("kl_div", "(8, 512, 4096)"): 1.29, ("softmax", "(8, 2048, 8192)"): 0.8}
    _test_and_measure(
        pull.start_run(), rng, {"cuda": _BROKEN_ON_MAIN, "mi350": mi350}, slower
    ).finish()
    return pull


def own_pull_request(hub: Hub, base: Path, head: Path) -> Pull:
    repo = hub.create_repo(REPO)
    upload_path(repo.start_run(), base).finish()
    pull = repo.open_pull()
    upload_path(pull.start_run(), head).finish()
    return pull


def _test_and_measure(
    run: Run,
    rng: random.Random,
    outcomes: Mapping[str, samples.Outcomes],
    slower: Mapping[tuple[str, str], float],
) -> Run:
    for platform in samples.PLATFORMS:
        own = {**samples.standing_skips(platform), **outcomes.get(platform, {})}
        for shard in (1, 2):
            lines = [
                f"FAILED tests/test_{module}.py::{name} - {message}"
                for (module, name), (kind, message) in own.items()
                if kind == "failure" and samples.SHARDS[module] == shard
            ]
            log = samples.job_log("pytest", *lines) if lines else ""
            run.job(f"test ({platform}, shard {shard})", "failure" if lines else "success", log=log)
            run.upload(f"test-results-{platform}-{shard}-2", samples.junit_files(shard, own))
    run.job("benchmark (mi350)")
    run.upload("benchmark-results-mi350", samples.benchmark_files(rng, slower))
    return run
