"""Many failures, as a comment shows them."""

import time

import pytest

from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.config.schema import SuiteConfig
from bot.model.manifest import Label
from bot.model.report import Subject
from bot.model.results import ParsedArtifact
from bot.render.checks import comment_body
from bot.results.merge import merge_results
from tests.compare.runs import BUG, GOTESTSUM, OTHER, fails
from tests.formats.sample_files import read_files
from tests.support.reports import case

PYTEST = '<testsuite name="pytest">{}</testsuite>'
GTEST = '<testsuites name="AllTests"><testsuite name="Gemm">{}</testsuite></testsuites>'


def report_of(base, head, wrapper=PYTEST, **config):
    """Each side has its cases by platform."""
    suite = SuiteConfig(**config)

    def results(side):
        files = {on: {"a.xml": wrapper.format("".join(cases))} for on, cases in side.items()}
        parsed = [ParsedArtifact(on, Label(on), read_files(own)) for on, own in files.items()]
        return merge_results(parsed, suite)

    return evaluate(
        Evidence(Subject(), [SuiteEvidence("tests", suite, results(head), results(base))])
    )


def comment(wrapper=PYTEST, reference=None, **platforms):
    """Each platform's errors, by class and name or by name alone. On the base, all pass."""

    def side(is_head):
        return {
            on: [
                case(name, fails(error) if error and is_head else "pass", classname=own or "t.ops")
                for test, error in errors.items()
                for own, _, name in [test.rpartition("::")]
            ]
            for on, errors in platforms.items()
        }

    return comment_body(report_of(side(False), side(True), wrapper, reference=reference), "")


def rows(text):
    lines = [line.replace("`", "") for line in text.splitlines() if line.startswith("| `")]
    return [line.strip("| ").split(" | ") for line in lines]


def test_a_function_is_one_row_with_its_cases_and_platforms():
    shapes = {f"test_shape[{n}]": f"ValueError: row {n} does not fit" for n in range(30)}
    passing = dict.fromkeys(shapes)
    text = comment(
        reference="cuda",
        cuda=passing | {"test_pad": None},
        mi300=shapes | {"test_pad": OTHER},
        mi350=passing | {"test_shape[7]": shapes["test_shape[7]"], "test_pad": None},
    )
    assert "**New failures** 32 in 2 test functions, with 2 different errors" in text
    assert rows(text) == [
        [
            "ValueError: row 0 does not fit",
            "t.ops::test_shape[0], [10], [11] and 27 more cases",
            "mi300, mi350 (1) (passes on cuda)",
        ],
        [OTHER, "t.ops::test_pad", "mi300 (passes on cuda)"],
    ]
    assert "\npytest t/ops.py::test_shape\npytest t/ops.py::test_pad\n" in text


def test_each_cause_shows_before_any_repeats():
    common = {f"test_a{n}": BUG for n in range(20)}
    own = {"test_z[1]": OTHER, "test_z[2]": "KeyError: no such kernel"}
    errors = [row[0] for row in rows(comment(gpu=common | own))]
    assert errors == [BUG, OTHER, "KeyError: no such kernel", *[BUG] * 9]


def test_errors_that_only_quote_their_parameters_are_one():
    kinds = ("half", "float", "double")
    quoting = {f"test_a[{kind}]": f"TypeError: no kernel for {kind}" for kind in kinds}
    constant = {f"test_b[{kind}]": "TypeError: expected half" for kind in kinds}
    assert len(rows(comment(gpu=quoting | constant))) == 2


@pytest.mark.parametrize(
    ("wrapper", "tests", "command"),
    [
        (GOTESTSUM, ("x/a::TestScan/one", "x/a::TestScan/two/b"), "go test -run '^TestScan$' x/a"),
        (GTEST, ("All/Gemm::Small/0", "All/Gemm::Small/wide"), "'--gtest_filter=All/Gemm.Small/*'"),
        (GTEST, ("Gemm/0::Small", "Gemm/1::Small"), "'--gtest_filter=Gemm/*.Small'"),
        (PYTEST, ("t.a.Sums::test_a (n=1)", "t.a.Sums::test_a (n=2)"), "t/a.py::Sums::test_a"),
    ],
    ids=["go", "gtest values", "gtest types", "subtests"],
)
def test_a_group_has_one_command(wrapper, tests, command):
    text = comment(wrapper, gpu=dict.fromkeys(tests, BUG))
    assert len(rows(text)) == 1
    assert f"{command}\n```" in text


def test_tests_that_are_named_by_their_path_stay_apart():
    tests = dict.fromkeys(["ops/add.mlir", "ops/mul.mlir"], BUG)
    assert len(rows(comment("<testsuite>{}</testsuite>", gpu=tests))) == 2


def test_a_command_that_would_be_clipped_is_not_given():
    assert "pytest " not in comment(gpu={f"test_a[{'x ' * 200}]": BUG})


def test_many_tests_that_are_switched_off_are_grouped_too():
    cases = [f"test_a[{n}]" for n in range(20)]
    kept = [case(f"test_b{n}") for n in range(300)]
    base = [*map(case, cases), case("test_c"), *kept]
    head = [*(case(name, "skip") for name in cases), *kept]
    text = comment_body(report_of({"": base}, {"": head}), "")
    assert [row[-1] for row in rows(text)] == ["skipped: needs two devices", "removed"]


def test_a_test_that_became_much_slower_gets_a_folded_note():
    def side(*seconds):
        return {"": [case(f"test_{n}", time=str(each)) for n, each in enumerate(seconds)]}

    text = comment_body(report_of(side(0.5, 0.1, 2), side(6, 4, 12)), "")
    assert text.startswith("### ✅")
    assert "<summary>1 test became much slower" in text
    assert rows(text) == [["Cart::test_0", "500 ms", "6 s"]]


def test_the_time_for_grouping_grows_with_the_failures_and_no_faster():
    def seconds(count):
        names = [f"test_{n // 4}[k{n}x]" for n in range(count)]
        head = [case(name, fails(f"KeyError: no kernel_{n}x")) for n, name in enumerate(names)]
        report = report_of({"": map(case, names)}, {"": head})
        start = time.thread_time()
        comment_body(report, "")
        return time.thread_time() - start

    assert seconds(2000) < 30 * seconds(200)
