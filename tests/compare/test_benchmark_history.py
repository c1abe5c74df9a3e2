"""A commit against its baseline and the runs before it."""

import json
import random
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.compare.benchmarks import compare_benchmarks
from bot.compare.benchmarks.history import cost_matrix
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Measurement
from bot.model.history import NO_HISTORY, PastRun, history_of, history_points
from bot.render.headline import phrases
from bot.render.sections.benchmarks import benchmark_blocks, change_json
from bot.render.writers.terminal import terminal
from tests.support.measurements import noisy, row

NOISE = {**{f"steady{i}": 0.005 for i in range(11)}, "jumpy": 0.2}


def suite_runs(count=40, seed=0, **fields):
    rng = random.Random(seed)
    fields = {"unit": "us", "better": "lower", "group": "g"} | fields
    return [
        [Measurement(n, "time", 100 * rng.lognormvariate(0, s), **fields) for n, s in NOISE.items()]
        for _ in range(count)
    ]


def scaled(run, **factors):
    return [replace(row, value=row.value * factors.get(row.name, 1)) for row in run]


def history(runs):
    return history_of([(PastRun(f"{i}", i, None), history_points(r)) for i, r in enumerate(runs)])


def compare(runs, rules=None, **options):
    *past, base, head = runs
    return compare_benchmarks(
        head, base, SuiteConfig(**rules or {}), history=history(past), **options
    )


def moved(comparison):
    return {c.name: c.outcome for c in comparison.changes if c.outcome != "unchanged"}


def report(comparison, full=False):
    return terminal(benchmark_blocks(comparison, [], full=full))


def test_each_benchmark_is_held_to_its_own_noise():
    *past, head = suite_runs()
    head[-1].value = past[-1][-1].value = 100
    result = compare([*past, scaled(head, steady0=1.2, steady1=0.7, jumpy=1.2)])
    assert moved(result) == {"steady0": "regressed", "steady1": "improved"}
    (finding,) = result.worse
    assert finding.noise < 0.03 < result.changes[-1].noise
    assert (len(finding.recent), finding.recent[-1]) == (20, finding.head)
    assert re.search("[▁▂]{19}█", report(result))
    assert "Usual noise" in report(result)
    assert "threshold only" not in report(result)
    assert "Detectable" in report(result, full=True)
    assert "Detectable" not in report(result)


def test_a_rate_regresses_by_falling():
    *past, head = suite_runs(unit="GB/s", better="higher")
    result = compare([*past, scaled(head, steady0=0.8, steady1=1.3)])
    assert moved(result) == {"steady0": "regressed", "steady1": "improved"}


def test_a_shift_that_landed_on_the_base_is_not_blamed():
    *past, base, head = suite_runs()
    assert not moved(compare([*past, scaled(base, steady0=1.5), scaled(head, steady0=1.5)]))


def test_with_history_the_threshold_is_the_smallest_change_to_report():
    *past, head = suite_runs()
    result = compare([*past, scaled(head, steady0=1.2, steady1=1.5)], {"threshold": "30%"})
    assert moved(result) == {"steady1": "regressed"}


def test_another_attempt_clears_a_spike_and_confirms_a_slowdown():
    *past, first, second = suite_runs()
    attempts = {"earlier_attempts": [scaled(first, steady0=1.3, steady1=1.3)]}
    result = compare([*past, scaled(second, steady1=1.3)], **attempts)
    assert moved(result) == {"steady1": "regressed"}
    assert result.worse[0].reason == "confirmed"


def unsettled(comparison):
    return [finding.item[1] for finding in comparison.findings() if finding.rerun]


def test_a_slowdown_seen_once_is_unsettled_until_its_job_runs_again():
    *past, first, second = suite_runs()
    first = scaled(first, steady0=1.3, steady1=1.3)
    assert unsettled(compare([*past, first])) == ["steady0", "steady1"]
    head = scaled(second[:1], steady0=1.3) + first[1:]
    result = compare([*past, head], earlier_attempts=[first[:1]])
    assert moved(result) == {"steady0": "regressed", "steady1": "regressed"}
    assert unsettled(result) == ["steady1"]


def test_a_last_attempt_on_a_fast_machine_neither_clears_nor_shows_a_gain():
    def on(run, machine):
        return scaled(run, **dict.fromkeys(NOISE, machine))

    *past, first, second, third = suite_runs(60)
    past = [on(run, 0.7 if number % 4 == 1 else 1) for number, run in enumerate(past)]
    *earlier, head = (scaled(run, steady0=1.2) for run in (first, second, on(third, 0.7)))
    (finding,) = compare([*past, head], earlier_attempts=earlier).worse
    assert (finding.name, finding.head) == ("steady0", earlier[1][0].value)
    assert finding.change == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ([101, 300, 310], "regressed"),
        ([101, 102, 300], "unchanged"),
        ([120, 121, 122], "regressed"),
        ([120, 101, 122], "unchanged"),
    ],
)
def test_three_attempts_leave_no_suspect_without_history_either(values, outcome):
    *earlier, head = ([row("a", value)] for value in values)
    assert compare([[row("a", 100)], head], earlier_attempts=earlier).changes[0].outcome == outcome


