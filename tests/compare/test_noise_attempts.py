import numpy as np
import pytest

from bot.compare.benchmarks.noise import judge, noise_band
from tests.support.measurements import noisy

pytestmark = pytest.mark.filterwarnings("error")


def answers(costs, heads, column=0):
    """After each attempt."""
    found = (judge(costs, heads[:count]) for count in range(1, len(heads) + 1))
    return [
        "regressed" if each.regressed[column] else "suspect" if each.suspect[column] else "none"
        for each in found
    ]


@pytest.fixture(scope="module")
def spiky():
    """A large suite in which some series sets a record in every run. The first is quiet."""
    costs = noisy(63, 300)
    costs[:, 1:] *= 1 + 0.6 * (np.random.default_rng(1).random((63, 299)) < 0.01)
    return costs[:60], costs[60:]


def test_a_spiky_suite_takes_three_attempts_and_blames_no_spike(spiky):
    costs, heads = spiky
    slowed = heads * np.array([1.2] + [1] * 299)
    assert answers(costs, slowed) == ["suspect", "suspect", "regressed"]
    assert judge(costs, slowed[:1]).suspect.sum() > 1
    settled = judge(costs, slowed)
    assert np.flatnonzero(settled.regressed | settled.suspect).tolist() == [0]
    slowed[2] = heads[2]
    assert answers(costs, slowed) == ["suspect", "suspect", "none"]


@pytest.mark.parametrize(
    ("high_runs", "factor", "answer"),
    [
        ([52, 56], 1.3, "none"),
        ([52, 56], 1.5, "regressed"),
        ([56], 1.3, "regressed"),
        (slice(0, 54), 1.3, "regressed"),
    ],
)
def test_three_attempts_must_clear_a_second_level_but_not_a_spike_or_an_old_level(
    high_runs, factor, answer
):
    costs = noisy(63, 1)
    costs[high_runs] *= 1.3
    assert answers(costs[:60], factor * costs[60:])[-1] == answer


@pytest.mark.parametrize("attempts", [2, 3])
def test_detectable_is_where_regressed_begins_after_any_attempt(attempts):
    costs, heads = noisy(40, 1, 0.03), np.full((attempts, 1), 100.0)
    found = judge(costs, heads)
    edge = found.level * (1 + found.detectable) * heads / 100
    assert judge(costs, 1.001 * edge).regressed[0]
    assert not judge(costs, 0.999 * edge).regressed[0]


def test_a_rerun_of_one_job_leaves_the_others_verdicts_alone():
    machines = np.random.default_rng(1).choice([0.8, 1, 1.25], (60, 1))
    machines[-1] = 1
    costs, first = noisy(60, 20) * machines, 125 * np.array([1.2] + [1] * 18 + [1.2])
    rerun = np.arange(20) < 10
    # The other job's only measurement sits in the last row, beside the re-run.
    found = judge(costs, np.array([np.where(rerun, first, np.nan), np.where(rerun, 100, first)]))
    assert np.flatnonzero(found.regressed | found.suspect).tolist() == [19]
    assert found.detectable[10:] == pytest.approx(judge(costs, first[None]).detectable[10:])


@pytest.mark.parametrize("series", [2, 4, 6])
def test_a_very_small_suite_that_slows_as_a_whole_is_not_put_down_to_the_machine(series):
    costs = noisy(63, series)
    costs[[10, 45]] *= 1.4
    assert answers(costs[:60], 1.25 * costs[60:]) == ["suspect", "suspect", "regressed"]
    assert answers(costs[:60], costs[60:] * [[1.25], [1], [1]]) == ["suspect", "none", "none"]


def test_a_shift_that_has_landed_does_not_make_a_small_suite_look_slower():
    costs = np.hstack([noisy(30, 2, 0.003), noisy(30, 1, 0.05)])
    costs[-1] = 125, 100, 100
    assert answers(costs, np.array([[125.0, 100, 108]] * 3), column=2) == ["none"] * 3


@pytest.mark.parametrize(("before", "after"), [(3, 3), (6, 2), (6, 6), (4, 16)])
@pytest.mark.parametrize("step", [0.7, 1.3])
def test_one_step_in_a_short_history_is_not_noise(before, after, step):
    costs = noisy(before + after, 20, 0.006)
    costs[before:] *= step
    assert np.median(judge(costs, costs[-1:]).noise) == pytest.approx(0.006, rel=0.35)
    assert max(noise_band(series)[1] for series in costs.T) < 0.015


def test_a_spike_in_a_short_history_still_is():
    costs = noisy(8, 1, 0.006)
    costs[4] *= 1.3
    assert not judge(costs, np.array([[125.0]])).regressed[0]
    assert judge(costs, costs[-1:]).noise[0] > 0.02
