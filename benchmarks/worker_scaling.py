"""Two workers against one on PostgreSQL, and the API calls that a pull request costs.

python -m benchmarks.worker_scaling
"""

import argparse
import tempfile
import time
from pathlib import Path

from tests.scenarios.story import comment, finished, land, propose, roll_up
from tests.support.databases import running_postgres
from tests.support.deployment import deployment
from tests.support.reports import junit

# The lowest that GitHub allows an installation, in calls and in things created.
CALLS_AN_HOUR, CREATIONS_AN_HOUR = 5000, 500


def results(outcome, artifacts=1):
    return {f"junit-gpu{n}": junit(add="pass", pay=outcome) for n in range(artifacts)}


def drain(site, workers, pulls, latency):
    """Seconds to work off a backlog. The workers are frozen while it builds up."""
    repo = site.hub.create_repo(f"org-{len(workers)}/shop")
    land(repo, results("pass"))
    propose(repo, results("pass"))
    site.settle()
    for worker in workers:
        worker.suspend()
    opened = [propose(repo, results("fail")) for _ in range(pulls)]
    site.wire.latency, began = latency, time.monotonic()
    for worker in workers:
        worker.resume()
    site.settle(900)
    site.wire.latency, seconds = 0, time.monotonic() - began
    assert all(comment(pull) and roll_up(pull) == "failure" for pull in opened)
    return seconds


def cost(site, artifacts, failed_jobs):
    """Each event is dealt with before the next comes, as when CI takes minutes."""
    repo = site.hub.create_repo(f"cost-{artifacts}/shop")
    land(repo, results("pass", artifacts))
    for _ in range(2):
        site.settle()
        seen = len(site.wire.calls)
        pull = repo.open_pull(f"change-{seen}")
        run = pull.start_run()
        site.settle()
        repo.announce("workflow_run", "in_progress", repo, {"workflow_run": run})
        site.settle()
        for number in range(failed_jobs):
            run.job(f"test {number}", "failure", log="FAILED cart.py::pay - AssertionError")
        finished(run, results("fail" if failed_jobs else "pass", artifacts))
        site.settle()
    calls = site.wire.calls[seen:]
    counted = sum(call.response.status_code != 304 for call in calls)
    creations = sum(call.request.method == "POST" for call in calls)
    print(
        f"{artifacts} artifacts, {failed_jobs} failed jobs: {len(calls)} calls, {counted} counted,",
        f"{creations} creations; pull requests an hour: {CALLS_AN_HOUR // counted} by calls,",
        f"{CREATIONS_AN_HOUR // creations} by creations",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=int, default=40)
    parser.add_argument("--latency", type=float, default=0.15, help="seconds for each API call")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, running_postgres(durable=True) as postgres:
        extra = {
            "DATABASE_URL": postgres.new_database(),
            "PARITYBOT_STORAGE_URL": Path(name, "results").as_uri(),
        }
        with deployment(Path(name), extra) as site:
            site.serve("--no-worker")
            workers, times = [], []
            for count in (1, 2):
                workers.append(site.worker_on(f"machine-{count}"))
                site.wait_for_workers(count)
                if count == 1:
                    cost(site, artifacts=1, failed_jobs=0)
                    cost(site, artifacts=20, failed_jobs=2)
                times.append(drain(site, workers, given.pulls, given.latency))
                print(f"{count} workers: {given.pulls} pull requests in {times[-1]:.1f} s")
            print(f"two workers are {times[0] / times[1]:.2f} times as fast as one")


if __name__ == "__main__":
    main()
