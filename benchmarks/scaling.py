"""Each feature through each interface, at a usual size and at ten times that.

    python -m benchmarks.scaling [--tests 10000]

The times are CPU seconds in one process, so they leave out its start-up and include the GitHub
stand-in. Exits 1 if one grows faster than its input.
"""

import argparse
import os
import sys
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.mixed_project import benchmark_files, junit_files, log
from handlers.app import create_app
from handlers.demo.standin.hub import Token
from handlers.server_settings import load_settings
from tests.scenarios.story import land, propose, roll_up, say
from tests.support import cli
from tests.support.bots import in_process_bot, listening
from tests.support.jobs import start_job
from tests.support.nearby import running_nearby
from tests.support.reports import write

MOST_GROWTH = 11
CONFIG = {".github/paritybot.yml": "suites: {tests: {reference: cuda}, benchmarks: {}}"}
RUNS = 6


class Times(dict):
    @contextmanager
    def of(self, name):
        began = sum(os.times()[:4])
        yield
        self[name] = sum(os.times()[:4]) - began

    def command(self, name, *words, env=None):
        with self.of(name):
            done = cli.run(*words, env=env)
        assert done.status in (0, 1), f"{name}: {done.out[:500]}{done.err}"


def uploads(tests, seed, bugs=0):
    reports = {f"junit-{each}": junit_files(tests, each, bugs) for each in ("cuda", "rocm")}
    return reports | {"bench-rocm": benchmark_files(tests // 50, seed)}


def command_line(times, tests, folder):
    def saved(name, artifacts):
        files = {f"{a}/{file}": text for a, own in artifacts.items() for file, text in own.items()}
        return write(folder / name, files)

    base, head = saved("base", uploads(tests, 0)), saved("head", uploads(tests, 1, bugs=1))
    runs = [saved(f"run{n}", {"bench": benchmark_files(tests // 50, n)}) for n in range(22)]
    history = [f"--history={run}" for run in runs[2:]]
    sides = [f"{each}={head / f'junit-{each}'}" for each in ("cuda", "rocm")]
    job = write(folder, {"job.log": log(tests)}) / "job.log"
    times.command("`read`", "read", head)
    times.command("`compare`", "compare", base, head)
    times.command("`compare --out`", "compare", base, head, "--out", folder / "compared")
    times.command("`compare`, 20 runs of benchmarks", "compare", *runs[:2], *history)
    times.command("`parity --out`", "parity", *sides, "--out", folder / "parity")
    times.command("`triage`", "triage", job)


def on_github(times, tests, folder, hub, bot):
    repo = hub.create_repo(f"size-{tests}/shop", CONFIG)
    for seed in range(RUNS):
        land(repo, uploads(tests, seed))
        with times.of("The App: a push to main"):
            bot.settle()
    changed = uploads(tests, RUNS, bugs=1)
    pull = propose(repo, changed)
    with times.of("The App: a pull request"):
        bot.settle()
    assert roll_up(pull) == "failure"
    with times.of("The App: `/parity why`"):
        say(bot, pull, "/parity why")
    pages(times, bot, f"/{repo.full_name}", pull.sha)

    hub.delivering = False
    hub.tokens["personal"] = Token(None, datetime.now(UTC) + timedelta(hours=1))
    env = {"GITHUB_API_URL": hub.url, "GITHUB_TOKEN": "personal"}
    times.command("`report`", "report", f"{hub.url}/{repo.full_name}/pull/{pull.number}", env=env)
    run = pull.start_run()
    for name, files in changed.items():
        run.upload(name, files)
    times.command("The Action", "ci", "--wait", 0, env=start_job(hub, folder, run, pull).env)
    hub.delivering = True


def pages(times, bot, repo, sha):
    client, report = (
        create_app(load_settings(bot.environment)).test_client(),
        f"reports/commit/{sha}",
    )
    paths = {
        "the overview": repo,
        "a report": f"{repo}/{report}",
        "its tests": f"{repo}/{report}/tests",
        "the backlog": f"{repo}/backlog",
        "the benchmarks": f"{repo}/benchmarks",
    }
    for what, path in paths.items():
        for name, prefix in (("The dashboard", ""), ("The API", "/api/v1/repos")):
            with times.of(f"{name}: {what}"):
                answer = client.get(prefix + path)
            assert answer.status_code == 200, (prefix + path, answer.status_code)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tests", type=int, default=10_000, help="on each of two platforms")
    tests, measured = parser.parse_args().tests, []
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_nearby() as hub,
        in_process_bot(hub, Path(scratch)) as bot,
        listening(hub, bot),
    ):
        # The first round only loads the libraries.
        for size in (200, tests, 10 * tests):
            measured.append(times := Times())
            command_line(times, size, Path(scratch, str(size)))
            on_github(times, size, Path(scratch, str(size)), hub, bot)
    _, usual, large = measured
    growth = {name: large[name] / max(usual[name], 0.01) for name in usual}
    print(f"| | {tests:,} tests | {10 * tests:,} | Growth |\n|---|--:|--:|--:|")
    for name, times in growth.items():
        print(f"| {name} | {usual[name]:.2f} s | {large[name]:.2f} s | {times:.1f} |")
    return int(max(growth.values()) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
