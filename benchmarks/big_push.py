"""One push to a PyTorch-sized repository, through the real server.

    python benchmarks/big_push.py [--tests N] [--tree DIR] [--green] [--calls] [--skip-crowd]

Twelve workflows end in turn, with 219 jobs and 79 artifacts. Two hold the tests of
`parity_tree.py`, one platform each, and the other ten hold four small reports each. Main has had
two pushes before: one with no results, and one like this with one test of each report under another
name. A floor is the CPU time that one process takes to parse the push's XML. Exits 1 if a target is
missed.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.parity_speed import FLOOR, generate
from handlers.demo.bot_process import running_bot
from handlers.demo.samples import job_log
from handlers.demo.standin.server import running
from tests.scenarios.story import finished, first_line, land, roll_up
from tests.support.faults import Wire
from tests.support.reports import junit

CONFIG = """
suites:
  torch: {artifact: "test-reports-*", reference: cuda}
  tools: {artifact: "junit-{platform}-{shard}-{shards}"}
"""
WORKFLOW = "{on: [push, pull_request], jobs: {test: {}}}"
JOBS, SMALL_WORKFLOWS, SMALL_ARTIFACTS = 219, 10, 4
SHARD = re.compile(r"test-reports-test-(\w+)-(\d+)-(\d+)")
TARGETS = {
    "counted API calls": 130,
    "CPU for the push, in floors": 8,
    "peak memory, in MiB": 1100,
    "CPU for another App's check, in floors": 0.2,
    "peak memory for four at once, in MiB": 1600,
}


def with_tests_renamed(tree, folder):
    for path in tree.glob("*_xml/*.zip"):
        copy = folder / path.relative_to(tree)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                new.writestr(name, old.read(name).replace(b' name="test_', b' name="test_old_', 1))
    return folder


def big_workflow(run, tree, platform, green):
    for number, path in enumerate(sorted((tree / f"{platform}_xml").glob("*.zip"))):
        group, shard, shards = SHARD.match(path.name).groups()
        log = job_log("pytest", "FAILED test_ops.py::test_add - AssertionError: not close")
        name = f"{platform} / test ({group}, {shard}, {shards}, gpu)"
        fails = not number and not green
        job = run.job(name, "failure" if fails else "success", log=log * fails)
        run.upload(
            f"test-reports-test-{group}-{shard}-{shards}-gpu_{job.id}.zip", path.read_bytes()
        )


def small_workflow(run, number, jobs):
    for job in range(jobs):
        run.job(f"check {job}")
    for shard in range(1, SMALL_ARTIFACTS + 1):
        outcomes = {f"test_{number}_{shard}_{test}": "pass" for test in range(20)}
        run.upload(f"junit-tool{number}-{shard}-{SMALL_ARTIFACTS}", junit(**outcomes))


def push(start_run, tree, green):
    """Starts the runs, and then yields each as it is ready to end."""
    small = [start_run(workflow=f"small{number}.yml") for number in range(SMALL_WORKFLOWS)]
    big = {platform: start_run(workflow=f"{platform}.yml") for platform in ("cuda", "rocm")}
    yield None
    jobs = JOBS - len(list(tree.glob("*_xml/*.zip")))
    for number, run in enumerate(small):
        small_workflow(run, number, len(range(number, jobs, SMALL_WORKFLOWS)))
        yield run
        # The large ones end early, so that every later event meets their results.
        if platform := {1: "cuda", 3: "rocm"}.get(number):
            big_workflow(big[platform], tree, platform, green)
            yield big[platform]


def play(bot, pushes):
    for runs in zip(*pushes, strict=True):
        for run in filter(None, runs):
            run.finish()
        bot.settle()


class Usage:
    """Of the server and every process under it."""

    def __init__(self, bot):
        self._root, self.seconds, self.mib = psutil.Process(bot.process.pid), 0, 0

    def cpu(self):
        return sum(sum(process.cpu_times()[:4]) for process in self._family())

    def sample(self):
        with suppress(psutil.Error):
            self.mib = max(self.mib, sum(p.memory_info().rss for p in self._family()) / 2**20)

    def _family(self):
        return [self._root, *self._root.children(recursive=True)]


@contextmanager
def measured(bot):
    usage, done = Usage(bot), threading.Event()

    def watch():
        while not done.wait(0.05):
            usage.sample()

    before = usage.cpu()
    threading.Thread(target=watch, daemon=True).start()
    yield usage
    done.set()
    usage.seconds = usage.cpu() - before


def floor_seconds(tree):
    def once():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", FLOOR, str(tree)], check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    return min(once(), once())


def small_push(hub, bot, folder):
    """For comparison: one workflow, and 2,000 tests on each of two platforms."""
    report = junit(**{f"test_{number}": "pass" for number in range(2000)})
    repo = hub.create_repo("small/shop")
    uploads = {"junit-cuda": report, "junit-rocm": report}
    land(repo, uploads)
    bot.settle()
    installation, stored = hub.installations[repo.installation_id], size_of(folder)

    def calls_for(pushed):
        before = installation.calls
        run = pushed().start_run()
        bot.settle()
        finished(run, uploads)
        bot.settle()
        return installation.calls - before

    with measured(bot) as usage:
        first = calls_for(repo.open_pull)
    stored = size_of(folder) - stored
    new = calls_for(lambda: repo.open_pull("another"))
    *_, pull = repo.pulls()
    later = calls_for(lambda: pull.push() and pull)
    print(
        f"a small repository's push: {usage.seconds:.1f} s of CPU, {usage.mib:.0f} MiB of memory, "
        f"{stored:.2f} MiB stored; {first} counted calls for its first pull request, {new} for "
        f"the next, and {later} for a later push to that"
    )


def measure(tree, folder, options):
    floor, wire = floor_seconds(tree), Wire()
    with running(wire.wrap) as hub, running_bot(hub, folder) as bot:
        small_push(hub, bot, folder)
        names = ["cuda", "rocm", *(f"small{number}" for number in range(SMALL_WORKFLOWS))]
        files = {f".github/workflows/{name}.yml": WORKFLOW for name in names}
        repo = hub.create_repo("big/torch", {".github/paritybot.yml": CONFIG, **files})
        installation = hub.installations[repo.installation_id]
        for name in names:
            repo.start_run(workflow=f"{name}.yml").finish()
        repo.commit()
        play(bot, [push(repo.start_run, with_tests_renamed(tree, folder / "main"), options.green)])
        calls, seen, stored, began = (
            installation.calls,
            len(wire.calls),
            size_of(folder),
            time.monotonic(),
        )
        with measured(bot) as usage:
            pull = repo.open_pull()
            play(bot, [push(pull.start_run, tree, options.green)])
        print(f"floor {floor:.1f} s; the push took {time.monotonic() - began:.0f} s")
        print(f"it stored {size_of(folder) - stored:.0f} MiB, and ended as {first_line(pull)}")
        assert roll_up(pull) != "in_progress"
        state = roll_up(pull)
        figures = [installation.calls - calls, usage.seconds / floor, usage.mib]
        if options.calls:
            counted = (
                f"{c.line} {' '.join(c.request.args)}"
                for c in wire.calls[seen:]
                if c.response.status_code != 304
            )
            for line, count in Counter(
                re.sub(r"\w*\d{3}\w*", "N", c) for c in counted
            ).most_common():
                print(f"  {count:3} {line}")
        with measured(bot) as usage:
            # A check that passes would only be answered at the next half minute.
            repo.other_check(pull.sha, "license", "failure", {"title": "Missing", "summary": ""})
            bot.settle()
        figures.append(usage.seconds / floor)
        if not options.skip_crowd:
            calls = installation.calls
            with measured(bot) as usage:
                pulls = [repo.open_pull(f"change-{number}") for number in range(4)]
                play(bot, [push(each.start_run, tree, options.green) for each in pulls])
                # `settle` does not wait for the tasks that were put off for lack of memory.
                bot.wait_for(lambda: "in_progress" not in map(roll_up, pulls), 120)
            print(f"four more at once: {(installation.calls - calls) / 4:.0f} counted calls each")
            states = [roll_up(each) for each in pulls]
            assert states == [state] * 4, (states, figures)
            figures.append(usage.mib)
    return figures


def size_of(folder):
    return (
        sum(path.stat().st_size for path in (folder / "results").rglob("*") if path.is_file())
        / 2**20
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tests", type=int, default=400_000)
    parser.add_argument("--tree", type=Path, help="made earlier by parity_tree.py --zips")
    parser.add_argument("--calls", action="store_true", help="list the counted calls")
    parser.add_argument("--skip-crowd", action="store_true", help="leave out the four at once")
    parser.add_argument("--green", action="store_true", help="every job succeeds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tree = options.tree or generate(Path(scratch, "tree"), options.tests, zips=True)
        figures = list(zip(TARGETS.items(), measure(tree, Path(scratch), options), strict=False))
    for (name, target), figure in figures:
        print(f"{name}: {figure:,.2f} (at most {target:,})")
    return int(any(figure > target for (_, target), figure in figures))


if __name__ == "__main__":
    sys.exit(main())
