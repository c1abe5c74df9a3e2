"""How much a worker that reads PyTorch-sized artifacts slows the webhook.

    python benchmarks/busy_worker.py [--tests N]

The real server runs against the GitHub stand-in. Deliveries that it must store are timed while it
is idle, and again while it reports on a pull request with two platforms and their baselines.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from parity_speed import generate

from handlers.demo.bot_process import running_bot
from handlers.demo.standin.server import running
from handlers.demo.story import upload_path

PAUSE_SECONDS = 0.25
IDLE_DELIVERIES = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=400_000)
    tests = parser.parse_args().tests
    with tempfile.TemporaryDirectory() as scratch, running() as hub:
        tree = generate(Path(scratch, "tree"), tests, zips=True)
        config = {".github/paritybot.yml": "suites: {tests: {reference: cuda}}"}
        repo = hub.create_repo("bench/large", config)
        upload_path(repo.start_run(), tree).finish()
        pull = repo.open_pull()
        upload_path(pull.start_run(), tree).finish()
        large = hub.deliveries[-1]
        hub.create_repo("bench/small").open_pull()
        small = hub.deliveries[-1]

        def latency() -> float:
            time.sleep(PAUSE_SECONDS)
            start = time.perf_counter()
            status = hub.send(small.event, small.payload) and hub.attempts[-1].status
            if status != 202:
                raise SystemExit(f"the webhook answered {status}")
            return 1000 * (time.perf_counter() - start)

        with running_bot(hub, Path(scratch)) as bot:
            latency()
            bot.settle()
            idle = [latency() for _ in range(IDLE_DELIVERIES)]
            hub.deliver(large)
            start, busy = time.perf_counter(), []
            while not pull.comments and time.perf_counter() - start < 600:
                busy.append(latency())
            print(f"comment after {time.perf_counter() - start:.0f} s:")
            print(pull.comments[0].body.partition("\n")[0])
    for name, times in (("idle", idle), ("busy", busy)):
        print(f"{name}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")
    print(f"busy over idle, by median: {statistics.median(busy) / statistics.median(idle):.1f}")


if __name__ == "__main__":
    main()
