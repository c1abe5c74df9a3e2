"""The caller reads beside its readers, and takes the results in order."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.artifacts.pool import in_turn


@pytest.mark.parametrize("stays_free", [False, True])
def test_results_come_in_order_and_few_pile_up(stays_free, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    pick, begun = random.Random(0), []
    # The reader that takes the second job falls far behind.
    pauses = [0, 0.1, *(pick.random() / 1000 for _ in range(58))]

    def read(pause):
        begun.append(pause)
        time.sleep(pause)
        return threading.current_thread()

    with ThreadPoolExecutor(2) as pool:
        results = in_turn(read, enumerate(pauses), pool, stays_free=stays_free)
        taken = [(number, reader, len(begun) - number) for number, reader in results]
    numbers, readers, ahead = zip(*taken, strict=True)
    assert numbers == tuple(range(60))
    assert (threading.current_thread() in readers) != stays_free
    assert len(set(readers)) > 1 and max(ahead) < 15
