from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bot.config.schema import TriageRule
from bot.model.diagnosis import Diagnosis
from bot.triage import diagnose, diagnose_check, error_fingerprint

EXIT = "##[error]Process completed with exit code 1."
COMPILE_ERROR = "src/gemm.cpp:41:7: error: no member named 'tile' in 'Config'"
NO_HOST = "curl: (6) Could not resolve host: mirror.example"


def step(script, *output, second=10):
    header = [f"##[group]Run {script}", f"\x1b[36;1m{script}\x1b[0m", "shell: /usr/bin/bash -e {0}"]
    lines = [*header, "##[endgroup]", *output]
    return "".join(f"2026-03-01T10:00:{second}.1234567Z {line}\n" for line in lines).encode()


def job(*steps):
    return b"".join(steps) + b"2026-03-01T10:01:00.1234567Z Cleaning up orphan processes\n"


def failing(*output, **options):
    return diagnose(job(step("./ci.sh", *output, EXIT)), **options)


def progress(count):
    return [f"[{n}/{count}] Building CXX object part{n}.o" for n in range(count)]


def test_the_cause_leads_and_other_steps_stay_out():
    log = job(
        step("./probe.sh", "error: optional probe did not work"),
        step(
            "make || echo 'error: build broke'", *progress(50), COMPILE_ERROR, *progress(90), EXIT
        ),
    )
    found = diagnose(log)
    assert (found.cause, found.category, found.excerpt[0]) == ("code", "build", COMPILE_ERROR)
    assert found.step.startswith("Run make")
    assert COMPILE_ERROR.encode() in log.split(b"\n")[found.line - 1]
    assert not any("probe" in line or "broke" in line for line in found.excerpt)


def test_an_early_cause_is_found_in_a_long_step():
    assert failing(*progress(9000), COMPILE_ERROR, *progress(9000)).excerpt[0] == COMPILE_ERROR


def test_an_error_at_the_end_of_a_very_long_line_is_shown():
    found = failing("." * 300_000 + " fatal: the index is corrupt")
    assert any("the index is corrupt" in line for line in found.excerpt)
    assert max(map(len, found.excerpt)) <= 300


def test_lines_of_the_passing_log_are_set_aside():
    noise = "ERROR: telemetry upload took 31 ms and was dropped"
    output = ["the licence header is out of date in io.c", noise]
    assert failing(*output).excerpt[0] == noise
    passing = job(step("./ci.sh", noise.replace("31", "278")))
    assert failing(*output, passing=passing).excerpt == (output[0],)


@pytest.mark.parametrize(
    "log",
    [
        job(step("./ci.sh", "error: retrying", COMPILE_ERROR)),
        b"ERROR: flaky mirror\nFinished: SUCCESS\n",
        b"t.py::test_failure PASSED\nValueError: shown by a test\n== 3 passed in 1.2s ==\n",
        b"compiling\nlinking\n",
    ],
)
def test_a_green_log_is_not_a_failure(log):
    assert diagnose(log) == Diagnosis(failed=False)


def test_swapping_is_only_a_note():
    found = diagnose(job(step("after_job.sh", "[!ALERT!] Swap in detected! [!ALERT!]")))
    assert not found.failed
    assert "swapping" in found.notes[0]


@pytest.mark.parametrize(
    ("category", "output"),
    [
        ("network", [NO_HOST]),
        ("network", ["npm ERR! code ETIMEDOUT", "npm ERR! network request failed: ETIMEDOUT"]),
        (
            "network",
            [
                "WARNING: Retrying (Retry(total=0)) after connection broken by 'NewConnectionError:"
                " [Errno -3] Temporary failure in name resolution': /simple/numpy/",
                "ERROR: Could not find a version that satisfies the requirement numpy",
                "ERROR: No matching distribution found for numpy",
            ],
        ),
        ("disk", ["a.cpp:9:1: fatal error: error writing to /tmp/c.s: No space left on device"]),
        ("gpu host", ["FAILED t.py::test_a - RuntimeError: CUDA error: uncorrectable ECC error"]),
        ("gpu host", ["Unable to open /dev/kfd read-write: No such file or directory"]),
        (
            "gpu host",
            [
                "t.py::test_a FAILED [ 50%]",
                "____________ test_a ____________",
                "E   RuntimeError: CUDA error: uncorrectable ECC error encountered",
                "FAILED t.py::test_a - RuntimeError: CUDA err...",
                "=== 1 failed in 3.1s ===",
            ],
        ),
        ("gpu host", ["HW Exception by GPU node-2 reason :GPU Hang", "Aborted (core dumped)"]),
        ("image pull", ["Error response from daemon: toomanyrequests: pull rate limit"]),
        ("missing tool", ["./ci.sh: line 3: docker: command not found"]),
        ("runner lost", [*progress(40), "##[error]The runner has received a shutdown signal."]),
    ],
)
def test_infrastructure(category, output):
    found = failing(*output)
    assert (found.cause, found.category) == ("infrastructure", category)
    assert found.next_step


