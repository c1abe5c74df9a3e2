"""A burst of deliveries on SQLite with the worker running, against a burst of ignored events.

python -m benchmarks.webhook_burst
"""

import argparse
import hashlib
import hmac
import http.client
import json
import multiprocessing
import tempfile
import time
import uuid
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from tests.scenarios.story import land, propose
from tests.support.deployment import deployment
from tests.support.reports import junit


def burst(address, secret, event, bodies, clients):
    """In a process of its own, so that the stand-in's threads do not slow the clients."""

    def send(body):
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": str(uuid.uuid4()),
            "X-Hub-Signature-256": f"sha256={hmac.new(secret, body, hashlib.sha256).hexdigest()}",
        }
        began, connection = time.monotonic(), http.client.HTTPConnection(address, timeout=30)
        connection.request("POST", "/webhook", body, headers)
        status = connection.getresponse().status
        connection.close()
        return status, time.monotonic() - began

    began = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        answers = list(pool.map(send, bodies))
    return len(bodies) / (time.monotonic() - began), answers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=8)
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        deployment(Path(folder), {"PARITYBOT_WORKER_NICE": ""}) as site,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart,
    ):
        hub, results = site.hub, {"junit": junit(add="pass")}
        hub.delivering = False
        repos = [hub.create_repo(f"org-{n}/shop") for n in range(10)]
        for repo in repos:
            land(repo, results)
        bodies = []
        for number in range(given.deliveries):
            propose(repos[number % len(repos)], results)
            bodies.append(json.dumps(hub.deliveries[-1].payload).encode())
        site.serve()
        site.wait_for_workers(1)
        rates, address = [], site.url.removeprefix("http://")
        for event in ("star", "workflow_run"):
            arguments = address, hub.webhook_secret.encode(), event, bodies, given.clients
            rate, answers = apart.submit(burst, *arguments).result()
            times = sorted(seconds * 1000 for _, seconds in answers)
            print(
                f"{event}: {dict(Counter(status for status, _ in answers))}, {rate:.0f}/s,",
                f"median {times[len(times) // 2]:.0f} ms, slowest {times[-1]:.0f} ms",
            )
            rates.append(rate)
        print(f"bodies of {len(bodies[0]):,} bytes; {rates[1] / rates[0]:.0%} of the ignored rate")


if __name__ == "__main__":
    main()
