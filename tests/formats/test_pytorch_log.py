import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.formats.pytorch.log import is_pytorch_log, read_pytorch_log
from bot.model.diagnosis import LogFlake


def log(*lines):
    stamped = (f"2026-03-01T10:00:{n % 60:02}.1234567Z {line}\n" for n, line in enumerate(lines))
    return "".join(stamped).encode()


def started(name):
    return f"Running {name} ... [2026-03-01 10:00:00.1][1.5]"


def printed(name, *lines):
    return [f"PRINTING LOG FILE of {name} (x.log)", *lines, f"FINISHED PRINTING LOG FILE of {name}"]


def failures(*lines):
    return [
        (f.test_file, f.test_shard, f.test_name, f.status, f.category)
        for f in read_pytorch_log(log(*lines)).failures
    ]


NODE = "nn/test_a.py::TestA::test_bad"
RETRY = f"stepcurrent: skipping 1 already run items. Running only test/{NODE}"


def test_a_crash_belongs_to_the_printed_file_and_its_last_test():
    crash = [
        "nn/test_a.py::TestA::test_ok PASSED",
        f"{NODE} Fatal Python error: Segmentation fault",
    ]
    (found,) = read_pytorch_log(
        log(
            started("nn/test_a 2/3"),
            started("test_b 1/1"),
            *printed("nn/test_a 2/3", *crash, "Got exit code -11 (SIGSEGV)"),
            "test_b 1/1 was successful",
            "nn/test_a 2/3 failed!",
        )
    ).failures
    assert (found.test_file, found.test_shard, found.test_class) == ("nn/test_a", "2/3", "TestA")
    assert (found.category, found.exit_codes) == ("SEGFAULT+FATAL_PYTHON+SIGSEGV", (-11,))
    assert found.reason == "TestA::test_bad | Fatal Python error: Segmentation fault"


@pytest.mark.parametrize(
    ("lines", "name", "category"),
    [
        ([NODE, "Command took >30min, returning 124", "Got exit code 124"], "test_bad", "TIMEOUT"),
        ([f"TIMED OUT: test/{NODE}"], "test_bad", "TIMEOUT"),
        ([NODE, "torch.OutOfMemoryError: CUDA out of memory"], "test_bad", "CUDA_OOM"),
        ([NODE, "what():  std::bad_alloc", "Got exit code 1"], "test_bad", "BAD_ALLOC"),
        (["nn/test_a.py::TestA::test_ok PASSED", "Got exit code 1", RETRY], "test_bad", "FAILED"),
        ([f"{NODE} PASSED", "Aborted (core dumped)"], "", "CORE_DUMP+ABORTED"),
        (["ImportError: no x", "Got exit code 1", "No stepcurrent file found."], "", "FAILED"),
    ],
)
def test_who_is_blamed(lines, name, category):
    found = failures(*printed("nn/test_a 1/1", *lines), "nn/test_a 1/1 failed!")
    assert found == [("nn/test_a", "1/1", name, "FAILED", category)]


def test_a_flaky_test_is_kept_apart_from_a_consistent_failure():
    other = "nn/test_a.py::TestA::test_worse[a, b]"
    lines = printed(
        "nn/test_a 1/1",
        *[NODE, "Got exit code 124", RETRY, f"{NODE} PASSED", "Got exit code 0"],
        "Test succeeded in new process, continuing with the rest of the tests",
        *[f"{other} FAILED", "Got exit code 1", f"FAILED CONSISTENTLY: test/{other}"],
        "nn/test_a.py::TestA::test_last PASSED",
        f"The following tests failed and then succeeded when run in a new process['test/{NODE}']",
        f"The following tests failed consistently: ['test/{other}']",
    )
    assert read_pytorch_log(log(*lines)).flaky == (
        LogFlake("nn/test_a", "1/1", "TestA", "test_bad"),
    )
    assert failures(*lines, "nn/test_a 1/1 failed!") == [
        ("nn/test_a", "1/1", "test_worse[a, b]", "FAILED_CONSISTENTLY", "CONSISTENT_FAILURE")
    ]


def test_a_file_that_ends_well_is_dropped():
    assert not failures(started("test_b 1/1"), "Segmentation fault", "test_b 1/1 was successful")


def test_a_signal_is_reported_once():
    line = "test_b 1/1 failed! Received signal: SIGBUS"
    assert failures(line, f"RuntimeError: {line}") == [("test_b", "1/1", "", "FAILED", "SIGBUS")]


def test_files_that_never_finished():
    lines = [started("test_b 1/2"), started("nn/test_a 1/1"), NODE]
    assert failures(*lines, "##[error]The action 'Test' has timed out after 270 minutes.") == [
        ("test_b", "1/2", "", "RUNNING", "TIMEOUT"),
        ("nn/test_a", "1/1", "test_bad", "RUNNING", "TIMEOUT"),
    ]
    assert failures(lines[0]) == [("test_b", "1/2", "", "RUNNING", "INCOMPLETE")]


def test_what_the_log_says_of_its_job():
    variables = ["  TEST_CONFIG: slow", "+ SHARD_NUMBER=2", "  NUM_TEST_SHARDS: 6"]
    found = read_pytorch_log(log(*variables, "  BUILD_ENVIRONMENT: linux-rocm-py3.12"))
    assert (found.test_config, found.shard, found.shards, found.run_time) == ("slow", 2, 6, 3)
    assert found.build_environment == "linux-rocm-py3.12"


def test_recognition():
    text = log(started("test_b 1/1"))
    assert is_pytorch_log(text)
    assert is_pytorch_log(text.decode().encode("utf-16"))
    assert not is_pytorch_log(b"<testsuite><system-out>" + text)
    assert not is_pytorch_log(log("Running tests 1/2", "Segmentation fault"))


LINES = [started("test_b 1/1"), *printed("nn/test_a 1/1", NODE, RETRY), "test_b 1/1 failed!"]
LINES += ["Got exit code 1", "Got exit code 0", "SIGKILL", "TIMED OUT: ", "FAILED CONSISTENTLY: "]


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=10)), st.binary(max_size=20))
def test_any_order_of_lines_names_a_file_for_each_failure(lines, junk):
    failures = read_pytorch_log(log("test_last 1/1 failed!", *lines) + junk).failures
    assert "test_last" in [failure.test_file for failure in failures]
    assert all(failure.test_file and failure.category for failure in failures)
