"""Tests that did not run never give green."""

import pytest

from tests.compare.runs import BUG, NO_GPU, OTHER, UNCOLLECTED, fails, go, ran, report
from tests.support import cli
from tests.support.reports import case, write

XFAIL = '<skipped type="pytest.xfail" message="{}"/>'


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


def test_the_tests_of_a_skipped_module_are_skipped_and_not_removed(compare):
    why = """('/ci/tests/test_3.py', 2, "Skipped: could not import 'fork'")"""
    module = case("tests.test_3", f'<skipped message="collection skipped">{why}</skipped>')
    done = compare(ran(numbers=range(33)), [module, *ran(numbers=range(1, 30))])
    assert (done.lists["newly_skipped"], done.lists["removed"]) == (3, 1)
    assert "3 tests newly skipped" in done.text.partition("\n")[0]
    assert "could not import 'fork'" in done.text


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
        ran(rest=fails("Not Run: Unable to find executable")),
        ran(rest=XFAIL.format("[NOTRUN] crashes")),
    ],
    ids=["skipped", "not collected", "not set up", "not built", "xfail without running"],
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


@pytest.mark.parametrize(
    ("numbers", "stopped"),
    [
        ([*range(38)], True),
        ([*range(36), 37, 39], True),
        ([*range(34), 35, 34, 36, 39], True),
        ([*range(20), *range(22, 40)], False),
        ([*range(34), 35, 34, 36, 39, 70], True),
    ],
)
def test_a_run_that_stopped_among_workers_does_not_end_with_its_failure(compare, numbers, stopped):
    old = {35: fails(BUG)}
    assert compare(ran(old), ran(old, numbers)).status == 3 * stopped


def test_renaming_the_last_test_after_an_old_failure_is_no_stop(compare):
    old = {35: fails(BUG)}
    renamed = [*ran(old, range(39)), case("test_renamed", classname="tests.test_3")]
    assert compare(ran(old), renamed).status == 0


def test_what_a_base_with_workers_never_reached_is_not_new(compare):
    old = {35: fails(OTHER)}
    done = compare(ran(old, [*range(34), 35, 34, 36, 39]), ran(old | {38: fails(BUG)}))
    assert done.reasons("failing_without_baseline") == ["not_reached_on_base"]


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
        ran(rest=XFAIL.format("[NOTRUN] crashes"), outcomes={0: "pass"}),
        ran({1: fails(OTHER)}, [0, 1, 20, 21]),
    ],
    ids=["-x", "nothing collected", "one file not collected", "skipped", "xfail", "-x -n2"],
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


def test_many_passes_that_become_expected_failures_are_a_gap(compare):
    given_up = ran(dict.fromkeys(range(30), XFAIL.format("no GPU")))
    assert "now expected to fail" in compare(ran(), given_up).json["gaps"][0]["message"]
    assert compare(given_up, given_up).status == 0


def test_a_go_panic_hides_the_rest_of_its_package_and_no_other(compare):
    died = {"TestA": fails("Failed", "=== RUN TestA\npanic: nil map"), "TestB": "pass"}
    whole, other = {"TestC": fails(BUG), "TestA": "pass", "TestB": "pass"}, {"TestZ": "pass"}
    mended = compare(go(a=died, b=other), go(a=whole, b=other | {"TestNew": fails(BUG)}))
    assert mended.lists == {"failing_without_baseline": 1, "new_failures": 1, "fixed": 1}
    stopped = compare(go(a=whole | {"TestA": fails(OTHER)}, b=other), go(a=died, b=other))
    assert (stopped.status, stopped.lists) == (3, {"still_failing": 1})


@pytest.mark.parametrize("name", ["org.shop.CartTest", "classMethod", 'Cart "before all" hook'])
def test_what_a_failed_set_up_hid_on_the_base_is_not_new(compare, name):
    def side(name, error):
        return report([case(name, fails(error), classname="org.shop.CartTest"), *ran()], "shop")

    assert compare(side(name, OTHER), side("pays", BUG)).status == 3


def test_the_first_line_counts_what_was_switched_off_and_the_comment_names_it(compare):
    head = ran({1: "skip", 2: XFAIL.format("bug 12")}, range(38))
    done = compare(ran(), head)
    first, _, rest = done.text.partition("\n")
    assert first.startswith("### ✅") and done.status == 0
    assert first.endswith("; 2 tests removed, 1 test newly skipped, 1 test newly expected to fail")
    assert all(f"test_{number}`" in rest for number in (1, 2, 38, 39)) and "bug 12" in rest


@pytest.mark.parametrize(
    ("head", "most", "status"),
    [
        (ran({1: "skip"}), "0%", 3),
        (ran({1: "skip"}, range(41)), "0%", 3),
        (ran({1: "xfail"}), "2%", 3),
        (ran({1: "skip"}), "3%", 0),
        (ran(numbers=range(1, 41)), "0%", 0),
    ],
    ids=["a skip", "a skip and a new test", "an xfail", "within the limit", "a rename"],
)
def test_max_lost_means_what_it_says(compare, head, most, status):
    assert compare(ran(), head, "--max-lost", most).status == status


def test_an_expected_failure_that_passes_is_named(compare):
    done = compare(ran({7: "xfail"}), ran())
    assert (done.status, done.lists) == (0, {"fixed": 1})
    assert "Remove the marker" in done.text and "test_7`" in done.text


def test_new_tests_are_listed_beside_a_red_base_with_workers(compare):
    old = {35: fails(OTHER)}
    assert compare(ran(old), ran(old, [41, *range(40)][::-1])).lists["added"] == 1


def test_what_a_stopped_base_never_reached_is_left_out_with_a_note(compare):
    done = compare(ran({1: fails(OTHER)}, range(2)), ran())
    assert (done.lists, "38 tests that it lacks" in done.text) == ({"fixed": 1}, True)


def test_a_test_with_an_empty_title_is_no_sign_of_an_interruption(compare):
    cases = [*ran(), case("", classname="")]
    assert compare(cases, cases).status == 0
