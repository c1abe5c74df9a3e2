"""What may excuse a failure, and what may blame a change for it."""

import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.triage.errors import same_error
from bot.triage.failures import error_lines
from tests.compare.runs import BUG, GOTESTSUM, OTHER, close, fails, go, ran, report
from tests.support.reports import case


def test_a_name_that_the_base_repeats_as_often_is_no_retry(compare):
    twice = [case("test_a", fails(BUG)), case("test_a")]
    assert compare([case("test_a")], twice).lists == {"flaky": 1}
    namesakes = compare(
        {"junit.xml": gotestsum("pass", "pass")}, {"junit.xml": gotestsum(fails(BUG), "pass")}
    )
    assert namesakes.lists == {"new_failures": 1}


def gotestsum(*outcomes):
    cases = "".join(case("TestScan", outcome, classname="example.org/scan") for outcome in outcomes)
    return GOTESTSUM.format(cases)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"test_get[{uuid.UUID(int=1)}]", f"test_get[{uuid.UUID(int=2**100)}]"),
        ("[1] codec=org.shop.Rle@5c3bd550", "[1] codec=org.shop.Rle@e817b38"),
        ("Aligns/0x55d0c41a72c0", "Aligns/0x5581e9b032c0"),
        (
            "Gemm/8-byte object <C0-72 1A-C4 D0-55 00-00>",
            "Gemm/8-byte object <10-32 B0-E9 81-55 00-00>",
        ),
        ("on Mon Jan 05 10:00:00 UTC", "on Tue Feb 17 10:00:01 UTC"),
        ("Due(at: 1/5/2026 10:00:00 AM)", "Due(at: 1/16/2026 9:00:01 PM)"),
        ("test_log[20260105T100000-seed=0xab12]", "test_log[20260106T110000-seed=0xff99]"),
        ("Aligns/000001F2A3B4C5D6", "Aligns/0000027700B4FFD0"),
        ("test_save[/var/folders/ab/c1/T/x1]", "test_save[/var/folders/zz/q9/T/y2]"),
        ("connects to localhost:40123", "connects to localhost:51877"),
        ("test_fuzz[seed=81]", "test_fuzz[seed=77012]"),
        ("expires at 2026-01-05T10:00:03Z", "expires at 2026-02-11T23:41:59Z"),
        ("test_save[/tmp/tmpq3k_9zzb/a.pt]", "test_save[/tmp/tmp0hx81mwe/a.pt]"),
    ],
)
def test_names_that_are_made_anew_are_paired(compare, before, after):
    def side(name, outcome):
        return [case(name, outcome), case(f"other {name}")]

    assert compare(side(before, fails(BUG)), side(after, fails(BUG))).lists == {"still_failing": 1}
    assert compare(side(before, "pass"), side(after, fails(BUG))).lists == {"new_failures": 1}


def test_names_that_both_sides_have_are_never_merged(compare):
    low, high = "test_mask[0x7fffffff]", "test_mask[0xdeadbeef]"
    done = compare([case(low), case(high, fails(BUG))], [case(low, fails(BUG)), case(high)])
    assert done.lists == {"new_failures": 1, "fixed": 1}


def test_a_failure_moves_only_with_its_error_and_only_once(compare):
    def at(*places, error=BUG):
        return [*ran(), *(case("test_scan", fails(error), classname=each) for each in places)]

    moved = compare(at("Old"), at("New"))
    assert (moved.status, moved.lists, moved.reasons("still_failing")) == (
        0,
        {"still_failing": 1},
        ["moved"],
    )
    assert compare(at("Old"), at("New", error=OTHER)).lists["new_failures"] == 1
    assert compare(at("Old"), at("Old", "New")).lists == {"new_failures": 1, "still_failing": 1}
    assert compare(at("Old"), at("New", "Newer")).lists == {"new_failures": 1, "still_failing": 1}


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        (
            fails("OSError: /ci/w1/a.bin is empty at 0x7fa5a08c66a0"),
            fails("OSError: /b/c.bin is empty at 0x7f2c88ac6530"),
            True,
        ),
        (fails("TimeoutError: no reply in 31.2s"), fails("TimeoutError: no reply in 30.0s"), True),
        (
            fails("Failed", "scan_test.go:12: got 3, want 4"),
            fails("Failed", "scan_test.go:19: got 3, want 4"),
            True,
        ),
        (close(4, 0.0006), close(9, 0.002), True),
        (close(4, 0.0006), close(9, 31250.5), False),
        (close(4, 0.0006), close(9, "nan"), False),
        (fails("assert 1.0006 == 1.0"), fails("assert 1.9 == 1.0"), False),
        (fails("assert 503 == 200"), fails("assert 404 == 200"), False),
        (
            fails("Failed", "scan_test.go:12: got 3, want 4"),
            fails("Failed", "panic: nil map"),
            False,
        ),
        (
            fails("assert False", ">  assert is_sorted(x)"),
            fails("assert False", ">  assert x.is_cuda"),
            False,
        ),
        (fails(BUG), fails(OTHER), False),
    ],
    ids=lambda value: "",
)
def test_failing_on_both_sides_is_green_only_with_the_same_error(compare, before, after, same):
    done = compare(ran({3: before}), ran({3: after}))
    assert (done.status, done.reasons("still_failing")) == (
        0,
        [None if same else "fails_differently"],
    )
    assert done.text.startswith("### ✅" if same else "### ⚪")


