"""The reports of test runners, other than JUnit."""

import json

import pytest

from tests.formats.sample_files import FILES, gaps, merged, read, read_files, statuses

GO = "example.test/shop"
EXPECTED = {
    "run.trx": {
        "Shop.CartTests::Adds": "passed",
        "Shop.CartTests::Taxes": "failed",
        **dict.fromkeys([f"Shop.CartTests::{name}" for name in ("Gpu", "Lost", "None")], "skipped"),
    },
    "nunit3.xml": {
        "Shop.Cart(1.5)::Adds(0.5)": "passed",
        "Shop.Cart(1.5)::Taxes": "failed",
        "Shop.Cart(1.5)::Gpu": "skipped",
        "Shop.Cart(1.5)::Hidden": "error",
        "Shop.Db::Opens": "passed",
        "Shop.Db::(suite error)": "error",
    },
    "nunit2.xml": {
        'Shop.Cart::Adds(0.5,"a).b")': "passed",
        "Shop.Cart::Taxes": "failed",
        "Shop.Cart::Gpu": "skipped",
    },
    "xunit.xml": {
        "Shop.Cart::Adds(x: 0.5)": "passed",
        "Shop.Cart::Taxes": "failed",
        "Shop.Cart::Gpu": "skipped",
        "Shop.Cart::ByHand": "skipped",
        "Shop.Db::(test-class-cleanup)": "error",
    },
    "node.tap": {
        "encode::empty": "failed",
        "encode::pads # 2": "passed",
        "encode::gpu": "skipped",
        "encode::soon": "xfailed",
        "decode::empty": "passed",
        "::top": "passed",
    },
    "vitest.tap": {
        "a.test.mjs > Toolbar::twice": "failed",
        "a.test.mjs > Toolbar::retry": "passed",
        "a.test.mjs > Toolbar::later": "skipped",
    },
    "perl.tap": {
        "::one": "passed",
        "inner::a": "passed",
        "inner::b": "failed",
        "::none": "skipped",
        "::t": "xfailed",
        "perl::test 5": "skipped",
    },
    "tape.tap": {
        "adds::should be strictly equal": "failed",
        "subs::should be strictly equal": "passed",
    },
    "bats.tap": {"::prints help": "passed", "::reads config": "failed", "::net": "skipped"},
    "go-rerun.json": {
        f"{GO}/cart::TestAdd": "passed",
        f"{GO}/cart::TestTax": "failed",
        f"{GO}/cart::TestTax/uk": "passed",
        f"{GO}/cart::TestTax/new_york": "failed",
        f"{GO}/cart::TestGPU": "skipped",
        f"{GO}/cart::TestFlaky": "passed flaky",
    },
    "playwright.json": {
        f"a.spec.js [{browser}]::{name}".replace(">", "\u203a"): status
        for browser in ("chromium", "webkit")
        for name, status in {
            "top": "passed",
            "slow": "failed",
            "cart > pays": "failed",
            "cart > flaky": "passed flaky",
            "cart > gpu": "skipped",
            "cart > known": "xfailed",
            "cart > mended": "failed",
        }.items()
    },
    "pytest-ctrf.json": {
        "test_a::test_fine": "passed",
        "test_a::test_flaky": "passed flaky",
        "test_a::test_broken": "failed",
        "test_a::test_teardown": "failed",
        "test_a::test_skip": "skipped",
        "test_a::test_x": "xfailed",
        "test_a.TestK::test_p[1]": "passed",
        "test_a.TestK::test_p[2]": "passed",
    },
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_test_has_the_status_that_its_tool_gave(name):
    contents = read(name)
    assert (statuses(contents.cases), gaps(contents)) == (EXPECTED[name], "")


@pytest.mark.parametrize(
    ("file", "name", "details"),
    [
        ("run.trx", "Taxes", ("wanted 4, got 5", 0.25, "/src/CartTests.cs", 12)),
        ("run.trx", "Gpu", ("needs a GPU", 0.25, None, None)),
        ("nunit3.xml", "Taxes", ("wanted 4, got 5", 0.5, "/src/Cart.cs", 12)),
        ("nunit3.xml", "Gpu", ("needs a GPU", None, None, None)),
        ("nunit2.xml", "Taxes", ("wanted 4, got 5", 0.5, "C:\\src\\Cart.cs", 12)),
        ("xunit.xml", "Adds(x: 0.5)", (None, 0.25, "/src/Cart.cs", 7)),
        ("xunit.xml", "Gpu", ("needs a GPU", 0, None, None)),
        ("node.tap", "empty", ("1 == 2", 0.002590356, "/src/n/a.test.mjs", 2)),
        ("bats.tap", "net", ("offline", 0.008, None, None)),
        ("go.json", "TestTax/new_york", ("wanted 4, got 5", 0, "cart_test.go", 6)),
        ("go.json", "TestMain", ("broken/b_test.go:3:28: undefined: nothing", None, None, None)),
        ("playwright.json", "slow", ("Test timeout of 50ms exceeded.", 0.053, "a.spec.js", 3)),
        ("pytest-ctrf.json", "test_flaky", ("assert 1 > 2", 0.001, "test_a.py", None)),
    ],
)
def test_messages_times_and_places(file, name, details):
    rows = read(file).cases.select("name", "message", "seconds", "path", "line").rows()
    assert next(row[1:] for row in rows if row[0] == name) == details


def test_a_go_test_is_the_one_that_gotestsum_names():
    assert statuses(read("go.json").cases).keys() == statuses(read("gotestsum.xml").cases).keys()


def events(*actions):
    """Each is an action, with a test's name after it."""
    pairs = (action.partition(" ")[::2] for action in actions)
    return "\n".join(json.dumps({"Action": a, "Package": "p", "Test": name}) for a, name in pairs)


def ctrf(*tests, **summary):
    return {"results": {"tool": {"name": "x"}, "summary": summary, "tests": list(tests)}}


def trx(results, summary='outcome="Completed">'):
    return (
        f"<TestRun><Results>{results}</Results><ResultSummary {summary}</ResultSummary></TestRun>"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FILES["crashed.trx"], "Test host process crashed"),
        (trx('<UnitTestResult testName="A.b" outcome="InProgress"/>'), "'A.b' is 'InProgress'"),
        (trx("", 'outcome="Completed"><Counters total="2"/>'), "claim 2 tests"),
        ('<test-run result="Failed" label="Cancelled"></test-run>', "cancelled"),
        ('<test-run result="Failed" failed="1"></test-run>', "claim 1 failures"),
        ('<assemblies><assembly total="3"/></assemblies>', "claim 3 tests"),
        (FILES["playwright-stopped.json"], "6 of its tests never ended"),
        (ctrf({"name": "a", "status": "other"}), "neither passed nor failed"),
        (ctrf({"name": "a", "status": "passed"}, failed=1), "claims 1 failed"),
        ("1..3\nok 1\nok 2\n", "planned 3 tests and reported 2"),
        ("1..2\nok 1\nok 1\n", "not numbered from 1 to 2"),
        ("TAP version 14\nok 1 - a\n", "no plan"),
        ("1..1\nok 1\nBail out! no database\n", "bailed out: 'no database'"),
        ("1..1\n    1..2\n    ok 1\nok 1 - a\n", "planned 2 tests and reported 1"),
        ("1..1\n# Subtest: a\n    ok 1\n", "began and never ended"),
        (FILES["go.json"], "broken' did not build"),
        (FILES["go.json"], "'TestDies' in 'example.test/shop/crash' began and never ended"),
        (events("run TestA", "pass TestA"), "cut off before the end of 'p'"),
        (events("run TestA", "pass"), "'TestA' in 'p' began and never ended"),
        ("FAIL\tq [build failed]\n" + events("start", "pass"), "'q' did not build"),
        ('<!DOCTYPE t [<!ENTITY a "b">]><test-run/>', "declares entities"),
        ("<TestRun>" + "<a>" * 500, "nested more than 200 deep"),
        ("1..1\n" + "".join(" " * n + "ok\n" for n in range(300)), "nested more than 200 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_run_that_did_not_finish_is_a_gap(content, cause):
    assert cause in gaps(read(report=content))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        # -count=2 in one process is no retry.
        (events("run T", "fail T", "run T", "pass T", "fail"), {"p::T": "failed"}),
        (events("run A", "pause A", "run B", "fail"), {"p::B": "failed"}),
        (
            ctrf({"name": "a", "status": "failed"}, {"name": "a", "status": "passed"}),
            {"::a": "failed"},
        ),
        (
            ctrf(
                {"name": "a", "status": "failed"}, {"name": "a", "status": "passed", "retries": 1}
            ),
            {"::a": "passed flaky"},
        ),
        ("1..1\n    1..1\n    ok 1 - b\nnot ok 1 - a\n", {"a::b": "passed", "::a": "failed"}),
        ("1..1\n    1..1\n    not ok 1 - b\nok 1 - a\n", {"a::b": "failed"}),
        ("1..1\n    1..1\n    not ok 1 - b\nnot ok 1 - a # TODO\n", {"a::b": "xfailed"}),
        ("1..1\nok 1 - a\n  ---\n  out: |\n    not ok 2\n  ...\n", {"::a": "passed"}),
        (
            "t/a.t .. \n1..1\nok 1 - x\nok\nt/b.t .. \nnot ok 1 - x\n1..1\n",
            {"t/a.t::x": "passed", "t/b.t::x": "failed"},
        ),
        (
            trx(
                '<UnitTestResult testName="A.b" outcome="Failed"><InnerResults>'
                '<UnitTestResult testName="A.b (1)" outcome="Passed"/>'
                '<UnitTestResult testName="A.b (2)" outcome="Failed"/>'
                "</InnerResults></UnitTestResult>"
            ),
            {"A::b (1)": "passed", "A::b (2)": "failed"},
        ),
    ],
    ids=lambda _: "",
)
def test_repeats_and_nesting(content, expected):
    assert statuses(read(report=content).cases) == expected


