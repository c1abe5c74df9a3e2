import subprocess
import sys

import pytest

from tests.support.reports import junit, timings, write

pytestmark = pytest.mark.slow


def demo(folder, *arguments):
    command = [sys.executable, "-m", "handlers", "demo", "--once", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=180)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


def test_the_samples_show_each_kind_of_finding(tmp_path):
    first, _, rest = demo(tmp_path).partition("\n")
    assert "1 new test failure, 1 new disagreement, 1 slower benchmark" in first
    assert "1 also failing on main" in rest
    assert list(tmp_path.iterdir()) == []


def test_any_files_can_be_the_artifacts(tmp_path):
    base = write(tmp_path / "base", junit(pay="pass") | timings(sort=1))
    head = write(tmp_path / "head", junit(pay="fail") | timings(sort=3))
    comment = demo(tmp_path, "--base", base, "--head", head)
    assert comment.partition("\n")[0].endswith("1 new test failure, 1 slower benchmark")
