"""Replay a history, each run playing a pull request, to measure the detector on it."""

from dataclasses import dataclass, field

import numpy as np

from bot.compare.benchmarks.noise.arrays import Flags, Floats, log_costs, median, present
from bot.compare.benchmarks.noise.bars import MIN_RUNS, Bars, learn_bars
from bot.compare.benchmarks.noise.verdict import WINDOW, Decision, decide, least_height
from bot.compare.benchmarks.outcomes import MOST_ATTEMPTS

SLOWDOWNS = (5, 10, 25, 50)  # percent
SUITE_SLOWDOWN = 25
MAX_VICTIMS = 3  # series slowed at once, and never more than a fifth of the suite

MIN_BACKTEST_RUNS = 20
RUNS_BEFORE, RUNS_AFTER = 10, 3  # the least that a trial needs around it
MIN_TRIALS, MAX_TRIALS = 20, 150
SERIES_BUDGET = 60_000  # series × trials, which takes a few seconds

# A real shift: the medians of this many runs before and after the trial...
SHIFT_WINDOWS = (3, 10)
MIN_SHIFT, SHIFT_ERRORS = 0.02, 3  # ...differ by 2% and by three standard errors...
NOISE_RUNS = 30  # ...going by the noise of this many runs on each side
MEDIAN_STEP_TO_ERROR = 1.05 * 1.25 * np.sqrt(2)  # to a deviation, of a median, of a difference


@dataclass(frozen=True)
class Rates:
    trials: int
    false_alarm_rate: float
    recall: dict[int, float]
    whole_suite_recall: float
    mean_attempts: float  # of an untouched run


@dataclass(frozen=True)
class Backtest:
    """Shares from 0 to 1. With no trials the history is `too_short` and there are no rates."""

    trials: int = 0
    false_alarm_rate: float | None = None  # untouched runs with a series called regressed
    suspect_rate: float | None = None  # untouched runs with a suspect series
    recall: dict[int, float] = field(default_factory=dict)  # by slowdown in percent
    whole_suite_recall: float | None = None  # runs caught when every series is 25% slower
    with_reruns: Rates | None = None  # up to three attempts, the next runs playing the re-runs

    @property
    def too_short(self) -> bool:
        return self.trials == 0


@dataclass(frozen=True)
class _Trial:
    false_alarm: bool
    suspect: bool
    caught: dict[int, float]
    whole_suite_caught: bool
    attempts: int


def backtest(costs: Floats, *, min_effect: float | None = None) -> Backtest:
    """Judges evenly spaced runs of `costs` by the runs before them, untouched and slowed."""
    logs = log_costs(costs)
    logs = logs[present(logs.T) > 0]
    if len(logs) < MIN_BACKTEST_RUNS:
        return Backtest()
    count = min(max(SERIES_BUDGET // logs.shape[1], MIN_TRIALS), MAX_TRIALS)
    runs = np.unique(np.linspace(RUNS_BEFORE, len(logs) - 1 - RUNS_AFTER, count).astype(int))
    rng, least = np.random.default_rng(0), least_height(min_effect)
    replayed = [trials for run in runs if (trials := _replay(logs, int(run), least, rng))]
    if not replayed:
        return Backtest()
    once = _rates([first for first, _ in replayed])
    settled = [trial for _, trial in replayed if trial]
    return Backtest(
        trials=once.trials,
        false_alarm_rate=once.false_alarm_rate,
        suspect_rate=float(np.mean([first.suspect for first, _ in replayed])),
        recall=once.recall,
        whole_suite_recall=once.whole_suite_recall,
        with_reruns=_rates(settled) if settled else None,
    )


def _rates(trials: list[_Trial]) -> Rates:
    return Rates(
        trials=len(trials),
        false_alarm_rate=float(np.mean([t.false_alarm for t in trials])),
        recall={size: float(np.mean([t.caught[size] for t in trials])) for size in SLOWDOWNS},
        whole_suite_recall=float(np.mean([t.whole_suite_caught for t in trials])),
        mean_attempts=float(np.mean([t.attempts for t in trials])),
    )


def _replay(
    logs: Floats, run: int, least: float, rng: np.random.Generator
) -> tuple[_Trial, _Trial | None] | None:
    """Plays a trial with one attempt, and with up to three if enough runs follow."""
    before, head, after = logs[:run][-WINDOW:], logs[run], logs[run + 1 :][:NOISE_RUNS]
    usable = ~np.isnan(head) & (present(before) >= MIN_RUNS) & (present(after) >= RUNS_AFTER)
    before, head, after = before[:, usable], head[None, usable], after[:, usable]
    steady = ~_really_shifted(before, after)
    if not steady.any():
        return None

    bars = learn_bars(before)
    victims = np.zeros_like(steady)
    victims[
        rng.permutation(np.flatnonzero(steady))[: np.clip(len(steady) // 5, 1, MAX_VICTIMS)]
    ] = True
    once = _trial(bars, head, least, steady, victims)

    heads, later = np.split(np.vstack([head, after]), [MOST_ATTEMPTS])
    if len(later) < RUNS_AFTER:
        return once, None
    steady = (present(heads) == MOST_ATTEMPTS) & ~_really_shifted(before, later)
    victims = victims & steady
    return once, _trial(bars, heads, least, steady, victims) if victims.any() else None


def _trial(bars: Bars, heads: Floats, least: float, steady: Flags, victims: Flags) -> _Trial:
    def regressed(slowed: Flags | bool, percent: int) -> Flags:
        return _settle(bars, heads + slowed * np.log1p(percent / 100), least)[0].regressed

    untouched, attempts = _settle(bars, heads, least)
    return _Trial(
        false_alarm=bool(untouched.regressed[steady].any()),
        suspect=bool(untouched.suspect[steady].any()),
        caught={size: float(regressed(victims, size)[victims].mean()) for size in SLOWDOWNS},
        whole_suite_caught=bool(regressed(True, SUITE_SLOWDOWN)[steady].any()),
        attempts=attempts,
    )


def _settle(bars: Bars, heads: Floats, least: float) -> tuple[Decision, int]:
    """Takes another attempt while there is a suspect, or a slowdown that was seen only once."""
    for count in range(1, len(heads) + 1):
        found = decide(bars, heads[:count], least)
        if not (found.suspect.any() or (count == 1 and found.regressed.any())):
            break
    return found, count


def _really_shifted(before: Floats, after: Floats) -> Flags:
    """Tells which levels changed at the trial. Its own value is left out, as it may be a spike."""
    steps = [np.diff(side, axis=0) for side in (before[-NOISE_RUNS:], after)]
    error = MEDIAN_STEP_TO_ERROR * median(np.abs(np.concatenate(steps)))
    shifted = np.zeros(before.shape[1], dtype=bool)
    for runs in SHIFT_WINDOWS:
        old, new = median(before[-runs:]), median(after[:runs])
        shifted |= (
            (np.abs(new - old) > np.fmax(SHIFT_ERRORS * error / np.sqrt(runs), MIN_SHIFT))
            & (np.abs(before[-1] - old) < np.abs(before[-1] - new))
            & (np.abs(after[0] - new) < np.abs(after[0] - old))
        )
    return shifted