def test_both_errors_of_a_test_that_fails_differently_are_unfolded(compare):
    text = compare(ran({3: fails(BUG)}), ran({3: fails(OTHER)})).text
    assert BUG in text and OTHER in text and "<details>" not in text


def history_of(marks, error=None):
    """F fails, R fails and passes on a retry, s is skipped."""
    failure = error or fails(BUG)
    outcomes = {
        ".": "pass",
        "F": failure,
        "s": "skip",
        "R": failure.replace("failure", "flakyFailure"),
    }
    return [ran({3: outcomes[mark]}, range(5)) for mark in marks]


@pytest.mark.parametrize(
    ("marks", "is_flake"),
    [
        (".F..F", True),
        ("..R", True),
        (".F.", False),
        (".FFF.", False),
        (".FF.FF", False),
        ("F.F", False),
        (".FsF.", False),
    ],
)
def test_a_flake_needs_a_retry_or_two_lone_failures(compare, marks, is_flake):
    base, head = history_of(".F")
    done = compare(base, head, history=history_of(marks))
    assert done.lists == {"flaky" if is_flake else "new_failures": 1}


def test_a_known_flake_shows_its_evidence_and_excuses_only_its_own_error(compare):
    past = history_of(".F", close(2, 0.0003)) + history_of(".F", close(7, 0.0006))

    def verdict(error):
        return compare(*history_of(".F", error), history=past)

    assert (
        "failed 2 of the last 5 on the base, each time between passes"
        in verdict(close(5, 0.002)).text
    )
    assert [verdict(e).status for e in (close(5, 0.07), close(700, 0.0005), fails(BUG))] == [
        1,
        1,
        1,
    ]


def test_a_flake_is_known_under_a_name_that_is_made_anew(compare):
    outcomes = ["pass", fails(BUG)] * 3
    *past, base, head = ([case(f"test_get[{uuid.UUID(int=n)}]", o)] for n, o in enumerate(outcomes))
    assert compare(base, head, history=past).lists == {"flaky": 1}


def test_a_count_may_vary_only_if_it_has_varied(compare):
    def status(first, second, now):
        runs = [
            history_of(".F", fails(f"assert {count} == 1000")) for count in (first, second, now)
        ]
        return compare(*runs[2], history=runs[0] + runs[1]).status

    assert [status(997, 995, 998), status(997, 997, 998), status(997, 995, 0)] == [0, 1, 1]


def test_an_error_that_says_nothing_is_never_a_known_flake(compare):
    bare = fails("Failed")
    assert compare(*history_of(".F", bare), history=history_of(".F.F.", bare)).status == 1


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (fails("OSError: [Errno 28] No space left on device: 'a.bin'"), 3),
        (fails("RuntimeError: CUDA error: uncorrectable ECC error encountered"), 3),
        (fails("RuntimeError: No HIP GPUs are available"), 3),
        (fails("Failed", "cache_test.go:9: write a.bin: no space left on device"), 3),
        (fails("AssertionError: assert 'No space left on device' in 'ok'"), 1),
        ('<failure type="java.lang.AssertionError" message="No space left on device"/>', 1),
        (fails("RuntimeError: CUDA error: an illegal memory access was encountered"), 1),
    ],
    ids=lambda value: "",
)
def test_a_fault_of_the_host_proves_nothing(compare, error, status):
    done = compare(ran(), ran({3: error}))
    assert (done.status, "Run the job again" in done.text) == (status, status == 3)


def test_a_fault_of_the_bases_host_excuses_no_other_error(compare):
    done = compare(
        ran({3: fails("OSError: [Errno 28] No space left on device")}), ran({3: fails(BUG)})
    )
    assert (done.status, done.reasons("failing_without_baseline")) == (3, ["not_reached_on_base"])


