"""The Procfile's processes, which are compose.yaml's too, and the image's health check."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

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
        repo = site.hub.create_repo("acme/shop")
        land(repo, {"junit": junit(a="pass")})
        pull = propose(repo, {"junit": junit(a="fail")})
        site.settle()
        assert "1 new test failure" in first_line(pull)
        paths = [data, *data.rglob("*")]
        assert {"paritybot.db-wal", "paritybot.db-shm", "document.json"} <= {p.name for p in paths}
        assert [path for path in paths if path.stat().st_mode & 0o077] == []
