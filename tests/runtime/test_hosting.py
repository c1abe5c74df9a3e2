"""The Procfile's processes, which are compose.yaml's too, and the image's health check."""

import json
import re
import shlex
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
import yaml

from handlers.server_settings import Options, validated
from handlers.worker.process import STOP_SECONDS
from tests.scenarios.story import first_line, land, propose
from tests.support.deployment import deployment
from tests.support.reports import junit

ROOT = Path(__file__).parents[2]


def test_the_procfiles_processes_answer_a_pull_request_and_keep_their_data_private(tmp_path):
    lines = (ROOT / "Procfile").read_text().splitlines()
    processes = {name: shlex.split(text) for name, text in (x.split(":", 1) for x in lines)}
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    assert processes == {name: ["paritybot", *services[name]["command"]] for name in processes}
    _, *probe = json.loads(re.search(r'CMD (\["python".*)', (ROOT / "Dockerfile").read_text())[1])

    data = tmp_path / "data"
    # Such a host throws its disk away, but a volume that lasts will do.
    with deployment(tmp_path, {"DYNO": "web.1", "PARITYBOT_DATA_DIR": str(data)}) as site:

        def is_healthy():
            done = subprocess.run(
                [sys.executable, *probe], env=site.environment, stderr=subprocess.PIPE
            )
            return done.returncode == 0

        assert not is_healthy()
        site.start(*processes["worker"][1:])
        # The last --host wins, which keeps the test off the network.
        site.serve(*processes["web"][2:], "--host", "127.0.0.1")
        assert is_healthy()
        balancer = HTTPConnection(site.url.removeprefix("http://"))
        balancer.request("GET", "/healthz")
        balancer.getresponse().read()
        idle_since = time.monotonic()
        repo = site.hub.create_repo("acme/shop")
        land(repo, {"junit": junit(a="pass")})
        pull = propose(repo, {"junit": junit(a="fail")})
        site.settle()
        assert "1 new test failure" in first_line(pull)
        paths = [data, *data.rglob("*")]
        assert {"paritybot.db-wal", "paritybot.db-shm", "document.json"} <= {p.name for p in paths}
        assert [path for path in paths if path.stat().st_mode & 0o077] == []
        # gunicorn's own limit for an idle connection is 2 s, and it looks once a second.
        time.sleep(max(idle_since + 3.2 - time.monotonic(), 0))
        with closing(balancer):
            balancer.request("GET", "/healthz")
            assert balancer.getresponse().status == 200


def test_compose_gives_a_worker_its_time_to_stop():
    worker = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["worker"]
    assert int(worker["stop_grace_period"].removesuffix("s")) > STOP_SECONDS


@pytest.mark.parametrize(
    ("limit", "env", "mib"),
    [
        (2**29, {}, 256),
        (2**33, {}, 1000),
        ("max", {}, 1000),
        (2**29, {"PARITYBOT_MEMORY_MIB": "400"}, 400),
    ],
)
def test_the_memory_budget_fits_a_small_container(tmp_path, monkeypatch, limit, env, mib):
    (tmp_path / "limit").write_text(f"{limit}\n")
    monkeypatch.setattr("handlers.server_settings._MEMORY_LIMITS", [tmp_path / "limit"])
    assert validated(Options, env).memory_mib == mib
