"""A commit against its baseline, with no history."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from bot.compare.benchmarks import compare_benchmarks, compare_platforms, compare_versions
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import BenchmarkComparison, Measurement
from bot.model.notices import Gap
from bot.render.sections.benchmarks import benchmark_blocks, change_json, platform_blocks
from bot.render.writers.markdown import markdown
from tests.support.measurements import row


def failed(name, **fields):
    return row(name, None, status="failed", **fields)


def compare(base, head, rules=None, **options):
    return compare_benchmarks(head, base, SuiteConfig(**rules or {}), **options)


def outcomes(comparison, key="name"):
    return {getattr(change, key): change.outcome for change in comparison.changes}


def only(comparison):
    (change,) = comparison.changes
    return change


@pytest.mark.parametrize(
    ("better", "head", "threshold", "outcome"),
    [
        ("lower", 104.9, None, "unchanged"),
        ("lower", 105, None, "suspect"),
        ("lower", 199, None, "suspect"),
        ("lower", 200, None, "regressed"),
        ("lower", 90, None, "improved"),
        ("higher", 95, None, "suspect"),
        ("higher", 50, None, "regressed"),
        ("higher", 0, None, "regressed"),
        ("higher", 300, None, "improved"),
        ("lower", 109, "10%", "unchanged"),
        ("lower", 110, "10%", "regressed"),
        ("lower", 100, "0%", "unchanged"),
        ("lower", 0, "10%", "changed"),
        (None, 300, "10%", "changed"),
        (None, 101, "10%", "unchanged"),
    ],
)
def test_the_threshold_rule(better, head, threshold, outcome):
    rules = {"threshold": threshold} if threshold else {}
    change = only(compare([row("a", 100, better=better)], [row("a", head, better=better)], rules))
    assert (change.outcome, change.change) == (outcome, pytest.approx(head / 100 - 1))


@pytest.mark.parametrize(("exact", "outcome"), [(True, "regressed"), (False, "changed")])
def test_a_zero_baseline_has_no_percentage(exact, outcome):
    change = only(compare([row("a", 0, exact=exact)], [row("a", 1, exact=exact)]))
    assert (change.outcome, change.change) == (outcome, None)


def test_a_negative_value_that_rises_is_worse_when_lower_is_better():
    assert only(compare([row("a", -10)], [row("a", -5)], {"threshold": 5})).outcome == "regressed"


def test_the_config_gives_a_direction_but_overrules_none():
    base = [row("a", 1, better=None), row("b", 1)]
    head = [row("a", 3, better=None), row("b", 3)]
    result = compare(base, head, {"better": {"t*": "higher"}})
    assert outcomes(result) == {"a": "improved", "b": "regressed"}


def test_units_convert_within_one_dimension_only():
    base = [row("a", 1020), row("b", 5, unit="ops/s")]
    same, other = compare(base, [row("a", 1.02, unit="ms"), row("b", 500)]).changes[::-1]
    assert (same.unit, same.base, same.head, same.outcome) == ("ms", 1.02, 1.02, "unchanged")
    assert (other.outcome, other.base, other.change) == ("changed", None, None)
    assert "ops/s" in other.detail


def test_correctness_comes_before_speed():
    base = [row("wrong", 9), row("crash", 9), failed("fixed"), failed("known"), row("untimed", 9)]
    head = [
        row("wrong", 1, status="wrong"),
        failed("crash"),
        row("fixed", 9),
        row("known", 1, status="wrong"),
        row("untimed", None, status="untimed"),
        failed("new"),
    ]
    result = compare(base, head)
    assert outcomes(result) == {
        "wrong": "broken",
        "crash": "broken",
        "fixed": "fixed",
        "known": "still_failing",
        "untimed": "removed",
        "new": "broken",
    }
    assert {change.change for change in result.changes} == {None}


def test_a_failure_stands_for_the_metrics_and_variants_that_it_lacks():
    working = [row("a", 1, variant=v, metric=m) for v in ("iree", "torch") for m in ("t", "mem")]
    crashed = [failed("a", metric="")]
    assert [c.outcome for c in compare(working, crashed).changes] == ["broken"] * 4
    assert [c.outcome for c in compare(crashed, working).changes] == ["fixed"] * 4
    assert only(compare(crashed, [failed("a", variant="iree")])).outcome == "still_failing"


def test_a_known_failure_stays_known_when_it_gains_a_metric():
    result = compare([failed("a")], [failed("a"), failed("a", metric="latency")])
    assert {change.outcome for change in result.changes} == {"still_failing"}


def test_one_variant_failing_does_not_excuse_another():
    base = [failed("a", variant="torch"), row("a", 1, variant="iree")]
    head = [failed("a", variant="torch"), failed("a", variant="iree")]
    expected = {"torch": "still_failing", "iree": "broken"}
    assert outcomes(compare(base, head), "variant") == expected


def test_a_repeat_that_failed_is_not_hidden_by_one_that_worked():
    assert only(compare([row("a", 1)], [row("a", 1), failed("a")])).outcome == "broken"


def test_context_rows_explain_and_get_no_verdict():
    def run(time, dispatches):
        return [row("a", time), row("a", dispatches, metric="dispatches", context=True, exact=True)]

    change = only(compare(run(50, 1), run(56, 2)))
    assert (change.outcome, change.detail) == ("suspect", "dispatches 1 → 2")


GEMMS = [row(name, 1, group="gemm", platform="gpu") for name in "abc"]
CONVS = [row(name, 1, group="conv", platform="gpu") for name in "xy"]
ON_CPU = [row("a", 1, group="gemm", platform="cpu")]


def test_a_short_group_is_one_gap_and_its_rows_are_not_removed():
    result = compare(GEMMS + CONVS, GEMMS[:1] + CONVS)
    (gap,) = result.gaps
    assert (gap.platform, gap.group) == ("gpu", "gemm")
    assert "1 against 3" in gap.message
    assert not result.having("removed")


def test_an_absent_platform_is_one_gap_unless_it_is_optional():
    (gap,) = compare(GEMMS + CONVS + ON_CPU, ON_CPU).gaps
    assert (gap.platform, gap.group) == ("gpu", None)
    optional = compare(GEMMS + ON_CPU, ON_CPU, {"platforms": {"gpu": {"optional": True}}})
    assert not optional.gaps
    assert not optional.having("removed")


def test_a_renamed_benchmark_is_removed_and_added():
    result = compare([row("old", 1)], [row("new", 1)])
    assert (outcomes(result), result.gaps) == ({"old": "removed", "new": "added"}, ())


@pytest.mark.parametrize("expect", [{"gemm": 2}, 2])
def test_expect_says_that_a_removal_is_meant(expect):
    meant = compare(GEMMS, GEMMS[:2], {"expect": expect})
    assert (outcomes(meant)["c"], meant.gaps) == ("removed", ())


def test_a_variant_that_wrote_nothing_is_a_gap_whatever_the_count():
    result = compare(both(1, 1), both(1, 1)[1:], {"expect": 1})
    assert "no results for iree" in result.gaps[0].message
    assert not result.having("removed")


def test_a_group_that_lost_all_its_timings_is_a_gap():
    untimed = [replace(gemm, value=None, status="untimed") for gemm in GEMMS]
    assert "no timings" in compare(GEMMS, untimed).gaps[0].message
    assert not compare(GEMMS, [*untimed[:2], GEMMS[2]]).gaps


def test_a_gap_is_named_once():
    result = compare(GEMMS, GEMMS[:1], head_gaps=[Gap("gemm.csv", "cut off", group="gemm")])
    assert not result.gaps
    assert not result.having("removed")


def test_a_gap_elsewhere_hides_nothing():
    elsewhere = [Gap("conv.csv", "cut off", group="conv"), Gap("a.xml", "cut", test_file="t.py")]
    assert len(compare(GEMMS, GEMMS[:1], head_gaps=elsewhere).gaps) == 1


def test_a_partial_run_may_leave_out_whole_groups_only():
    result = compare(GEMMS + CONVS + ON_CPU, GEMMS, partial=True)
    assert (result.gaps, set(outcomes(result).values())) == ((), {"unchanged"})
    assert compare(GEMMS, GEMMS[:1], partial=True).gaps


@pytest.mark.parametrize("why", [{"baselined": []}, {"base_gaps": [Gap("f", "cut off")]}])
def test_without_a_baseline_nothing_is_added_or_blamed(why):
    result = compare([], [row("a", 1), failed("b")], **why)
    assert (result.changes, result.without_baseline) == ((), 1)
    assert [change.name for change in result.unexcused] == ["b"]


def both(iree, torch):
    return [row("a", iree, variant="iree"), row("a", torch, variant="torch")]


@pytest.mark.parametrize(
    ("head", "iree", "torch"),
    [
        (both(115, 114), "suspect", "suspect"),
        (both(300, 300), "suspect", "suspect"),
        (both(150, 110), "regressed", "suspect"),
        (both(106, 102), "regressed", "unchanged"),
        (both(100, 300), "unchanged", "suspect"),
    ],
)
def test_the_machine_is_suspected_where_the_reference_slowed_as_much(head, iree, torch):
    result = compare(both(100, 100), head, {"threshold": 5, "reference": "torch"})
    assert outcomes(result, "variant") == {"iree": iree, "torch": torch}


def test_a_reference_that_is_measured_alone_is_under_test():
    result = compare(both(0, 100)[1:], both(0, 300)[1:], {"reference": "torch"})
    assert only(result).outcome == "regressed"


def test_variants_are_set_against_the_reference_even_without_a_baseline():
    (change,) = compare([], both(30, 20), {"reference": "torch"}, baselined=[]).against["torch"]
    assert (change.variant, change.base, change.head) == ("iree", 20, 30)


def test_another_tool_that_solves_the_same_problems_is_a_yardstick_too():
    def run(blas):
        rows = [*both(30, 20), row("NN 8x8", blas, variant="blas")]
        return [replace(each, problem="p") for each in rows]

    result = compare(run(10), run(15), {"threshold": 5, "reference": "torch"})
    assert outcomes(result, "variant")["blas"] == "suspect"
    assert [(c.variant, c.change) for c in result.against["blas"]] == [("iree", 1)]

    slower = [replace(each, value=each.value * 2) for each in run(10)[:2]] + run(10)[2:]
    by_blas = compare(run(10), slower, {"reference": "blas"})
    assert {change.variant for change in by_blas.worse} == {"iree", "torch"}
    assert len(by_blas.against["blas"]) == 2


def test_a_misspelled_reference_is_pointed_out():
    (note,) = compare(both(1, 1), both(1, 1), {"reference": "troch"}).notes
    assert "iree, torch" in note.message


def test_other_hardware_is_said_and_never_blamed():
    result = compare([row("a", 1, hardware="H100")], [row("a", 9, hardware="A100")])
    assert only(result).outcome == "suspect"
    assert "H100" in result.notes[0].message
    assert "A100" in result.notes[0].message


@pytest.mark.parametrize(
    ("base", "head"),
    [
        ("Intel(R) Xeon(R) Platinum 8370C CPU @ 2.80GHz", "INTEL XEON PLATINUM 8370C"),
        ("MI325X gfx942:sramecc+:xnack-", "MI325X gfx942"),
        ("", "H100"),
    ],
)
def test_a_respelled_device_is_the_same_device(base, head):
    result = compare([row("a", 1, hardware=base)], [row("a", 9, hardware=head)])
    assert (only(result).outcome, result.notes) == ("regressed", ())


@pytest.mark.parametrize(
    ("base", "head", "outcome"),
    [
        ((80, 90, 100, 115, 130), (85, 95, 110, 120, 135), "unchanged"),
        ((99, 100, 100, 101, 900), (109, 110, 110, 111, 112), "regressed"),
        ((10, 20, 100, 400, 500), (10, 90, 250, 400, 500), "suspect"),
    ],
)
def test_samples_clear_a_change_within_their_spread(base, head, outcome):
    runs = [[row("a", samples[2], samples=samples)] for samples in (base, head)]
    assert only(compare(*runs, {"threshold": 5})).outcome == outcome


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        (120, 121, "regressed"),
        (120, 101, "unchanged"),
        (101, 120, "unchanged"),
        (101, 300, "suspect"),
        # The job was not among those that ran again, so this is the same result twice.
        (120, 120, "suspect"),
    ],
)
def test_another_attempt_confirms_or_clears(first, second, outcome):
    result = compare([row("a", 100)], [row("a", second)], earlier_attempts=[[row("a", first)]])
    assert only(result).outcome == outcome


def test_versions_show_differences_with_the_stack_under_test_first():
    base = {"numpy": "1", "torch": "1", "iree-turbine": "a", "attrs": "1", "gone": "1"}
    head = {"numpy": "2", "torch": "2", "iree-turbine": "b", "attrs": "1"}
    changes = compare_versions(base, head)
    assert [change.package for change in changes] == ["iree-turbine", "torch", "gone", "numpy"]
    assert changes[2].head is None
    assert compare_versions(base, {}) == []


def test_platforms_match_by_problem_and_list_the_rest():
    blas = {"platform": "blas", "group": "bench", "metric": "us"}
    rows = [
        row("NN 8x8", 0.01, unit="ms", problem="p", **blas),
        row("TN 4x4", 1, problem="q", **blas),
        row("aten::mm 8", 30, platform="boo", group="gemm", variant="iree", problem="p"),
        row("conv", 5, platform="boo", group="conv"),
    ]
    result = compare_platforms(rows, "blas")
    assert outcomes(result) == {"aten::mm 8": "changed", "conv": "added", "TN 4x4": "removed"}
    assert (result.changes[0].base, result.changes[0].head) == (10, 30)
    assert {change.platform for change in result.changes} == {"boo"}
    assert compare_platforms(rows, "cuda").changes == ()


def test_platforms_with_one_group_each_match_whatever_it_is_called():
    rows = [row("a", 1, platform="x", group="x_file"), row("a", 1, platform="y", group="y_file")]
    assert only(compare_platforms(rows, "x")).outcome == "unchanged"


@st.composite
def any_row(draw):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    status = one_of("ok", "ok", "ok", "failed", "wrong", "untimed")
    number = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, 1.0, 2.0])
    return Measurement(
        one_of("a", "b"),
        one_of("time", "time", "mem"),
        draw(number) if status in ("ok", "wrong") else None,
        one_of("us", "us", "s", "B"),
        one_of("lower", "lower", "higher", None),
        status,
        tuple(draw(st.lists(number, max_size=4))),
        variant=one_of("", "ref"),
        platform=one_of("x", "x", "y"),
        exact=draw(st.booleans()),
    )


runs = st.lists(any_row(), max_size=12)


@given(runs)
def test_a_run_against_itself_has_nothing_to_report(run):
    result = compare(run, run, {"threshold": 0, "reference": "ref"})
    assert {change.outcome for change in result.changes} <= {"unchanged", "still_failing"}
    assert not result.gaps
    worked = {m.series[:3] for m in run if m.status == "ok"}
    assert worked <= {change.series[:3] for change in result.changes}


@given(runs, runs)
def test_any_two_runs_give_a_report_that_can_be_stored_and_shown(base, head):
    result = compare(base, head, {"reference": "ref"})
    adapter = TypeAdapter(BenchmarkComparison)
    assert adapter.validate_json(adapter.dump_json(result)) == result
    assert len({change.series for change in result.changes}) == len(result.changes)
    json.dumps([change_json(change) for change in result.changes], allow_nan=False)
    assert bool(markdown(benchmark_blocks(result, [], full=True))) == bool(result.changes)

    failing = {m.series[:3] for m in head if m.status in ("failed", "wrong")}
    assert failing == {c.series[:3] for c in result.having("broken", "still_failing")}

    platforms = compare_platforms(head, "x")
    assert not {change.outcome for change in platforms.changes} & {"regressed", "broken"}
    assert bool(markdown(platform_blocks(platforms))) == bool(platforms.changes)