@pytest.mark.parametrize(
    "output",
    [
        [NO_HOST, COMPILE_ERROR],
        [NO_HOST, "Successfully downloaded the toolchain", "the manifest is wrong"],
        [NO_HOST, "+ ./check.sh", "Error: the manifest is wrong"],
        [NO_HOST, *progress(40)],
        [f"{NO_HOST}, retrying", "Error: the manifest is wrong"],
        ["curl: (7) Failed to connect to localhost port 8080: Connection timed out"],
        ["curl: (22) The requested URL returned error: 404"],
        ["FAILED t.py::test_get - ConnectionError: Max retries exceeded with url: /v2"],
        ["FAILED t.py::test_full - AssertionError: expected 'No space left on device'"],
        ["OSError: No space left on device", "FAILED t.py::test_sum - assert 3 == 4"],
        ["test_disk[No space left on device] PASSED", "it went badly"],
        ["torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 4 GiB"],
        ["Error response from daemon: manifest unknown", "Docker pull failed with exit code 1"],
        ["Memory access fault by GPU node-2 on address 0x7f00"],
        ["./ci.sh: line 3: pytets: command not found"],
        [NO_HOST, "##[error]The action 'Test' has timed out after 30 minutes."],
        [
            "FAILED t.py::test_sum - assert 3 == 4",
            "##[error]The runner has received a shutdown signal",
        ],
    ],
)
def test_what_may_be_the_change_is_never_excused(output):
    assert failing(*output).cause in ("code", "unknown")


def test_a_gpu_fault_excuses_a_test_run_only_if_it_is_behind_every_failure():
    fault = "E   RuntimeError: CUDA error: uncorrectable ECC error encountered"
    summary = [*progress(9), "FAILED t.py::test_a - Runtime...", "FAILED t.py::test_b - Runtime..."]
    assert failing(fault, *progress(9), fault, *summary).cause == "infrastructure"
    mixed = failing(fault, *progress(9), "E   RuntimeError: shapes differ", *summary)
    assert mixed.cause == "code"
    assert "gpu host" in mixed.notes[0]


def test_a_step_that_was_allowed_to_fail_excuses_nothing():
    log = job(
        step("./warm-cache.sh", NO_HOST, EXIT),
        step("./check.sh", "Error: the manifest is wrong", EXIT, second=40),
    )
    assert diagnose(log).cause == "unknown"
    found = diagnose(log, step="Check", step_ended=datetime(2026, 3, 1, 10, 0, 40, tzinfo=UTC))
    assert (found.step, found.excerpt) == ("Check", ("Error: the manifest is wrong",))


def test_an_annotation_speaks_for_a_missing_log():
    found = diagnose(b"", annotations=["The runner gpu-7 lost communication with the server."])
    assert (found.cause, found.category, found.line) == ("infrastructure", "runner lost", None)
    assert diagnose(b"", failed=True).cause == "unknown"


def test_knock_on_failures():
    assert diagnose(job(step("exit 1", EXIT))).knock_on
    assert failing("##[error]Unable to download: Artifact not found for name: wheel").knock_on
    assert failing(*progress(5), "##[error]The operation was canceled.").knock_on
    assert not failing(COMPILE_ERROR, "##[error]The operation was canceled.").knock_on


def test_a_repositorys_rule_comes_first():
    rules = [TriageRule(pattern=r"^lab: slot \d+ is down$", cause="infrastructure", category="lab")]
    for filler in (0, 5000):
        found = failing("lab: slot 4 is down", *progress(filler), COMPILE_ERROR, rules=rules)
        assert (found.cause, found.category) == ("infrastructure", "lab")
        assert found.excerpt[0] == "lab: slot 4 is down"
    assert diagnose(job(step("lab: slot 4 is down", EXIT)), rules=rules).cause == "unknown"


