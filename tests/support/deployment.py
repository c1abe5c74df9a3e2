"""Web and worker processes on one database, to start, kill and question."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import requests
from prometheus_client.parser import text_string_to_metric_families

from bot.store.database import Database
from handlers.demo.bot_process import bot_environment, free_port
from handlers.demo.standin.server import running
from handlers.queue import Queue
from handlers.settings import storage_urls
from tests.support.faults import Wire


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not so within {seconds} s"
        time.sleep(0.05)
    return result


def get(url):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, timeout=20)


def metric(url, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(get(f"{url}/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Deployment:
    def __init__(self, hub, wire, folder, extra):
        self.hub, self.wire, self.folder = hub, wire, folder
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        hub.webhook_url = f"{self.url}/webhook"
        extra = {"PARITYBOT_LOG_LEVEL": "info", **extra}
        self.environment = bot_environment(hub, folder, port, extra)
        self.db = Database(storage_urls(self.environment)[0])
        self.queue = Queue(self.db)
        self.log_file = folder / "log"
        self.log_file.touch()
        self.processes = []

    def start(self, *arguments, **variables):
        with self.log_file.open("a") as log:
            process = psutil.Popen(
                [sys.executable, "-m", "handlers", *arguments],
                env={**self.environment, **variables},
                cwd=self.folder,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        self.processes.append(process)
        return process

    def serve(self, *options, **variables):
        process = self.start("serve", *options, **variables)
        until(lambda: process.poll() is not None or self.health() is not None)
        assert process.poll() is None, self.log_file.read_text()
        return process

    def worker_on(self, machine):
        """With a data folder of its own, so that only the database can tell of its death."""
        return self.start("worker", PARITYBOT_DATA_DIR=str(self.folder / machine))

    def health(self):
        with suppress(requests.RequestException):
            return get(f"{self.url}/healthz")

    def wait_for_workers(self, count):
        until(lambda: self.health().json().get("workers") == count)

    def settle(self, seconds=60):
        until(lambda: not self.queue.backlog(), seconds)

    def log(self, **fields):
        """Fails on a line that is not JSON."""
        whole = self.log_file.read_text().split("\n")[:-1]
        return [line for line in map(json.loads, whole) if fields.items() <= line.items()]

    def close(self):
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                for each in (process, *process.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
            process.wait()
        self.db.engine.dispose()


def child_of(serve, worker):
    """Its worker, or its web process. None while there is none."""
    for child in serve.children():
        with suppress(psutil.NoSuchProcess):
            if not has_ended(child) and ("worker" in child.cmdline()) == worker:
                return child
    return None


@contextmanager
def deployment(folder, extra, wire=None):
    """With a stand-in of its own, and nothing started yet."""
    wire = wire or Wire()
    with running(wire.wrap) as hub:
        site = Deployment(hub, wire, folder, extra)
        try:
            yield site
        finally:
            site.close()
