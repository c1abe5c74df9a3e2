"""Errors as real tools write them: where they stand, how many a test holds, and what is shown."""

from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.formats.records import CAPTURED
from bot.triage.errors import same_error
from bot.triage.failures import error_lines, shown_error
from bot.triage.faults import fault_in
from bot.triage.fingerprints import is_specific
from tests.compare.runs import BUG, GOTESTSUM, OTHER, close, fails, ran, report
from tests.support.reports import case

LIT = """Exit Code: 1

Command Output (stdout):
--
# RUN: at line 1
opt /src/test/tile.mlir --tile | FileCheck /src/test/tile.mlir
# executed command: opt /src/test/tile.mlir --tile
# .---command stderr------------
# | tile.mlir:9:3: error: {}
# `-----------------------------
# error: command failed with exit status: 1

--"""
OLD_LIT = """Script:
--
: 'RUN: at line 1';   opt /src/test/tile.mlir
--
Exit Code: 1

Command Output (stderr):
--
+ opt /src/test/tile.mlir
tile.mlir:9:3: error: {}

--"""
BAZEL = (
    '<testsuites><testsuite name="scan/sum"><testcase name="scan/sum" status="run">'
    '<error message="exited with error code 1"/></testcase><system-out>Generated test.log (if the '
    'file is not UTF-8, then this may be unreadable):\nexec ${{PAGER:-less}} "$0" || exit 1'
    "\nExecuting tests from //scan:sum\n-----\n{}</system-out></testsuite></testsuites>"
)
WRITERS = {
    "lit": lambda error: report([case("tile.mlir", fails("", LIT.format(error)))], "KERN"),
    "old lit": lambda error: report([case("tile.mlir", fails("", OLD_LIT.format(error)))], "KERN"),
    "Meson": lambda error: report(
        [case("sum", f"<failure/><system-err>{error}</system-err>")], "a"
    ),
    "Bazel": lambda error: {"test.xml": BAZEL.format(error)},
    "GoogleTest": lambda error: report([case("Sum", fails(f"t.cc:6\n{error}"))], "Scan"),
    "NumPy": lambda error: report([case("test_sum", fails(f"AssertionError: \n\n{error}"))]),
    "a wrapped exception": lambda error: report(
        [case("sum", fails("Failed to load context", f"\tat A.b(A.java:1)\nCaused by: {error}"))]
    ),
    "prove": lambda error: {
        "a.tap": f"#   Failed test 'sum'\n# got: {error}\nnot ok 1 - sum\n1..1\n"
    },
    "Node's TAP": lambda error: {
        "a.tap": "TAP version 13\nnot ok 1 - sum\n  ---\n  error: |-\n"
        f"    Expected values to be strictly equal:\n\n    {error}\n  code: 'E1'\n  ...\n1..1\n"
    },
    "bare assert": lambda error: report(
        [case("sum", fails("", f'Traceback (x):\n  File "a", line 1\n    {error}\nAssertionError'))]
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_the_error_is_found_behind_boilerplate_to_compare_and_to_show(compare, writer):
    old, new = map(WRITERS[writer], ("the bundle has no manifest", "the signature is stale"))
    assert compare(old, old).reasons("still_failing") == [None]
    other = compare(old, new)
    assert other.reasons("still_failing") == ["fails_differently"]
    assert "has no manifest`" in (text := other.text) and "signature is stale`" in text


@pytest.mark.parametrize(
    ("field", "values"), [("s", ("'open'", "'closed'", "'ready'")), ("status", (404, 500, 200))]
)
def test_the_actual_value_counts_wherever_it_stands_in_a_diff(compare, field, values):
    *actual, expected = values
    diff = "+ actual - expected\n  a: 1,\n  b: 2,\n  c: 3,\n+   {0}: {1}\n-   {0}: {2}\n  z: 4"
    old, new = (
        report([case("sum", fails(f"Expected values to be equal:\n{said}"))])
        for said in (diff.format(field, value, expected) for value in actual)
    )
    assert compare(old, old).reasons("still_failing") == [None]
    assert compare(old, new).reasons("still_failing") == ["fails_differently"]


@pytest.mark.parametrize(
    "failure",
    [
        "<failure/>",
        fails("Exit Code: 1"),
        fails("scan.cc:12"),
        fails("CalledProcessError: Command 'opt' returned non-zero exit status 1."),
    ],
)
def test_two_failures_that_say_nothing_are_not_known_to_be_the_same(compare, failure):
    done = compare(ran({3: failure}), ran({3: failure}))
    assert (done.status, done.reasons("still_failing")) == (0, ["no_error"])
    assert done.text.startswith("### ⚪") and "test_3`" in done.text


def test_an_error_that_is_ten_times_as_large_shows_both_sizes(compare):
    done = compare(ran({3: close(4, 0.0006)}), ran({3: close(9, 0.0071)}))
    assert done.reasons("still_failing") == ["fails_differently"]
    assert "difference: 0.0006" in done.text and "difference: 0.0071" in done.text


@pytest.mark.parametrize(
    ("before", "now", "same"),
    [
        ([BUG], [BUG, BUG], False),
        ([BUG, BUG], [BUG, OTHER], False),
        ([BUG, OTHER], [OTHER, BUG], True),
        ([BUG, OTHER], [OTHER], True),
        ([BUG] * 300, [BUG] * 301, False),
    ],
)
def test_every_failure_of_a_test_is_compared(compare, before, now, same):
    sides = (ran({3: "".join(map(fails, errors))}) for errors in (before, now))
    assert compare(*sides).reasons("still_failing") == [None if same else "fails_differently"]


def program(ends=True, **errors):
    """What a GoogleTest program prints. An error of None is a pass."""
    lines = [f"[==========] Running {len(errors)} tests from 1 test suite."]
    for name, error in errors.items():
        lines += [f"[ RUN      ] Blas.{name}", *(["a.cc:3: Failure", error] if error else [])]
        lines.append(f"[  FAILED  ] Blas.{name} (1 ms)" if error else f"[       OK ] Blas.{name}")
    return "\n".join(
        [*lines, "[==========] 2 tests from 1 test suite ran."] if ends else lines[:-1]
    )


def under_ctest(output, status="fail"):
    failure = '<failure message=""/>' if status == "fail" else ""
    inside = f"{failure}<system-out>{escape(output)}\n</system-out>"
    return report([case("blas", inside, classname="blas", status=status)], "Linux")


RULE = "-" * 79
CATCH2 = (
    f"{RULE}\n{{}}\n{RULE}\nt.cpp:12: FAILED:\n  REQUIRE( n == 6 )\nwith expansion:\n  5 == 6\n"
)
MANY = {f"Size{number}": None for number in range(2000)}
BROKEN = {f"Size{number}": f"{BUG} {'and so on ' * 20}" for number in range(300)}
BROKEN_CATCH2 = [CATCH2.format(f"scan {number}") for number in range(200)]
HIDDEN_IN_MANY = MANY | {"Size900": "the sum is short"}


@pytest.mark.parametrize(
    ("before", "now", "status", "shown"),
    [
        (program(A=None, B=BUG), program(A=OTHER, B=BUG), 1, f"Blas.A: {OTHER}"),
        (program(A=None, B=BUG), program(A=BUG, B=None), 1, "Blas.A"),
        (program(B=BUG), program(B=None, C=OTHER), 1, "Blas.C"),
        (program(**MANY, Z=BUG), program(**HIDDEN_IN_MANY, Z=BUG), 1, "Size900: the sum is short"),
        (program(**BROKEN | {"Size150": None}), program(**BROKEN), 1, "Blas.Size150"),
        (program(**BROKEN), program(**BROKEN), 0, "✅"),
        ("".join(BROKEN_CATCH2[:99] + BROKEN_CATCH2[100:]), "".join(BROKEN_CATCH2), 1, "scan 99"),
        (program(False, B=BUG), program(B=BUG, C=OTHER), 3, "never reached"),
        (program(A=BUG, B=OTHER), program(A=None, B=OTHER), 0, "✅"),
        (program(A=None, Old=BUG), program(A=None, New=BUG), 0, "✅"),
        (CATCH2.format("scan"), CATCH2.format("scan") + CATCH2.format("sum"), 1, "sum: REQUIRE"),
        (
            "a.c:9:test_a:FAIL: Was 2",
            "a.c:9:test_a:FAIL: Was 2\na.c:12:test_b:FAIL: Was 2",
            1,
            "_b",
        ),
        ("ok lint\nFAIL: docs", "FAIL: lint\nFAIL: docs", 1, "lint"),
        ("not ok 1 - reads it", "not ok 1 - reads it\nnot ok 2 - writes it", 1, "writes it"),
        ("FAIL: no manifest here", "FAIL: the key is stale", 0, "fails differently"),
    ],
    ids=lambda value: "",
)
def test_a_failure_inside_a_test_is_judged_by_its_name(compare, before, now, status, shown):
    done = compare(under_ctest(before), under_ctest(now))
    assert (done.status, shown in done.text) == (status, True)


def test_a_skip_inside_a_program_that_ctest_passes_is_counted(compare):
    whole = program(A=None, B=None)
    one = whole.replace("[       OK ] Blas.B", "a.cc:3: Skipped\nlater\n[  SKIPPED ] Blas.B")
    none = "[==========] Running 2 tests from 1 suite.\nmain.cc:6: Skipped\nno GPU\n[  PASSED  ] 2"
    base = under_ctest(whole, "run")
    assert "1 test newly skipped" in compare(base, under_ctest(one, "run")).text
    assert compare(base, under_ctest(none, "run")).status == 3


def test_what_a_global_environment_skipped_did_not_pass(compare):
    def side(began):
        suite = (
            f'<testsuite name="Dot" timestamp="{began}">{case("Small", status="run")}</testsuite>'
        )
        return {"a.xml": f'<testsuites name="AllTests" timestamp="2026-11-03">{suite}</testsuites>'}

    for epoch in ("1970-01-01T01:00:00.000", "1969-12-31T16:00:00.000"):
        assert "no test ran" in compare(side("2026-11-03"), side(epoch)).text


@pytest.mark.parametrize(
    ("before", "now", "names", "status"),
    [
        ("F.", "FF", "ab", 1),
        ("F.", ".F", "ab", 1),
        ("F.", "FF", "xy", 1),
        ("F.", "F.", "xy", 0),
        ("FF", "F.", "ab", 0),
    ],
)
def test_a_second_target_s_failure_does_not_hide_behind_the_first_s(
    compare, before, now, names, status
):
    def side(marks, names):
        files = (report(ran({3: fails(BUG)} if mark == "F" else {}))["junit.xml"] for mark in marks)
        return {f"out/{name}.xml": file for name, file in zip(names, files, strict=True)}

    assert compare(side(before, "ab"), side(now, names)).status == status


def test_an_old_failure_may_be_renamed_or_renumbered(compare):
    def side(*outcomes, name="Rows/{}"):
        return [*ran(), *(case(name.format(n), each) for n, each in enumerate(outcomes))]

    base = side("pass", fails(BUG), "pass")
    assert compare(base, side("pass", fails(BUG), "pass", name="Table/{}")).status == 0
    assert compare(base, side("pass", "pass", fails(BUG), "pass")).lists == {
        "still_failing": 1,
        "added": 1,
    }
    assert compare(base, side("pass", "pass", fails(BUG))).status == 1
    assert compare(base, side("pass", "pass", fails(OTHER), "pass")).status == 1


@pytest.mark.parametrize(("tries", "lists"), [(1, {"flaky": 1}), (2, {"new_failures": 1})])
def test_a_repeat_of_every_test_is_no_retry(compare, tries, lists):
    def side(first):
        cases = [case("TestFill", first), case("TestFill"), *[case("TestWrap")] * tries]
        return {"junit.xml": GOTESTSUM.format("".join(cases))}

    base = {"junit.xml": GOTESTSUM.format(case("TestFill") + case("TestWrap"))}
    assert compare(base, side(fails(BUG))).lists == lists


@pytest.mark.parametrize("last", ["Retries/q7/2/a.xml", "a.xml"])
def test_the_attempts_of_microsoft_s_runner_are_retries(compare, last):
    first, second = (report(cases, "a")["junit.xml"] for cases in (ran({3: fails(BUG)}), ran()))
    head = {"out/Retries/q7/1/a.xml": first, f"out/{last}": second}
    assert compare({"out/a.xml": second}, head).lists == {"flaky": 1}


EQUALITY = "Expected equality of these values:\n{}\nWhich is: {}\n{}\nWhich is: {}"


@pytest.mark.parametrize(
    ("error", "is_the_hosts"),
    [
        (EQUALITY.format("hipSetDevice(0)", 100, "hipSuccess", 0), True),
        (
            EQUALITY.format("init()", 35, "cudaSuccess", 0)
            + "\nCUDA driver version is insufficient",
            True,
        ),
        (
            "Expected equality of these values:\nsave()\nWhich is: -1\n0\nNo space left on device",
            True,
        ),
        ("REQUIRE( cudaMalloc(&p, 8) == cudaSuccess )\nwith expansion:\n100 == 0", True),
        ("AssertionError: NVIDIA-SMI has failed to reach the driver\nassert 9 == 0", True),
        ("assert False\n+  where False = torch.cuda.is_available()", True),
        ("Error Trace: a_test.go:9\nReceived unexpected error:\nno space left on device", True),
        (EQUALITY.format("hipSetDevice(9)", 0, "hipErrorNoDevice", 100), False),
        (EQUALITY.format("hipMalloc(&p, 1)", 1, "hipSuccess", 0), False),
        ("assert 'No CUDA GPUs are available' in 'ready'", False),
        ("AssertionError: Regex pattern did not match.\nRegex: 'No HIP GPUs are available'", False),
    ],
    ids=lambda value: "",
)
def test_a_check_of_a_status_shows_a_fault_and_an_expectation_does_not(error, is_the_hosts):
    assert (fault_in(error_lines(error, None)) == "host") == is_the_hosts


PIECES = st.sampled_from(
    [*LIT.split("\n"), *program(A=BUG).split("\n"), CAPTURED, "» 1 of 2", "--- failure 1 of 2 ---"]
)
TEXTS = st.none() | st.lists(PIECES | st.text(max_size=20), max_size=12).map("\n".join)


@given(TEXTS, TEXTS)
def test_any_failure_is_its_own_error_and_is_shown_on_one_line(message, text):
    lines = error_lines(message, text)
    assert same_error(lines, lines) and "\n" not in shown_error(message, text, unlike=lines)
    assert not same_error(error_lines(BUG, None), error_lines(OTHER, text))


STEPS = "".join(f"step {n}\n" for n in range(400))
CHECKS = "".join(f"FAIL: check_a{n:03}\n" for n in range(150))


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (f"{STEPS}ERROR: layout corrupted\n{STEPS}", f"{STEPS}ERROR: tile lost\n{STEPS}"),
        (CHECKS, f"{CHECKS}FAIL: check_zz"),
    ],
    ids=["in the middle of much output", "after many others"],
)
def test_another_error_counts_wherever_it_stands(before, now):
    assert not same_error(*(error_lines("Failed", CAPTURED + each) for each in (now, before)))