def test_fingerprints_match_only_the_same_specific_failure():
    first = "FAILED t.py::test_a - OSError: /tmp/pytest-1/x9 is stale at 3f9a2c1d7 after 1.5s"
    again = "FAILED t.py::test_a - OSError: /tmp/pytest-7/b2 is stale at 88d0e41ab after 12.25s"
    other = "FAILED t.py::test_b - assert 1 == 2"
    assert failing(first).fingerprint == failing(*progress(3), again).fingerprint != ""
    assert failing(first).fingerprint != failing(first, other).fingerprint
    assert failing("make: *** [all] Error 2").fingerprint == failing().fingerprint == ""
    noise = "ERROR: telemetry upload was dropped"
    assert failing(noise, "docs are stale").fingerprint != failing(noise, "bad licence").fingerprint


@pytest.mark.parametrize(
    "message", ["", "exit code 1", "AssertionError", "assert False", "Test failed", "assert 1 == 2"]
)
def test_a_vague_message_has_no_fingerprint(message):
    assert error_fingerprint(message) == ""


def test_a_messages_fingerprint_ignores_what_varies():
    close = "Tensor-likes are not close!\n\nMismatched elements: {} / 4096 ({}%)"
    assert error_fingerprint(close.format(3, 0.1)) == error_fingerprint(close.format(91, 2.2)) != ""
    assert error_fingerprint("KeyError: 'alpha_x'") != error_fingerprint("KeyError: 'beta_x'")
    trace = 'Traceback (most recent call last):\n  File "t.py", line 3\n    go()\n{}'
    assert error_fingerprint(trace.format("OSError: bad pipe")) == error_fingerprint(
        "OSError: bad pipe"
    )


def test_secrets_are_masked_everywhere():
    token = "ghp_" + "a1B2" * 9
    found = failing(f"fatal: bad login {token}", step=f"deploy {token}")
    assert "bad login" in found.excerpt[0]
    assert token not in repr(found)


def jenkins_stage(path, message, *log):
    body = "\n".join(f"[2026-03-01T10:00:00.123Z] {line}" for line in log)
    return (
        f"### `{path}`\nError in `sh` step.\n```\n{message}\n```\n"
        f"<details><summary>Build log</summary>\n\n```\n{body}\n```\n</details>\n\n"
    )


CHECKOUT = jenkins_stage(
    "Prepare / Fetch",
    "Error cloning remote repo 'origin'",
    " > git fetch --tags # timeout=10",
    "ERROR: Error cloning remote repo 'origin'",
    "stderr: error: cannot run ssh: No such file or directory",
    "\tat hudson.remoting.UserRequest.perform(UserRequest.java:225)",
)


def test_a_jenkins_check_names_its_stage_and_the_deeper_cause():
    found = diagnose_check(
        "Prepare/Fetch: error in 'checkout' step", CHECKOUT, "* Prepare *(2 sec)*"
    )
    assert (found.cause, found.step) == ("infrastructure", "Prepare / Fetch")
    assert "cannot run ssh" in found.excerpt[0]


def test_one_stages_excuse_does_not_cover_another():
    build = jenkins_stage("Build", "script returned exit code 2", COMPILE_ERROR)
    found = diagnose_check("Prepare: error in 'checkout' step", build + CHECKOUT, "")
    assert (found.cause, found.step, found.excerpt[0]) == ("code", "Build", COMPILE_ERROR)
    assert found.notes == ("Also failed: Prepare / Fetch",)


def test_a_check_with_only_a_title():
    found = diagnose_check("Coverage fell below 80%", "", "")
    assert (found.cause, found.excerpt) == ("unknown", ("Coverage fell below 80%",))


PIECES = [
    EXIT,
    NO_HOST,
    COMPILE_ERROR,
    "##[group]Run x",
    "##[endgroup]",
    "travis_fold:",
    "\r",
    "\n",
]
PIECES += ['The command "x" exited with 1', "### `a`\n", "```\n", "Z Post job cleanup.", "\x1b[31m"]


@given(st.lists(st.sampled_from([p.encode() for p in PIECES]) | st.binary(max_size=20)))
def test_any_bytes_give_a_diagnosis_that_can_be_stored(pieces):
    log = b"".join(pieces)
    text = log.decode(errors="surrogateescape")
    adapter = TypeAdapter(Diagnosis)
    for found in (diagnose(log, passing=log[:9], failed=True), diagnose_check(text, text, text)):
        assert found.failed and found.cause and len(found.excerpt) <= 20
        assert adapter.validate_json(adapter.dump_json(found)) == found


@pytest.mark.parametrize(
    "prefix", ["09:12:05 ", "[09:12:05.120] ", "tests-1  | ", "[rank1]: ", "3: "]
)
def test_a_failed_test_behind_a_prefix_outweighs_a_network_error(prefix):
    lines = ["RuntimeError: Connection reset by peer", "FAIL: test_gather (Collective)"]
    assert failing(*(prefix + line for line in lines)).cause == "code"