@pytest.mark.parametrize(
    "error",
    ["HTTPError: 429 Client Error: Too Many Requests", "gaierror: Name or service not known"],
)
def test_a_network_error_is_not_excused_but_worth_a_rerun(compare, error):
    done = compare(ran(), ran({3: fails(error)}))
    assert (done.status, done.reasons("new_failures")) == (1, ["network"])
    assert "run the job again" in done.text


@given(st.text(max_size=300), st.integers(1, 10**6), st.integers(0x10**8, 0x10**12))
def test_details_never_make_another_error_and_words_always_do(text, line, address):
    def error(line, address, word="pool"):
        return f"{word} at {address:#x} in /src/{line}/a.cc:{line} after {line} ms\n{text}"

    assert same_error(error(line, address), error(7, 0x7FA5A08C66A0))
    assert not same_error(error(line, address), error(line, address, "arena"))


@pytest.mark.parametrize(
    ("error", "before", "after"),
    [
        ("expected '{}' to equal 'application/json'", "text/html", "image/png"),
        ("assert '{}' == ''", r"a\nb", r"c\nd"),
        ("assert [{}] == [1, 2, 3, 5]", "1, 2, 3, 4", "0, 0, 0, 0"),
        ("assert tensor([{}, 2.0, 3.0, 4.0]) == x", 1.0006, 31250.5),
        ("case 1 of 3: got {}, want 1", 1.0006, 1.9),
        ("fib({}): too slow", 30, 2),
        ("assert '{}' == '2026-01-05'", "2026-01-06", "1970-01-01"),
        ("checksum mismatch: {}", "9f3c2ab41d07e2", "41d07e29f3c2ab"),
        ("assert {} == 0xcafebabe", "0xdeadbeef", "0x00000000"),
        ("expected 4 KB, got {}", "8 KB", "16 KB"),
        ("out of memory: tried to allocate {} (80 GiB in all)", "20.00 MiB", "256.00 MiB"),
        ("error {} exceeds 0.0005 for size 4096", 0.0006, 3.5),
        ("not equal\n- Expected\n+ Received\nObject\na: 1\n- b: 2\n+ b: {}", 3, "null"),
    ],
)
def test_another_value_is_another_error(error, before, after):
    assert not same_error(error.format(after), error.format(before))


@pytest.mark.parametrize(
    ("error", "before", "after"),
    [
        ("thread 'a' ({}) panicked at src/lib.rs:3:5:", 1234, 98765),
        ("timed out after {}", "59.8s", "1m0.2s"),
        ("took {} milliseconds", 1203, 1800),
        ("listen tcp :{0}: from [::1]:{0}, ::1:{0} or ('127.0.0.1', {0})", 40123, 51234),
        ("a.cpp({0}): from src/b.h({0},2): too long", 12, 19),
        ("{} no peer", "2026/01/02 10:00:00", "2026/02/03 11:00:00"),
        ("{} a.cc:3] no peer", "E0102 10:00:00.12 4412", "E0103 10:00:01.34 991"),
        ("expired on {} 10:00:00", "Mon Jan 5", "Tue Feb 17"),
        ("assert <Mock id='{}'> == 1", 140234567890123, 139934567890999),
        ("/a/b.go:12 +{}", "0x1d", "0x2f"),
        ("cannot read {}", "out/a/b.bin", r"C:\ci\out"),
        ("no report for {}", "2026-01-05", "2026-01-06"),
        ("assert '{}' == ''", "2026-01-05T10:00:03Z", "2026-02-11T23:41:59Z"),
        ("container {} is not running", "9f3c2ab41d07e2", "41d07e29f3c2ab"),
        ("assert <Pool at {0}> == ({0})", "0x7fa5a08c66a0", "0x7f2c88ac6530"),
        ("out of memory: tried to allocate {} (80 GiB in all)", "200.00 MiB", "1.00 GiB"),
        ("{}no peer", "\x1b[31m", ""),
        ("case 1 of 3: got {}, want 1", 1.0006, 1.002),
    ],
)
def test_a_passing_detail_is_not_another_error(error, before, after):
    assert same_error(*(error_lines(error.format(each), None) for each in (after, before)))


@pytest.mark.parametrize(
    "message",
    ["collection failure", "thread 'a' panicked at src/a.rs:1:2", "a.spec.ts:3:1 adds to the cart"],
)
def test_a_message_that_only_tells_the_place_leaves_the_error_to_the_text(message):
    assert not same_error(error_lines(message, BUG), error_lines(message, OTHER))
    assert same_error(*(error_lines(message, f"{BUG}\n  > {n} | pay()") for n in (3, 9)))


