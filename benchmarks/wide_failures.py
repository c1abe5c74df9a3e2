"""A broken fixture on a wide matrix, through the real server under a cap on memory.

    python benchmarks/wide_failures.py [--platforms 24] [--tests 10000] [CASE...]

wide    Every test fails on every platform, each with its own long traceback. It must be judged.
over    The errors are so long that the run passes PARITYBOT_MAX_RUN_BYTES. It must get a gap.
killed  As `wide`, under a cap that is too low. The check must say why it has no verdict.

The cap is on the worker with its readers. As the kernel would, the script kills the largest of
them whenever they pass it together. Exits 1 if a case ends otherwise than it should.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from handlers.demo.bot_process import running_bot
from handlers.demo.standin.server import running
from handlers.demo.standin.state import zipped
from tests.scenarios.story import land, propose, roll_up, summary

CONFIG = 'suites: {tests: {artifact: "junit-{platform}"}}'
FRAMES, LONG_ERROR = 16, 4000
# In MiB.
CAPS = {"wide": 1024, "over": 1536, "killed": 400}
# What each case's check must say.
SAYS = {
    "wide": "new test failures",
    "over": "PARITYBOT_MAX_RUN_BYTES",
    "killed": "for lack of memory",
}


def failure(rng, number, padding):
    frames = "".join(
        f"self = &lt;store.Runner object at 0x7f{rng.getrandbits(40):010x}&gt;, limit = {depth}\n"
        f"    def apply_{depth}(self, batch, *, limit=None):\n"
        f"&gt;       result = self.inner.gather(batch[{depth}], scale={rng.random():.5f})\n"
        f"src/store/gather.py:{(number * 31 + depth) % 900}: in apply_{depth}\n"
        for depth in range(FRAMES)
    )
    error = f"ValueError: field f{number:x} differs: {rng.random():.6f} != 1{' x' * (padding // 2)}"
    return f'<failure message="{error}">{frames}E       {error[:200]}</failure>'


def artifact(tests, fails=False, padding=0):
    rng = random.Random(1)
    cases = "".join(
        f'<testcase classname="tests.test_{n // 400}.TestCase{n // 25}" time="0.01" '
        f'name="test_gather_{n % 25 // 4}[float32-{n}]">'
        f"{failure(rng, n, padding) if fails else ''}</testcase>"
        for n in range(tests)
    )
    return zipped({"junit.xml": f'<testsuite name="pytest" tests="{tests}">{cases}</testsuite>'})


class Cap:
    def __init__(self, bot, mib):
        self._server, self._most = psutil.Process(bot.process.pid), mib
        self.peak = self.kills = 0

    def held(self):
        """Gives the MiB of the worker and of each process under it."""
        workers = [each for each in self._server.children() if "worker" in each.cmdline()]
        family = [each for worker in workers for each in (worker, *worker.children(True))]
        return {process: process.memory_info().rss / 2**20 for process in family}

    def enforce(self):
        with suppress(psutil.Error):
            held = self.held()
            self.peak = max(self.peak, sum(held.values()))
            if sum(held.values()) > self._most:
                max(held, key=held.get).kill()
                self.kills += 1
                time.sleep(0.5)


@contextmanager
def capped(bot, mib):
    cap, done = Cap(bot, mib), threading.Event()

    def watch():
        while not done.wait(0.03):
            cap.enforce()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield cap
    finally:
        done.set()


def play(case, options):
    names = [f"junit-gpu{number}" for number in range(options.platforms)]
    red = artifact(options.tests, True, LONG_ERROR if case == "over" else 0)
    pauses = {"PARITYBOT_RETRY_SECONDS": "1,1"}
    with (
        tempfile.TemporaryDirectory() as folder,
        running() as hub,
        running_bot(hub, Path(folder), extra=pauses) as bot,
    ):
        repo = hub.create_repo("wide/matrix", {".github/paritybot.yml": CONFIG})
        land(repo, dict.fromkeys(names, artifact(options.tests)))
        bot.settle()
        with capped(bot, CAPS[case]) as cap:
            began, before = time.monotonic(), sum(cap.held().values())
            pull = propose(repo, dict.fromkeys(names, red))
            bot.wait_for(lambda: roll_up(pull) not in (None, "in_progress"), 600)
            seconds = time.monotonic() - began
            bot.settle()
            time.sleep(2)
            after = sum(cap.held().values())
        said = summary(repo, pull.sha)
    print(
        f"{case}: {seconds:.0f} s, {cap.kills} kills at {CAPS[case]} MiB; {before:.0f} MiB before, "
        f"{cap.peak:.0f} at the peak and {after:.0f} after\n  {said.splitlines()[0]}",
        flush=True,
    )
    return SAYS[case] in said and bool(cap.kills) == (case == "killed")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--platforms", type=int, default=24)
    parser.add_argument("--tests", type=int, default=10_000)
    parser.add_argument("cases", nargs="*", default=list(SAYS), help=", ".join(SAYS))
    options = parser.parse_args()
    held = [play(case, options) for case in options.cases]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
