"""A server reads large artifacts in other processes."""

import os

from bot.artifacts.pool import start_readers
from tests.scenarios.story import land, propose, roll_up
from tests.support.bots import in_process_bot, listening
from tests.support.reports import junit


def test_a_server_leaves_one_core_free_while_it_reads(hub, tmp_path, monkeypatch):
    started = []

    def readers(*given):
        pool = start_readers(*given)
        started.append(len(pool._processes))
        return pool

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr("bot.artifacts.read.PARALLEL_BYTES", 0)
    monkeypatch.setattr("bot.artifacts.read.start_readers", readers)
    with in_process_bot(hub, tmp_path, {}) as bot, listening(hub, bot):
        repo = hub.create_repo("readers/shop", {})
        land(repo, {"junit-cuda": junit(add="pass"), "junit-rocm": junit(add="pass")})
        pull = propose(repo, {"junit-cuda": junit(add="pass"), "junit-rocm": junit(add="fail")})
        bot.settle(60)
    assert roll_up(pull) == "failure"
    assert set(started) == {1}
