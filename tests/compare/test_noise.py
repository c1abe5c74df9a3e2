import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.verdicts import detector, rerun_detector
from bot.compare.benchmarks.noise import judge
from tests.support.measurements import noisy

pytestmark = pytest.mark.filterwarnings("error")


def head(series, first=1.0):
    """One attempt at the usual cost, but for the first series."""
    return 100.0 * np.array([[first] + [1] * (series - 1)])


def which(flags):
    return np.flatnonzero(flags).tolist()


@pytest.mark.parametrize("runs", [8, 20, 100])
@pytest.mark.parametrize("series", [1, 3, 8, 50])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_plain_slowdown_is_regressed(runs, series, noise):
    for seed in range(5):
        costs = noisy(runs + 1, series, noise, seed)
        found = judge(costs[:-1], costs[-1:] * head(series, 1.25) / 100)
        assert which(found.regressed) == [0]
        assert not found.whole_suite


def test_five_runs_are_enough_to_suspect_a_plain_slowdown():
    for seed in range(10):
        found = judge(noisy(5, 50, seed=seed), head(50, 1.25))
        assert which(found.regressed | found.suspect) == [0]


def test_a_plain_gain_is_improved():
    found = judge(noisy(30, 10), head(10, 0.8))
    assert which(found.improved) == [0]
    assert not (found.regressed | found.suspect).any()


@pytest.mark.parametrize(("runs", "series"), [(5, 1), (5, 30), (12, 8), (40, 3), (40, 200)])
def test_noise_alone_seldom_raises_an_alarm(runs, series):
    histories = (noisy(runs + 1, series, 0.05, seed) for seed in range(100))
    assert sum(judge(costs[:-1], costs[-1:]).regressed.any() for costs in histories) <= 5


def test_the_same_change_counts_only_in_the_quiet_series():
    found = judge(np.hstack([noisy(50, 1), noisy(50, 1, 0.15, seed=1)]), np.array([[115.0, 115]]))
    assert which(found.regressed | found.suspect) == [0]
    assert found.noise == pytest.approx([0.01, 0.15], rel=0.35)
    assert found.level[0] == pytest.approx(100, rel=0.02)


def test_a_spike_seen_lately_is_not_blamed_until_it_is_forgotten():
    costs = noisy(80, 1)
    costs[20] *= 1.4
    assert not judge(costs[:40], head(1, 1.35)).regressed[0]
    assert judge(costs, head(1, 1.35)).regressed[0]


@pytest.mark.parametrize("age", [1, 2, 3, 10])
@pytest.mark.parametrize("shifted", [1, 8, 20])
@pytest.mark.parametrize("noise", [0.01, 0.03])
def test_a_shift_on_the_base_is_not_blamed(age, shifted, noise):
    for seed in range(8):
        costs = noisy(42, 20, noise, seed)
        costs[40 - age :, :shifted] *= 1.4
        assert not judge(costs[:40], costs[40:41]).regressed[:shifted].any()
        assert not judge(costs[:40], costs[40:]).regressed[:shifted].any()


@pytest.mark.parametrize("step", [0.5, 2.0])
def test_an_earlier_shift_does_not_hide_a_slowdown(step):
    costs = noisy(40, 20)
    costs[:-8, :6] *= step
    heads = head(20)
    heads[0, :6] *= 1.2
    assert which(judge(costs, heads).regressed) == list(range(6))


def test_a_slow_machine_is_excused_and_hides_nothing():
    machines = np.random.default_rng(1).choice([0.8, 1, 1.25], (60, 1))
    machines[-1] = 1
    costs = noisy(60, 20) * machines
    assert not judge(costs, 1.25 * head(20)).regressed.any()
    assert which(judge(costs, head(20, 1.2)).regressed) == [0]
    assert which(judge(costs, 1.25 * head(20, 1.2)).regressed) == [0]


def test_a_whole_suite_slowdown_is_one_finding_even_within_each_series_noise():
    costs = noisy(41, 60, 0.06)
    found = judge(costs[:-1], 1.2 * costs[-1:])
    assert found.whole_suite
    assert found.regressed.mean() > 0.7
    assert not found.suspect.any()


