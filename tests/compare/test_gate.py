"""What may turn a check green, excuse a failure or blame a change, through `paritybot compare`."""

import shlex
import subprocess
import sys
import uuid
from xml.sax.saxutils import escape, quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.compare.tests.errors import same_error
from tests.support import cli
from tests.support.reports import case, suite, timings, write

BUG = "ValueError: the scan dropped its last element"
OTHER = "MemoryError: scratch buffer overrun"
NO_GPU = '<skipped message="No GPU available"/>'
GOTESTSUM = (
    '<testsuites><testsuite name="example.org/scan"><properties>'
    '<property name="go.version" value="go1.24"/></properties>{}</testsuite></testsuites>'
)
UNCOLLECTED = (
    '<error message="collection failure">ImportError while importing test module.\n'
    "tests/test_3.py:2: in &lt;module&gt;\nE   ModuleNotFoundError: No module named 'gone'</error>"
)


def fails(message, text=""):
    return f"<failure message={quoteattr(message)}>{escape(text)}</failure>"


def close(elements, size):
    return fails(
        f"AssertionError: Tensor-likes are not close!\n\nMismatched elements: {elements} / 4096\n"
        f"Greatest absolute difference: {size} at index ({elements},)"
    )


def ran(outcomes=None, numbers=range(40), rest="pass"):
    """Ten to a file, in order. `outcomes` is by number."""
    return [
        case(f"test_{n}", (outcomes or {}).get(n, rest), classname=f"tests.test_{n // 10}")
        for n in numbers
    ]


def report(cases, writer="pytest"):
    return {"junit.xml": f'<testsuite name="{writer}">{"".join(cases)}</testsuite>'}


class Compared:
    def __init__(self, folder, base, head, history, flags):
        sides = [base, head, *history]
        paths = [
            write(folder / str(number), report(side) if isinstance(side, list) else side)
            for number, side in enumerate(sides)
        ]
        earlier = [word for path in paths[2:] for word in ("--history", path)]
        self._words = ["compare", *paths[:2], *earlier, *flags]
        done = cli.run(*self._words, "--format", "json")
        self.status, self.json, self.err = done.status, done.json, done.err
        self.lists = {name: len(rows) for name, rows in self.json["tests"].items() if rows}

    @property
    def text(self):
        return cli.run(*self._words, "--format", "markdown").out

    def reasons(self, name):
        return [test["reason"] for test in self.json["tests"][name]]


@pytest.fixture
def compare(tmp_path_factory):
    def run(base, head, *flags, history=()):
        return Compared(tmp_path_factory.mktemp("runs"), base, head, history, flags)

    return run


def test_many_lost_tests_are_a_gap_that_names_files_and_the_commonest_reason(compare):
    skips = dict.fromkeys(range(10, 22), NO_GPU) | {0: "skip"}
    done = compare(ran(), ran(skips))
    [gap] = done.json["gaps"]
    assert done.status == 3
    assert "13 of the baseline's 40 tests did not run, in tests.test_1, tests" in gap["message"]
    assert "No GPU available" in gap["message"] and "max_lost: 100%" in gap["message"]
    assert "many tests did not run" in done.text.partition("\n")[0]


def test_a_skipped_module_gives_its_own_reason(compare):
    why = """('/ci/tests/test_3.py', 2, "Skipped: could not import 'fork'")"""
    module = case("tests.test_3", f'<skipped message="collection skipped">{why}</skipped>')
    done = compare(ran(), [module, *ran(numbers=range(30))])
    assert "(skipped: could not import 'fork')" in done.json["gaps"][0]["message"]
    assert "removed" not in done.lists


@pytest.mark.parametrize(
    ("before", "after", "flags", "status"),
    [
        (range(40), range(36), [], 0),
        (range(40), range(35), [], 3),
        (range(12), range(8), [], 0),
        (range(100), range(90), [], 0),
        (range(100), range(89), [], 3),
        (range(100), range(94), ["--max-lost", "5%"], 3),
        (range(40), range(20, 60), [], 0),
        (range(40), range(2), ["--max-lost", "100%"], 0),
    ],
)
def test_lost_tests_count_net_of_new_ones_and_from_five(compare, before, after, flags, status):
    assert compare(ran(numbers=before), ran(numbers=after), *flags).status == status


