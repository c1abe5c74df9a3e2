"""What a report tells its reader to do."""

import shlex
import subprocess
import sys

import pytest

from tests.compare.runs import (
    BUG,
    GOTESTSUM,
    fails,
    ran,
)
from tests.support import cli
from tests.support.reports import case, suite, timings, write


def test_the_command_runs_just_the_failing_test(compare, tmp_path):
    source = """
import pytest
class TestScan:
    @pytest.mark.parametrize("text", ["a b", "it's; $HOME"])
    def test_words(self, text):
        assert "$" not in text
"""
    write(tmp_path, {"tests/test_scan.py": source})

    def pytest_says(*words):
        command = [sys.executable, "-m", *words, "-p", "no:cacheprovider"]
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    pytest_says("pytest", "--junitxml=junit.xml")
    text = compare(ran(numbers=[0]), {"junit.xml": (tmp_path / "junit.xml").read_text()}).text
    [command] = [line for line in text.splitlines() if line.startswith("pytest ")]
    assert " 1 failed in " in pytest_says(*shlex.split(command))


@pytest.mark.parametrize(
    ("wrapper", "attributes", "command"),
    [
        (
            GOTESTSUM,
            {"name": "TestScan/a.b", "classname": "example.org/scan"},
            r"go test -run '^TestScan$/^a\.b$' example.org/scan",
        ),
        (
            '<testsuite name="Linux" disabled="0" hostname="">{}</testsuite>',
            {"name": "gemm(4)", "classname": "gemm(4)", "status": "fail"},
            r"ctest --output-on-failure -R '^gemm\(4\)$'",
        ),
        (
            '<testsuites name="AllTests"><testsuite name="Gemm">{}</testsuite></testsuites>',
            {"name": "Small/0", "classname": "All/Gemm", "status": "run", "result": "completed"},
            "./TEST_PROGRAM --gtest_filter=All/Gemm.Small/0",
        ),
        (
            '<testsuites name="nextest-run"><testsuite name="scan">{}</testsuite></testsuites>',
            {"name": "tests::sums", "classname": "scan"},
            "cargo test -p scan -- --exact tests::sums",
        ),
        (
            '<testsuites name="jest tests"><testsuite name="Cart">{}</testsuite></testsuites>',
            {"name": "Cart adds", "classname": "Cart adds"},
            "npx jest -t '^Cart adds$'",
        ),
        (GOTESTSUM, {"name": "TestMain", "classname": "example.org/a"}, "go test example.org/a"),
        (
            '<testsuites name="jest tests"><testsuite name="Cart">{}</testsuite></testsuites>',
            {"name": "src/cart.test.js", "classname": "Test suite failed to run"},
            "npx jest src/cart.test.js",
        ),
    ],
    ids=["go", "ctest", "gtest", "cargo", "jest", "go package", "jest file"],
)
def test_each_framework_has_its_command(compare, wrapper, attributes, command):
    head = {"a.xml": wrapper.format(case(outcome=fails(BUG), **attributes))}
    assert f"\n{command}\n" in compare({"a.xml": suite(case("other"))}, head).text


def test_benchmarks_that_could_hide_a_large_slowdown_are_not_called_fine(compare):
    def first_line(*seconds):
        *past, base, head = (timings(sort=each) for each in seconds)
        return compare(base, head, history=past).text.partition("\n")[0]

    assert "too noisy to tell" in first_line(
        1, 1.9, 0.6, 1.5, 0.8, 2.2, 1.1, 0.5, 1.7, 0.9, 1.2, 1.2
    )
    assert first_line(*[1, 1.01] * 6).endswith("no slowdown detected")


def test_a_bare_fraction_is_still_a_percentage_but_warns(compare, tmp_path):
    done = compare(timings(sort=1), timings(sort=1.01), "--threshold", "0.05")
    assert (done.status, "write 5% if" in done.err) == (1, True)
    assert compare(timings(sort=1), timings(sort=1), "--threshold", "0.05%").err == ""
    write(tmp_path, {"config.yml": "suites: {speed: {threshold: 0.05}}"})
    checked = cli.run("config", "check", tmp_path / "config.yml")
    assert (checked.status, "suites.speed.threshold: 0.05 means 0.05%" in checked.err) == (0, True)


def test_a_folder_of_runs_given_as_one_says_how_to_pass_them(compare):
    runs = {f"run{number}/bench.json": timings(sort=1)["bench.json"] for number in range(4)}
    assert "own --history" in compare(timings(sort=1), timings(sort=1), history=[runs]).err
    assert compare(timings(sort=1), timings(sort=1), history=[timings(sort=1)]).err == ""
