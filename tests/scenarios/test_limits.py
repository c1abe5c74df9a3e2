"""A bot with small limits never shows green for what it left unread."""

import random

import pytest

from benchmarks.hostile_inputs import CUSTOM, numbered, suite, zipped
from tests.scenarios.story import comment, finished, land, propose, roll_up
from tests.support.reports import junit

LIMITS = {
    "ARTIFACT_BYTES": "20KiB",
    "INFLATED_BYTES": "100KiB",
    "RUN_BYTES": "30KiB",
    "FILE_BYTES": "64KiB",
    "FILES": "10",
    "ARCHIVE_DEPTH": "2",
    "FILE_ITEMS": "500",
    "MEASUREMENTS": "5",
    "XML_DEPTH": "8",
    "LOG_BYTES": "2KiB",
}
GOOD = junit(add="pass")
BAD = {
    "larger than the limit of 20,480 bytes": {"a.bin": random.Random(0).randbytes(30_000)},
    "inflates past the limit of 102,400 bytes": {f"{n}.txt": "a" * 60_000 for n in "xy"},
    "larger than the limit of 65,536 bytes": {"a.txt": "a" * 70_000},
    "more than 10 files": {f"{n}.txt": "a" for n in range(10)},
    "nested more than 2 deep": {"a.zip": zipped({"b.zip": zipped({"c": b"c"})})},
    "limit of 500 tags": {"a.xml": suite(b"<a/>" * 501)},
    "limit of 5 measurements": {"a.json": numbered(CUSTOM, 6)},
    "nested more than 8 deep": {"a.xml": suite(b"<a>" * 9 + b"</a>" * 9)},
}


pytestmark = [
    pytest.mark.settings(**{f"PARITYBOT_MAX_{name}": n for name, n in LIMITS.items()}),
    pytest.mark.baselines_only,
]


@pytest.fixture(autouse=True)
def baseline(repo):
    land(repo, {"test-results": GOOD})


@pytest.mark.parametrize("said", BAD)
def test_an_artifact_past_a_limit_needs_action(bot, repo, said):
    pull = propose(repo, {"test-results": GOOD | BAD[said]})
    bot.settle(60)
    assert roll_up(pull) == "action_required"
    assert said in comment(pull) and "PARITYBOT_MAX_" in comment(pull)


@pytest.mark.parametrize("name", ["test-results", "output"])
def test_artifacts_that_pass_the_limit_only_together_need_action(bot, repo, name):
    large = junit(add="pass", **{f"test_{number}": "pass" for number in range(100)})
    pull = propose(repo, {f"{name}-{platform}": large for platform in ("cuda", "rocm", "cpu")})
    bot.settle(60)
    assert roll_up(pull) == "action_required"
    assert "limit of 30,720 bytes (PARITYBOT_MAX_RUN_BYTES)" in comment(pull)


def test_of_a_long_log_the_end_is_read(bot, repo):
    pull = repo.open_pull("long-log")
    run = pull.start_run()
    log = "first.c:1:1: error: early\n" + "compiling\n" * 1000 + "last.c:1:1: error: late\n"
    run.job("build", "failure", log=log)
    finished(run, {"test-results": GOOD})
    bot.settle(60)
    assert "last.c" in comment(pull) and "first.c" not in comment(pull)