def test_each_platform_is_counted_by_itself(compare):
    def side(rocm):
        cuda = report(ran(numbers=range(200)))["junit.xml"]
        return {"junit-cuda/a.xml": cuda, "junit-rocm/a.xml": report(rocm)["junit.xml"]}

    [gap] = compare(side(ran()), side(ran(numbers=range(30)))).json["gaps"]
    assert "tests on rocm did not run" in gap["message"]


@pytest.mark.parametrize(
    "cases",
    [
        ran(rest=NO_GPU),
        [case("tests.test_3", UNCOLLECTED, classname="")],
        ran(rest="""<error message='failed on setup with "OSError: no license"'/>"""),
    ],
    ids=["skipped", "not collected", "not set up"],
)
def test_no_test_at_all_is_a_gap_though_the_base_was_the_same(compare, cases):
    done = compare(cases, cases, "--max-lost", "100%")
    assert (done.status, "new_failures" in done.lists) == (3, False)
    assert "no test ran" in done.text.partition("\n")[0]


@pytest.mark.parametrize("stop", [1, 37])
def test_what_a_stopped_run_never_reached_is_unknown(compare, stop):
    old = {stop: fails(BUG)}
    done = compare(ran(old), ran(old, range(stop + 1)), "--max-lost", "100%")
    assert (done.status, done.lists) == (3, {"still_failing": 1})
    assert f"stopped early at test_{stop}" in done.json["gaps"][0]["message"]
    new = compare(ran(), ran(old, range(stop + 1)))
    assert (new.status, new.lists) == (1, {"new_failures": 1})


def test_a_new_collection_error_shows_its_cause_and_removes_nothing(compare):
    done = compare(ran(), [case("tests.test_3", UNCOLLECTED, classname="")])
    assert (done.status, done.lists) == (1, {"new_failures": 1})
    assert "`ModuleNotFoundError: No module named 'gone'`" in done.text
    assert "pytest tests/test_3.py\n" in done.text


@pytest.mark.parametrize(
    "base",
    [
        ran({1: fails(OTHER)}, range(2)),
        [case("tests.test_3", UNCOLLECTED, classname="")],
        [case("tests.test_3", UNCOLLECTED, classname=""), *ran(numbers=range(30))],
        ran(rest=NO_GPU),
    ],
    ids=["-x", "nothing collected", "one file not collected", "skipped"],
)
def test_a_failure_that_the_base_never_ran_is_not_new(compare, base):
    done = compare(base, ran({33: fails(BUG)}))
    assert (done.status, done.lists.get("failing_without_baseline")) == (3, 1)
    assert "Run them on the base" in done.text


def test_a_test_that_the_change_added_is_blamed_though_the_base_is_red(compare):
    old = {39: fails(OTHER)}
    assert compare(ran(old), ran(old | {45: fails(BUG)}, range(60))).status == 1
    uncollected = case("tests.test_3", UNCOLLECTED, classname="")
    base = [uncollected, *ran(numbers=range(30))]
    assert compare(base, ran({45: fails(BUG)}, range(50))).lists["new_failures"] == 1


@pytest.mark.parametrize("lost", ["cuda", "rocm"])
def test_lost_tests_give_no_parity_figure_and_no_disagreement(compare, tmp_path, lost):
    def side(**platforms):
        both = {"cuda": ran(), "rocm": ran()} | platforms
        return {f"junit-{name}/a.xml": report(cases)["junit.xml"] for name, cases in both.items()}

    skipped = ran(dict.fromkeys(range(30), NO_GPU))
    done = compare(side(), side(**{lost: skipped}), "--reference", "cuda")
    assert done.status == 3
    assert ("`rocm` n/a" in done.text) == (lost == "cuda")
    assert "100.00%" not in done.text


def test_parity_has_no_figure_when_the_reference_ran_nothing(tmp_path):
    cuda = write(tmp_path / "cuda", report(ran(rest=NO_GPU)))
    rocm = write(tmp_path / "rocm", report(ran()))
    done = cli.run("parity", f"cuda={cuda}", f"rocm={rocm}", "--format", "json")
    assert (done.status, done.json["platforms"]["rocm"]["disagree_percent"]) == (3, None)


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
    ],
    ids=["go", "ctest", "gtest", "cargo", "jest"],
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
