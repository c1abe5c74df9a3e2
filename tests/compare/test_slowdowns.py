import numpy as np
import pytest

from bot.compare.benchmarks.history import slowdowns
from bot.compare.benchmarks.noise import shifts
from bot.compare.benchmarks.noise.rises import rises
from bot.compare.breakages.bisection import side_of
from bot.model.history import NO_HISTORY, PastRun, history_of, history_points
from tests.support.measurements import noisy, row

pytestmark = pytest.mark.filterwarnings("error")


def series(*stretches, noise=0.01, seed=0):
    """Each stretch is a number of runs and their factor."""
    factors = np.concatenate([np.full(runs, factor, dtype=float) for runs, factor in stretches])
    return factors * noisy(len(factors), 1, noise, seed)[:, 0]


def found(values, threshold=None, **fields):
    runs = [[] if np.isnan(value) else [row("a", float(value), **fields)] for value in values]
    past = history_of([(PastRun(f"{i}", i, None), history_points(r)) for i, r in enumerate(runs)])
    return slowdowns(past, threshold=threshold)


def runs_of(values, **options):
    return [
        (s.last_good, s.first_bad, s.confirmed_at, s.returned_at) for s in found(values, **options)
    ]


def test_a_jump_opens_at_once_is_confirmed_by_the_next_run_and_closes_when_mended():
    values = series((20, 1), (6, 1.5), (10, 1))
    assert runs_of(values[:20]) == []
    assert runs_of(values[:21]) == [(19, 20, None, None)]
    assert runs_of(values[:22]) == runs_of(values[:26]) == [(19, 20, 21, None)]
    assert runs_of(values[:27]) == runs_of(values) == [(19, 20, 21, 26)]
    (step,) = found(values)
    assert (step.series.name, step.kind, step.unit) == ("a", "step", "us")
    assert (step.before, step.after) == pytest.approx((100, 150), rel=0.02)


def test_a_step_carries_the_series_noise():
    steps = [found(series((40, 1), (2, 2), noise=0.04, seed=seed))[0] for seed in range(5)]
    assert np.mean([step.noise for step in steps]) == pytest.approx(0.04, rel=0.2)


def test_a_lone_spike_is_never_confirmed():
    assert runs_of(series((20, 1), (1, 3), (20, 1))) == [(19, 20, None, 21)]


def test_a_small_step_waits_for_five_runs():
    values = series((20, 1), (8, 1.08))
    assert runs_of(values[:24]) == []
    assert runs_of(values) == [(19, 20, 24, None)]
    assert runs_of(values, threshold=0.1) == []


def test_a_small_step_is_a_shift_too_however_noisy_the_series_becomes():
    values = np.append(series((20, 1), (10, 1.08)), series((40, 1.08), noise=0.1))
    assert runs_of(values)[0][:3] == (19, 20, 24)
    assert [(shift.before, shift.after) for shift in shifts(values[:, None])] == [(19, 20)]


def test_a_rate_gets_worse_by_falling():
    (step,) = found(series((15, 1), (15, 2), (5, 1.2)), better="higher", unit="GB/s")
    assert (step.first_bad, step.change) == (30, pytest.approx(-0.4, abs=0.02))


def test_runs_without_the_series_widen_the_range_and_mend_nothing():
    values = series((20, 1), (2, np.nan), (3, 1.5), (4, np.nan))
    assert runs_of(values) == [(19, 22, 23, None)]
    assert found(values)[0].last_measured == 24


@pytest.mark.parametrize("later", [[(1, 1), (5, 2)], [(10, 1.2)]])
def test_one_good_run_or_a_partial_mend_does_not_close_it(later):
    assert runs_of(series((20, 1), (5, 2), *later)) == [(19, 20, 21, None)]


def test_a_second_step_starts_from_the_first_ones_level():
    first, second = found(series((20, 1), (2, 1.5), (8, 2)))
    assert (first.first_bad, second.first_bad) == (20, 22)
    assert (second.before, second.after) == pytest.approx((150, 200), rel=0.02)


def test_a_short_history_goes_by_the_threshold_or_a_doubling():
    assert runs_of([100, 150, 150]) == []
    assert runs_of([100, 150, 150], threshold=0.1) == [(0, 1, 2, None)]
    assert runs_of([100, 210, 210]) == [(0, 1, 2, None)]
    assert slowdowns(NO_HISTORY) == found([100]) == []


def test_one_percent_a_week_is_creep():
    nights = series((150, 1)) * 1.01 ** (np.arange(150) / 7)
    (creep,) = found(nights)
    assert (creep.kind, creep.first_bad - creep.last_good) == ("creep", 100)
    assert creep.confirmed and creep.returned_at is None
    assert creep.change == pytest.approx(0.22, abs=0.03)
    (mended,) = found(np.append(nights, series((20, 1))))
    assert 150 <= mended.returned_at <= 156


def test_a_step_is_not_creep_as_well():
    assert [each.kind for each in found(series((60, 1), (120, 1.3)))] == ["step"]


@pytest.mark.parametrize("noise", [0, 0.01, 0.1])
def test_noise_alone_confirms_nothing(noise):
    for logs in np.log(noisy(200, 20, noise)).T:
        assert [rise for rise in rises(logs) if rise.confirmed] == []


def test_later_runs_never_take_back_what_was_confirmed():
    seen = set()
    for seed in range(5):
        rng = np.random.default_rng(seed)
        logs = np.cumsum(rng.normal(0.05, 0.2, 70) * (rng.random(70) < 0.12))
        logs += 0.01 * rng.standard_t(2, 70)
        for count in range(71):
            now = {(seed, r.last_good, r.first_bad) for r in rises(logs[:count]) if r.confirmed}
            assert {each for each in seen if each[0] == seed} <= now
            seen |= now
    assert len(seen) > 10


@pytest.mark.parametrize(
    ("values", "noise", "side"),
    [
        ([101], 0.01, "good"),
        ([119], 0.01, "bad"),
        ([110], 0.01, "ambiguous"),
        ([119], 0.08, "ambiguous"),
        ([119, 122, 118], 0.08, "bad"),
        ([101, 130], 0.01, "ambiguous"),
        ([101, 130, 99], 0.01, "good"),
        ([300], 0.01, "ambiguous"),
        ([], 0.01, "ambiguous"),
        ([0, np.nan], 0.01, "ambiguous"),
    ],
)
def test_a_commit_is_good_bad_or_ambiguous(values, noise, side):
    assert side_of(values, good=100, bad=120, noise=noise) == side
    rates = [value and 1 / value for value in values]
    assert side_of(rates, good=1 / 100, bad=1 / 120, noise=noise) == side