def test_no_line_of_a_private_key_is_picked():
    key = f"-----BEGIN PRIVATE KEY-----\n{STEPS}q7Zx9AbCdEfGh12345==\n-----END PRIVATE KEY-----"
    assert "q7Zx9" not in error_lines("Failed", f"{CAPTURED}{STEPS}{key}")


@pytest.mark.parametrize(
    "text",
    [
        f"--- failure 1 of {'9' * 5000} ---\nx",
        f"t.py::a PASSED\n{'a::' * 1200}{' FAILED (' * 1200}",
    ],
    ids=["a count", "a name"],
)
def test_a_test_may_print_what_looks_like_a_runner_s_line(text):
    lines = error_lines(text, CAPTURED + text), error_lines("Failed", CAPTURED + text)
    assert not any(same_error(each, error_lines(BUG, None)) for each in lines if each)


def test_words_beside_numbers_make_an_error_specific():
    assert is_specific(["Timeout after 30 seconds on worker 3"])
    assert not is_specific(["Timeout after 30s on worker#3"])


@pytest.mark.parametrize("writer", ["jest tests", "pytest tests"])
def test_one_more_failure_among_many_tests_of_one_name_is_new(compare, writer):
    def side(*failing):
        cases = (case("works", fails(BUG) if n in failing else "pass") for n in range(400))
        text = f"<testsuites name='{writer}'><testsuite>{''.join(cases)}</testsuite></testsuites>"
        return {"junit.xml": text}

    old = range(0, 400, 3)
    assert compare(side(*old[:-1]), side(*old[:-1])).lists == {"still_failing": 1}
    assert compare(side(*old[:-1]), side(*old[:-1], 350)).lists == {"new_failures": 1}


def test_many_moved_failures_are_known_in_any_order(compare):
    def side(package, numbers):
        return [
            case("test_sum", fails(f"assert {n} == 0"), classname=f"{package}.Test{n}")
            for n in numbers
        ]

    done = compare(side("old", range(1, 200)), side("new", range(199, 0, -1)))
    assert done.lists == {"still_failing": 199}