@pytest.mark.parametrize(
    "names",
    [
        ("gotestsum.xml", "go.json"),
        ("pytest.xml", "pytest-ctrf.json"),
        ("jest.xml", "jest-ctrf.json"),
        ("node.xml", "node.tap"),
        ("playwright.xml", "playwright.json", "playwright-ctrf.json"),
    ],
)
def test_one_run_in_two_formats_counts_once(names):
    assert statuses(merged(read(*names))).keys() == statuses(merged(read(names[0]))).keys()


def test_a_twin_adds_what_junit_lacks_and_hides_no_failure():
    both = statuses(merged(read("playwright.xml", "playwright.json")))
    assert both["a.spec.js [webkit]::cart \u203a flaky"] == "passed flaky"
    junit = '<testsuite><testcase classname="A" name="a"/><testcase name="b"/></testsuite>'
    found = statuses(merged(read_files({"a.xml": junit, "a.tap": "1..2\nnot ok 1 a\nok 2 b\n"})))
    assert found == {"A::a": "passed", "::a": "failed", "::b": "passed"}


def test_two_runs_in_two_formats_both_count():
    assert merged(read("pytest.xml", "run.trx", "bats.tap")).height == 8 + 5 + 3


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("error: \"no field 'load'\"", "no field 'load'"),
        ('message: "goes on', "goes on"),
        ("message: |\n\t\t\tdisk is corrupt\n  severity: fail", "disk is corrupt"),
        ("message: no field 'load'", "no field 'load'"),
        ("error: |-\n    differs:\n\n    message: 'a'\n  code: 1", "differs:\n\nmessage: 'a'"),
        ("source: |\n    message: quoted code\n  message: its own", "its own"),
    ],
)
def test_a_tap_message_is_its_whole_value_and_no_more(yaml, message):
    found = read_files({"a.tap": f"TAP version 14\nnot ok 1 - a\n  ---\n  {yaml}\n  ...\n1..1\n"})
    assert merged(found)["message"].to_list() == [message]
