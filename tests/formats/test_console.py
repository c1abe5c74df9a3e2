"""What `pytest -v` and GoogleTest print, as test results."""

import subprocess
import sys

import pytest

from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File
from tests.support import cli
from tests.support.reports import write

TESTS = """
import pytest

@pytest.fixture
def broken():
    raise OSError("no licence")

class TestNorm:
    @pytest.mark.parametrize("width", ["a - b", "x::y", 3])
    def test_wide(self, width):
        print("checking")
        assert width != 3, "rows differ"

@pytest.mark.skip(reason="no fp8")
def test_fp8(): ...
@pytest.mark.xfail(reason="known")
def test_known(): assert False
def test_set_up(broken): ...
"""
GTEST = """[==========] Running 3 tests from 1 test suite.
[ RUN      ] Rows/Axpy.Small/0
[       OK ] Rows/Axpy.Small/0 (3 ms)
[ RUN      ] Axpy.Half
a.cc:9: Skipped
[  SKIPPED ] Axpy.Half (0 ms)
[ RUN      ] Axpy.Large
a.cc:12: Failure
the sum is short
[  FAILED  ] Axpy.Large, where GetParam() = 4 (2 ms)
[==========] 3 tests from 1 test suite ran. (9 ms total)
[  FAILED  ] Axpy.Large, where GetParam() = 4
"""


@pytest.fixture(scope="module", params=["-v", "-vs"])
def run(request, tmp_path_factory):
    """The output and the JUnit of one real run."""
    folder = write(tmp_path_factory.mktemp("run"), {"tests/test_norm.py": TESTS})
    words = [sys.executable, "-m", "pytest", request.param, "--junitxml=junit.xml"]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    return done.stdout, (folder / "junit.xml").read_text()


def read(text, name="job.log"):
    return read_contents([File(name, text.encode())], ReadOptions())


def statuses(contents):
    return sorted(contents.cases.select("class", "name", "status").rows())


@pytest.mark.parametrize("stamp", ["", "2026-11-03T08:15:04.0000000Z ", "\x1b_bk;t=17900\x07"])
def test_pytest_s_output_gives_the_tests_of_its_junit(run, stamp):
    output, junit = run
    contents = read("".join(stamp + line for line in output.splitlines(keepends=True)))
    assert (statuses(contents), contents.gaps) == (statuses(read(junit, "junit.xml")), [])
    [message] = contents.cases.filter(name="test_wide[3]")["message"]
    assert message.startswith("AssertionError: rows differ")


def test_output_that_is_cut_off_anywhere_has_a_gap_or_no_tests(run):
    for output in (run[0].splitlines()[:-1], GTEST.splitlines()[:9]):
        for end in range(1, len(output), 3):
            contents = read("\n".join(output[:end]))
            assert contents.gaps or contents.cases.is_empty()


def test_workers_retries_and_a_stop():
    contents = read(
        "[gw0] [ 33%] RERUN a.py::test_a \n[gw0] [ 33%] PASSED a.py::test_a \n"
        "[gw1] [ 66%] FAILED a.py::test_b \n!!!! stopping after 1 failures !!!!\n"
        "==== 1 failed, 1 passed, 1 rerun in 0.31s ====\n"
    )
    assert contents.cases.select("name", "status", "flaky").rows() == [
        ("test_a", "passed", True),
        ("test_b", "failed", False),
    ]
    assert "stopping after" in contents.gaps[0].message


@pytest.mark.parametrize("prefix", ["", "12: "])
def test_googletest_s_output(prefix):
    contents = read("".join(prefix + line for line in GTEST.splitlines(keepends=True)))
    assert (statuses(contents), contents.gaps) == (
        [
            ("Axpy", "Half", "skipped"),
            ("Axpy", "Large", "failed"),
            ("Rows/Axpy", "Small/0", "passed"),
        ],
        [],
    )
    assert "the sum is short" in contents.cases.filter(name="Large")["text"][0]


@pytest.mark.parametrize("log", ["junit-cuda/job.log", "logs/job.log", "test-output/job.log"])
def test_a_log_beside_the_report_of_its_run_is_not_counted_again(run, tmp_path, log):
    output, junit = run
    base = write(tmp_path / "base", {"junit-cuda/junit.xml": junit})
    head = write(tmp_path / "head", {"junit-cuda/junit.xml": junit, log: output})
    done = cli.run("compare", base, head, "--format", "json")
    assert {name: len(rows) for name, rows in done.json["tests"].items() if rows} == {
        "still_failing": 2
    }


def test_a_platform_may_have_only_a_log(run, tmp_path):
    cuda, rocm = write(tmp_path / "a", {"a.xml": run[1]}), write(tmp_path / "b", {"b.log": run[0]})
    done = cli.run("parity", f"cuda={cuda}", f"rocm={rocm}", "--format", "json")
    assert done.json["platforms"]["rocm"]["disagree_percent"] == 0
