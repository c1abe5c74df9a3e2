import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support import cli
from tests.support.bots import in_process_bot, listening
from tests.support.reports import junit, timings, write


@pytest.mark.slow
def test_the_samples_show_each_kind_of_finding(tmp_path):
    command = [sys.executable, "-m", "handlers", "demo", "--once"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=180)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    first, second, rest = done.stdout.split("<!-- paritybot -->")
    assert "1 new test failure, 1 new disagreement, 1 slower benchmark; 1 test newly" in first
    assert "1 also failing on main" in first
    assert "confirmed by another attempt" in second and "failed, then passed" in second
    states = [line.split(":")[0].strip() for line in rest.splitlines() if line.startswith("  ")]
    assert states == ["success", "neutral", "action_required", *["failure"] * 3, "success"]
    assert list(tmp_path.iterdir()) == []


@contextmanager
def without_a_server(hub, folder, port):
    with in_process_bot(hub, folder) as bot, listening(hub, bot):
        yield bot


def test_any_files_can_be_the_artifacts(tmp_path, monkeypatch):
    monkeypatch.setattr("handlers.demo.bot_process.running_bot", without_a_server)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    base = write(tmp_path / "base", junit(pay="pass") | timings(sort=1))
    head = write(tmp_path / "head", junit(pay="fail") | timings(sort=3))
    done = cli.run("demo", "--once", "--base", base, "--head", head)
    assert done.status == 0
    assert done.out.partition("\n")[0].endswith("1 new test failure, 1 slower benchmark")
