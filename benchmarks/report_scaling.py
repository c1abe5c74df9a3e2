"""How the cost of a pull request's report grows with the history and with the platforms.

    python -m benchmarks.report_scaling

The cost is the bot's CPU time, without the stand-in's, for the cheapest of three pull requests
that follow a first one. It takes five minutes. Exits 1 if a target is missed.
"""

import sys
import tempfile
import threading
import time
from pathlib import Path

from handlers.demo.standin.server import running
from tests.scenarios.story import land, propose, roll_up
from tests.support.bots import in_process_bot, listening
from tests.support.faults import Wire
from tests.support.reports import junit, timings

TESTS, BENCHMARKS = 5000, 200


class TimedWire(Wire):
    """Counts the CPU time of the stand-in's threads, which share this process."""

    seconds, _lock = 0.0, threading.Lock()

    def wrap(self, app):
        wrapped = super().wrap(app)

        def timed(environ, start_response):
            began = time.thread_time()
            body = list(wrapped(environ, start_response))
            with self._lock:
                self.seconds += time.thread_time() - began
            return body

        return timed


def uploads(platforms, failing, shards=(1, 2)):
    found = {}
    for platform in range(platforms):
        for shard in shards:
            outcomes = {f"test_{shard}_{number}": "pass" for number in range(TESTS // 2)}
            outcomes[f"test_{shard}_{failing}"] = "fail"
            found[f"junit-gpu{platform}-{shard}-2"] = junit(**outcomes)
        seconds = {f"kernel_{number}": 1 + number for number in range(BENCHMARKS)}
        found[f"bench-gpu{platform}"] = timings(**seconds)
    return found


def cost(hub, wire, bot, history=10, platforms=2, lacking_a_shard=0):
    repo = hub.create_repo(f"scale/shop-{len(hub.repos)}")
    for number in range(history + lacking_a_shard):
        land(repo, uploads(platforms, number % 7, (1, 2) if number < history else (1,)))
        bot.settle()
    costs = []
    for _ in range(4):
        pull = propose(repo, uploads(platforms, failing=99))
        began = time.process_time() - wire.seconds
        bot.settle()
        costs.append(time.process_time() - wire.seconds - began)
        assert roll_up(pull) == "failure"
    return min(costs[1:])


def main():
    cases = {
        "ten times the history": ({"history": 100}, 11),
        "ten times the platforms": ({"platforms": 20}, 11),
        "main has lacked a shard for 20 runs": ({"lacking_a_shard": 20}, 2),
    }
    wire, missed = TimedWire(), False
    with (
        tempfile.TemporaryDirectory() as folder,
        running(wire.wrap) as hub,
        in_process_bot(hub, Path(folder)) as bot,
        listening(hub, bot),
    ):
        usual = cost(hub, wire, bot)
        print(f"10 runs of history, 2 platforms: {usual:.2f} s")
        for name, (shape, most) in cases.items():
            times = cost(hub, wire, bot, **shape) / usual
            print(f"{name}: {times:.1f} times (at most {most})")
            missed |= times > most
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