@pytest.mark.parametrize(
    ("earlier", "outcome"), [([1], "suspect"), ([1, 1], "regressed"), ([1, 0], "unchanged")]
)
def test_three_attempts_settle_a_count_that_flickers(earlier, outcome):
    def runs(counts):
        return [[row("a", count, exact=True)] for count in counts]

    result = compare(runs([0, 0, 1, 0] * 5 + [1]), earlier_attempts=runs(earlier))
    assert result.changes[0].outcome == outcome


def test_a_whole_suite_slowdown_is_one_finding():
    *past, head = suite_runs()
    result = compare([*past, scaled(head, **dict.fromkeys(NOISE, 1.3))])
    assert len(result.worse) >= 11
    assert phrases(result.findings()) == ["a slowdown across the benchmark suite"]


def test_a_short_history_leaves_the_threshold_rule():
    *past, head = suite_runs(3)
    result = compare([*past, scaled(head, steady0=1.2)])
    assert moved(result)["steady0"] == "suspect"
    assert "threshold only" in report(result)


def test_history_in_another_unit_is_converted():
    *past, base, head = suite_runs()
    in_ms = [[replace(row, value=row.value / 1000, unit="ms") for row in run] for run in past]
    result = compare([*in_ms, base, scaled(head, steady0=1.2)])
    assert moved(result) == {"steady0": "regressed"}
    assert result.worse[0].recent[0] == pytest.approx(100, rel=0.05)


def test_history_from_other_hardware_is_not_used():
    result = compare([*suite_runs(hardware="A100"), *suite_runs(2, hardware="H100")])
    assert {change.noise for change in result.changes} == {None}


def test_history_on_the_heads_hardware_clears_a_baseline_on_another():
    *past, head = suite_runs(hardware="A100")
    base = scaled(suite_runs(1, hardware="H100")[0], **dict.fromkeys(NOISE, 0.3))
    assert moved(compare([*past, base, scaled(head, steady0=1.5)])) == {"steady0": "suspect"}


def test_a_platform_keeps_its_history_among_another_platforms_runs():
    *rare, rare_base, rare_head = suite_runs(platform="rare")
    *busy, busy_base, busy_head = suite_runs(130, seed=1, platform="busy")
    head = scaled(rare_head, steady0=1.25) + busy_head
    (finding,) = compare([*rare, *busy, rare_base + busy_base, head]).worse
    assert (finding.platform, finding.name) == ("rare", "steady0")


def test_counts_that_stand_still_do_not_hide_a_platform_that_slows_as_a_whole():
    costs = noisy(32, 90, 0.06)
    costs[-1, :30] *= 1.2
    counts = [row(f"count{n}", 7.0, platform="0", exact=True) for n in range(40)]
    runs = [
        [*counts, *(row(f"b{n}", float(v), platform=str(n // 30)) for n, v in enumerate(run))]
        for run in costs
    ]
    regressed = compare(runs).having("regressed")
    assert {change.platform for change in regressed} == {"0"}
    assert len(regressed) > 20


@pytest.mark.parametrize(
    ("counts", "outcome"),
    [
        ([0] * 20 + [1], "regressed"),
        ([10] * 20 + [11], "regressed"),
        ([0, 0, 1, 0] * 5 + [1], "suspect"),
    ],
)
def test_exact_counts_need_no_noise(counts, outcome):
    runs = [[Measurement("a", "allocs", count, "", "lower", exact=True)] for count in counts]
    assert moved(compare(runs)) == {"a": outcome}


def imported(runs):
    return [[replace(m, name=f"{m.name}/8", group="", metric="value") for m in run] for run in runs]


def test_imported_history_attaches_to_the_one_series_that_it_can_be():
    base, head = suite_runs(2, seed=1, platform="linux", case="8")
    result = compare([*imported(suite_runs()), base, scaled(head, steady0=1.25)])
    assert moved(result)["steady0"] == "regressed"


def test_imported_history_that_fits_two_platforms_is_not_used():
    linux, mac = (suite_runs(1, platform=name, case="8")[0] for name in ("linux", "mac"))
    result = compare([*imported(suite_runs()), linux + mac, linux + mac])
    assert {change.noise for change in result.changes} == {None}


def test_the_cost_matrix_has_a_row_for_each_run_and_is_worse_when_larger():
    def rate(value):
        return Measurement("rate", "r", value, "ops/s", "higher", group="g")

    unknown = Measurement("score", "s", 5.0)
    runs = history([[replace(rate(2.0), group="")], [unknown], [rate(4.0)]])
    (latest,), costs = cost_matrix(runs)
    assert latest.series == rate(0).series
    np.testing.assert_array_equal(costs, [[0.5], [np.nan], [0.25]])
    assert len(cost_matrix(runs, {"score": "lower"})[0]) == 2
    assert cost_matrix(NO_HISTORY)[1].shape == (0, 0)


values = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([None, 0.0, 1.0, 2.0])


@given(
    st.lists(st.tuples(values, values), min_size=3, max_size=14),
    st.sampled_from(["lower", "higher", None]),
    st.booleans(),
)
def test_any_history_gives_a_report(runs, better, exact):
    def rows(run):
        named = (pair for pair in zip("ab", run, strict=True) if pair[1] is not None)
        return [Measurement(name, "m", value, "", better, exact=exact) for name, value in named]

    result = compare([rows(run) for run in runs])
    json.dumps([change_json(change) for change in result.changes], allow_nan=False)
    assert bool(report(result, full=True)) == bool(result.changes)
    for finding in result.worse:
        assert (finding.head > finding.base) == (better == "lower")