@pytest.mark.parametrize(
    "death", ["KeyError: 'decoder'", "Fatal Python error: Aborted", "Worker 2 died unexpectedly"]
)
def test_a_network_error_after_a_workers_death_is_no_excuse(death):
    reset = "ConnectionResetError: [Errno 104] Connection reset by peer"
    assert failing(death, reset).cause != "infrastructure"
    assert failing("urllib3.exceptions.ProtocolError: aborted", reset).cause == "infrastructure"


def test_a_test_that_met_a_rate_limit_is_not_excused_but_worth_a_rerun():
    found = failing("FAILED t.py::test_load - HTTPError: 429 Client Error: Too Many Requests")
    assert found.cause != "infrastructure"
    assert "Run the job again" in found.next_step


@pytest.mark.parametrize(
    ("stack", "frame"),
    [
        (
            [
                "Thread 0x00007f01 (most recent call first):",
                '  File "/ci/shop/watch.py", line 3 in wait',
                "Current thread 0x00007f02 (most recent call first):",
                *(f'  File "/v/site-packages/torch/m{n}.py", line 9 in call' for n in range(30)),
                '  File "/ci/shop/attention.py", line 88 in forward',
                '  File "/ci/tests/test_attention.py", line 12 in test_long',
            ],
            "shop/attention.py",
        ),
        (
            [
                "    #0 0x7f01 in memcpy ../sysdeps/x86_64/memmove.S:317",
                "    #1 0x55d0 in pack_tile /ci/src/gemm.cc:41:7",
                "    #2 0x55d1 in main /ci/src/main.cc:9:3",
            ],
            "src/gemm.cc",
        ),
    ],
)
def test_a_crash_shows_the_innermost_frame_of_the_project(stack, frame):
    found = failing(
        "Fatal Python error: Segmentation fault", *stack, "Segmentation fault (core dumped)"
    )
    assert frame in "\n".join(found.excerpt[:3])


def test_a_gpu_fault_is_named_before_the_abort_that_it_causes():
    fault = "Memory access fault by GPU node-2 (Agent handle: 0x55d0) on address 0x7f00."
    found = failing(
        fault, "Fatal Python error: Aborted", "./ci.sh: line 4: 71 Aborted (core dumped)"
    )
    assert (found.category, found.excerpt[0]) == ("gpu fault", fault)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("HIP error: no ROCm-capable device is detected", "infrastructure"),
        ("RuntimeError: No HIP GPUs are available", "unknown"),
    ],
)
def test_tests_that_all_fail_for_want_of_a_gpu_point_to_the_runner(error, cause):
    lines = []
    for name in ("Sort.Keys", "Scan.Sum"):
        lines += [f"[ RUN      ] {name}", error, f"[  FAILED  ] {name} (1 ms)"]
    found = failing(*lines, "[  FAILED  ] Sort.Keys", "[  FAILED  ] Scan.Sum")
    assert (found.cause, "runner" in found.next_step) == (cause, True)


def test_buildkite_s_stamps_are_no_part_of_a_line():
    line = "FAILED tests/test_norm.py::test_wide - assert 4 == 3"
    found = diagnose(f"\x1b_bk;t=1790000000000\x07{line}\n".encode())
    assert (found.category, found.excerpt) == ("test", (line,))


def test_buildkite_s_failed_group_is_named_and_its_hooks_are_left_out():
    lines = [
        "~~~ Preparing working directory",
        "fatal: unable to access 'https://github.com/a/b/': Could not resolve host: github.com",
        "~~~ Running commands",
        "+++ :hammer: Compile",
        "--- a/src/a.cc",
        COMPILE_ERROR,
        "\x1b[31m🚨 Error: The command exited with status 2\x1b[0m",
        "~~~ Running global pre-exit hook",
        "rm: cannot remove 'cache': No space left on device",
    ]
    found = diagnose("".join(f"\x1b_bk;t=1790000000000\x07{line}\r\n" for line in lines).encode())
    assert (found.cause, found.step) == ("code", "Compile")
    assert found.excerpt == (COMPILE_ERROR, "--- a/src/a.cc")


def test_jenkins_s_prefixes_are_no_part_of_a_line():
    note, test = "\x1b[8mha:////4Kx+a==\x1b[0m", "FAILED tests/test_norm.py::test_wide - assert 0"
    log = f"{note}[Pipeline] {{ (Branch: rocm)\n10:00:01  {note}{test}\nFinished: FAILURE\n"
    found = diagnose(log.encode())
    assert (found.category, found.step, found.excerpt) == ("test", "rocm", (test,))