def test_counts_that_stand_still_do_not_hide_a_whole_suite_slowdown():
    costs = np.hstack([noisy(30, 10), np.full((30, 20), 100.0)])
    exact = np.arange(30) >= 10
    found = judge(costs, np.where(exact, 100.0, 125.0)[None], exact=exact)
    assert found.whole_suite
    assert which(found.regressed) == list(range(10))


def test_detectable_is_where_regressed_begins():
    costs = noisy(40, 1, 0.03)
    found = judge(costs, head(1))
    edge = found.level * (1 + found.detectable)
    assert judge(costs, 1.001 * edge[None]).regressed[0]
    assert not judge(costs, 0.999 * edge[None]).regressed[0]


def test_a_short_history_detects_less():
    def detectable(runs):
        return np.median(judge(noisy(runs, 30, 0.03), head(30)).detectable)

    assert detectable(5) > detectable(12) > detectable(100)


def test_another_attempt_confirms_or_clears_a_suspect():
    costs, usual = noisy(60, 50, 0.03), head(50)
    first = judge(costs, usual)
    doubtful = head(50, 0.99 * first.level[0] * (1 + first.detectable[0]) / 100)

    def answer(*attempts):
        found = judge(costs, np.vstack(attempts))
        return "regressed" if found.regressed[0] else "suspect" if found.suspect[0] else "none"

    assert answer(doubtful) == "suspect"
    assert answer(head(50, np.nan), doubtful) == "suspect"
    assert answer(doubtful, doubtful) == "regressed"
    assert answer(doubtful, usual) == "none"
    assert answer(doubtful, doubtful, usual) == "none"
    assert answer(doubtful, doubtful, usual, doubtful) == "regressed"


def test_the_scorers_adapters_are_the_products_rule():
    for seed in range(20):
        costs = noisy(42, 20, 0.03, seed)
        history, heads = costs[:40], costs[40:] * np.linspace(1, 1.3, 20) ** (np.arange(20) > 13)
        both = rerun_detector(history, heads[0]) & rerun_detector(history, heads[1])
        assert which(both) == which(judge(history, heads).regressed) != []
        assert which(detector(history, heads[0])) == which(judge(history, heads[:1]).regressed)


def test_nothing_under_the_threshold_is_reported():
    found = judge(noisy(30, 1), head(1, 1.25), min_effect=0.3)
    assert not (found.regressed | found.suspect).any()
    assert found.detectable[0] >= 0.3


def test_a_steady_count_needs_no_noise_but_a_bouncing_one_does():
    costs = np.full((30, 3), 100.0)
    costs[:20, 1] = 150
    costs[[5, 15, 25], 2] = 102
    heads, exact = np.full((1, 3), 101.0), np.ones(3, dtype=bool)
    found = judge(costs, heads, min_effect=0, exact=exact)
    assert which(found.regressed) == [0, 1]
    assert not judge(costs, costs[-1:], min_effect=0, exact=exact).regressed.any()
    assert not judge(costs, heads, min_effect=0.05, exact=exact).regressed.any()


def test_a_series_measured_now_and_then_is_judged_on_its_own_values():
    costs = noisy(90, 10)
    costs[np.arange(90) % 6 > 0, 0] = np.nan
    costs[:-4, 1] = np.nan
    found = judge(costs, head(10, 1.25))
    assert which(found.regressed) == [0]
    assert which(~found.judged) == [1]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data(), st.integers(0, 20), st.integers(0, 7), st.integers(0, 3))
def test_any_input_gives_a_consistent_answer(data, runs, series, attempts):
    values = st.one_of(st.floats(90, 130), st.floats(90, 130), st.floats())
    costs = data.draw(arrays(float, (runs, series), elements=values))
    heads = data.draw(arrays(float, (attempts, series), elements=values))
    found = judge(costs, heads, exact=data.draw(arrays(bool, series)))
    answers = found.regressed.astype(int) + found.suspect + found.improved
    assert (answers <= found.judged).all()
    for numbers in (found.level, found.noise, found.detectable):
        assert which(~np.isnan(numbers)) == which(found.judged)
    if runs >= 8 and attempts:
        everything = np.vstack([costs, heads])
        ordinary = ((everything >= 90) & (everything <= 130)).all(axis=0)
        assert found.judged[ordinary].all()
