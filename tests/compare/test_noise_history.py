import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bot.compare.benchmarks.noise import backtest, noise_band, shifts
from bot.render.backtest import Replay, backtest_blocks
from bot.render.writers.terminal import terminal
from tests.support.measurements import noisy

pytestmark = pytest.mark.filterwarnings("error")


def test_backtest_finds_more_in_a_quiet_history_and_is_repeatable():
    quiet, loud = backtest(noisy(50, 10)), backtest(noisy(50, 10, 0.1))
    assert quiet.trials > 30
    assert quiet.false_alarm_rate == 0
    assert quiet.recall[10] == quiet.whole_suite_recall == 1
    assert loud.recall[10] < 0.2
    assert loud == backtest(noisy(50, 10, 0.1))


def test_backtest_counts_a_spike_as_a_false_alarm_but_not_a_real_shift():
    spiked, shifted = noisy(50, 10), noisy(50, 10)
    spiked[30, 0] *= 1.5
    shifted[30:, 0] *= 1.5
    result = backtest(spiked)
    assert result.false_alarm_rate == pytest.approx(1 / result.trials)
    assert backtest(shifted).false_alarm_rate == 0
    reruns = result.with_reruns
    assert (reruns.false_alarm_rate, reruns.recall[25]) == (0, 1)
    assert result.suspect_rate == pytest.approx(1 / result.trials)
    assert reruns.mean_attempts == pytest.approx(1 + 2 / reruns.trials)  # the spike, the suspect
    text = terminal(backtest_blocks([Replay("suite", 50, 10, result)]))
    assert re.search(r"False alarms.* 2\.7% .* 0\.0%", text)
    assert re.search(r"Mean attempts.* 1\.00 .* 1\.06", text)


def test_backtest_obeys_the_threshold():
    recall = backtest(noisy(30, 5), min_effect=0.35).recall
    assert (recall[25], recall[50]) == (0, 1)


@pytest.mark.parametrize("costs", [noisy(19, 5), noisy(40, 0), np.full((40, 3), np.nan)])
def test_backtest_says_when_there_is_too_little(costs):
    result = backtest(costs)
    assert result.too_short
    assert result.false_alarm_rate is None


def test_shifts_name_the_runs_on_either_side():
    costs = noisy(60, 4)
    costs[20:40, 0] *= 1.3
    costs[30:, 1] *= 0.8
    costs[28:32, 1] = np.nan
    costs[57:, 2] *= 1.3
    costs[[10, 30, 31, 59], 3] *= 1.5
    found = shifts(costs)
    places = [(shift.series, shift.before, shift.after) for shift in found]
    assert places == [(0, 19, 20), (0, 39, 40), (1, 27, 32), (2, 56, 57)]
    assert [shift.change for shift in found] == pytest.approx([0.3, -0.23, -0.2, 0.3], abs=0.03)


def test_a_stray_run_beside_a_shift_does_not_double_it():
    costs = noisy(30, 1)
    costs[15:] *= 1.3
    costs[16] /= 1.3
    assert [shift.after for shift in shifts(costs)] == [15]


def test_noise_alone_has_no_shifts():
    assert shifts(noisy(100, 100, 0.05)) == []


def test_the_band_follows_a_shift():
    costs = noisy(60, 1, 0.02)[:, 0]
    costs[30:] *= 2
    level, noise = noise_band(costs)
    assert level[[25, 35]] == pytest.approx([100, 200], rel=0.04)
    assert noise == pytest.approx(0.02, rel=0.4)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data(), st.sampled_from([0, 1, 9, 24]), st.integers(0, 6))
def test_any_history_can_be_read(data, runs, series):
    values = st.one_of(st.floats(90, 130), st.floats())
    costs = data.draw(arrays(float, (runs, series), elements=values))
    assert all(0 <= shift.before < shift.after < runs for shift in shifts(costs))
    assert all(len(noise_band(each)[0]) == runs for each in costs.T)
    assert all(0 <= share <= 1 for share in backtest(costs).recall.values())


@given(st.integers(0, 1000), st.integers(10, 30), st.integers(0, 4), st.floats(1.3, 10))
def test_a_lasting_step_is_found_where_it_is(seed, run, series, factor):
    """Arbitrary histories next to never hold a shift."""
    costs = noisy(40, 5, seed=seed)
    costs[run:, series] *= factor
    assert (run - 1, run) in [(shift.before, shift.after) for shift in shifts(costs)]