def test_another_type_of_exception_is_another_error(compare):
    sides = (ran({3: f'<error type="java.lang.{name}Error"/>'}) for name in ("Linkage", "Internal"))
    assert compare(*sides).reasons("still_failing") == ["fails_differently"]


def test_a_go_test_that_fails_only_through_its_subtests_has_their_answer(compare):
    def side(first, second="pass", own="--- FAIL: TestScan (0.00s)"):
        parent = "pass" if first == "pass" else fails("Failed", own)
        return go(scan={"TestScan/a/b": first, "TestScan/c": second, "TestScan": parent})

    good, flake = side("pass"), side(fails(BUG))
    past = [good, flake] * 2
    assert compare(good, flake, history=past).lists == {"flaky": 2}
    for head, new in (side(fails(BUG), fails(OTHER)), 2), (side(fails(BUG), own=OTHER), 1):
        assert compare(good, head, history=past).lists == {"flaky": 1, "new_failures": new}


def test_a_package_that_stops_building_has_not_moved_from_one_that_was_mended(compare):
    broken, built = {"TestMain": fails("[build failed]")}, {"TestScan": "pass"}
    assert compare(go(a=broken, b=built), go(a=built, b=broken)).status == 1


@pytest.mark.parametrize("steps", [7, 20, 200])
def test_an_error_is_told_apart_after_any_length_of_log(steps):
    def lines(error, stack="main.scan()"):
        log = "".join(f"  a_test.go:3: step {'x' * step}\n" for step in range(steps))
        return error_lines("Failed", f"{log}{error}\n\ngoroutine 7 [running]:\n{stack}")

    assert same_error(lines(BUG), lines(BUG, "runtime.park()"))
    assert not same_error(lines(BUG), lines(OTHER))


@pytest.mark.parametrize(("logged", "status"), [("saving", 3), ("want this error:", 1)])
def test_a_host_fault_is_found_after_a_go_test_s_log(compare, logged, status):
    text = f"opening\nreading\nsorting\n{logged}\nwrite a.bin: no space left on device"
    assert compare(go(a={"T": "pass"}), go(a={"T": fails("Failed", text)})).status == status


def ctest(output, ending="Failed"):
    printed = f"[==========] Running 1 test.\n[ RUN      ] Scan.Sum\n{output}\n 1 FAILED TEST\n"
    inside = f'<failure message="{ending}"/><properties/><system-out>{printed}</system-out>'
    return report([case("Scan.Sum", inside, classname="Scan.Sum", status="fail")], "Linux")


@pytest.mark.parametrize("ending", ["Failed", "Subprocess aborted"])
def test_a_ctest_failure_is_told_by_its_output(compare, ending):
    base = ctest(f"scan.cc:12: Failure\n{BUG}", ending)
    same = compare(base, ctest(f"scan.cc:15: Failure\n{BUG}", ending))
    other = compare(base, ctest(f"scan.cc:12: Failure\n{OTHER}", ending))
    assert (same.reasons("still_failing"), other.reasons("still_failing")) == (
        [None],
        ["fails_differently"],
    )
    assert OTHER in other.text
    full = compare(base, ctest("one\ntwo\nthree\nout.bin: No space left on device\nbye", ending))
    assert full.reasons("failing_without_baseline") == ["host_fault"]


FULL_DISK = "OSError: [Errno 28] No space left on device"


def benchmark(error):
    row = {"name": "BM_scan", "run_type": "iteration", "iterations": 9, "time_unit": "ns"}
    row |= {"real_time": 1.0, "cpu_time": 1.0}
    row |= {"error_occurred": True, "error_message": error} if error else {}
    return {"bench.json": json.dumps({"context": {"num_cpus": 2}, "benchmarks": [row]})}


@pytest.mark.parametrize(
    ("before", "now", "status", "first_line"),
    [
        (None, FULL_DISK, 3, "1 benchmark failed on a fault of the machine"),
        (BUG, FULL_DISK, 3, "1 benchmark failed on a fault of the machine"),
        (None, BUG, 1, "1 broken benchmark"),
        (BUG, BUG, 0, "no slowdown detected"),
        (BUG, OTHER, 0, "1 benchmark fails differently than on the base"),
    ],
)
def test_a_benchmark_is_blamed_as_a_test_is(compare, before, now, status, first_line):
    result = compare(benchmark(before), benchmark(now))
    assert result.status == status
    assert result.text.partition("\n")[0].endswith(first_line)
    assert now in result.text
    assert now in json.dumps(result.json)
