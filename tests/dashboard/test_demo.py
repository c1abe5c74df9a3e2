"""The demo. Its samples are run once, and are what most tests of the pages look at."""

import subprocess
import sys

import pytest

from tests.support.reports import junit, timings, write


@pytest.mark.xdist_group("dashboard")
def test_the_samples_show_each_kind_of_finding(demo_output):
    first, second, rest = demo_output.split("<!-- paritybot -->")
    assert "1 new test failure, 1 new disagreement, 1 slower benchmark; 1 test newly" in first
    assert "1 also failing on main" in first
    assert second.strip().partition("\n")[0].endswith("needs attention: 1 slower benchmark")
    assert "`test`, for a known flake" in second and ", for suspect benchmarks" in second
    assert "confirmed by another attempt" in second and "failed, then passed" in second
    states = [line.split(":")[0].strip() for line in rest.splitlines() if line.startswith("  ")]
    assert states == ["success", "neutral", "action_required", *["failure"] * 3, "success"]


def test_any_files_can_be_the_artifacts_and_nothing_is_left_behind(tmp_path):
    base = write(tmp_path / "base", junit(pay="pass") | timings(sort=1))
    head = write(tmp_path / "head", junit(pay="fail") | timings(sort=3))
    command = [sys.executable, "-m", "handlers", "demo", "--once", "--base", base, "--head", head]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=180)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert done.stdout.partition("\n")[0].endswith("1 new test failure, 1 slower benchmark")
    assert set(tmp_path.iterdir()) == {base, head}
