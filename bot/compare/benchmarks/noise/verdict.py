"""Judge a commit's attempts against a history: generous with suspects, strict on the evidence."""

from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import (
    Flags,
    Floats,
    highest,
    log_costs,
    pack,
    packing,
    present,
    relative,
)
from bot.compare.benchmarks.noise.bars import MIN_RUNS, Bars, learn_bars
from bot.compare.benchmarks.outcomes import MOST_ATTEMPTS

WINDOW = 100  # older runs are not read
DEFAULT_MIN_EFFECT = 0.03
DEFAULT_EXACT_MIN_EFFECT = 0.01
STILL = 0.001  # a count that moves less than this between runs has not moved
STILL_SHARE = 0.75  # a steady count stands still between most runs
ROUNDING = 1e-9  # so that equal values pass no bar, even with a threshold of zero
MIN_ONE_FINDING = 5  # fewer series are each a finding of their own


@dataclass(frozen=True)
class Judgement:
    """One entry per series. Where `judged` is false, flags are false and numbers are NaN."""

    judged: Flags
    regressed: Flags
    suspect: Flags
    improved: Flags
    level: Floats  # the expected cost
    noise: Floats  # 0.02 is ±2%
    detectable: Floats  # the smallest slowdown from `level` that would be called regressed
    whole_suite: bool


def judge(
    costs: Floats, heads: Floats, *, min_effect: float | None = None, exact: Flags | None = None
) -> Judgement:
    """Judges one commit on one platform of one suite.

    `costs` is runs × series, oldest first, ending with the baseline run; `heads` is attempts ×
    series, each attempt a separate measurement. Bigger is worse, and NaN is missing. `min_effect`
    is the smallest change worth reporting. `exact` marks counts, which need no noise model as
    long as their history is steady.
    """
    logs, attempts = log_costs(costs[-WINDOW:]), log_costs(heads)
    judged = (present(logs) >= MIN_RUNS) & (present(attempts) > 0)
    steady = np.zeros_like(judged) if exact is None else judged & exact
    steady[steady] = _is_steady(logs[:, steady])
    noisy = judged & ~steady

    regressed, suspect, improved = np.zeros((3, len(judged)), dtype=bool)
    level, noise, needed = np.full((3, len(judged)), np.nan)
    whole_suite = False

    if steady.any():
        least = least_height(min_effect, DEFAULT_EXACT_MIN_EFFECT)
        level[steady], noise[steady], needed[steady] = _latest(logs[:, steady]), 0, least
        changes = attempts[:, steady] - level[steady]
        regressed[steady] = mostly_over(changes, least)
        improved[steady] = mostly_over(-changes, least)

    if noisy.any():
        least = least_height(min_effect)
        slower, faster = learn_bars(logs[:, noisy]), learn_bars(-logs[:, noisy])
        level[noisy], noise[noisy] = slower.series.level, slower.series.noise
        found = decide(slower, attempts[:, noisy], least)
        regressed[noisy], suspect[noisy] = found.regressed, found.suspect
        needed[noisy], whole_suite = found.needed, found.whole_suite
        improved[noisy] = decide(faster, -attempts[:, noisy], least).regressed

    return Judgement(
        judged=judged,
        regressed=regressed,
        suspect=suspect,
        improved=improved,
        level=np.exp(level),
        noise=relative(noise),
        detectable=relative(needed),
        whole_suite=whole_suite,
    )


def least_height(min_effect: float | None, default: float = DEFAULT_MIN_EFFECT) -> float:
    return float(np.log1p(default if min_effect is None else min_effect)) + ROUNDING


def _latest(logs: Floats) -> Floats:
    return np.asarray(pack(logs, packing(logs))[-1])


def _is_steady(logs: Floats) -> Flags:
    """Tells which counts are steady. One may step now and then, and revert once."""
    steps = np.diff(pack(logs, packing(logs)), axis=0)
    moved = np.abs(steps) > STILL
    bounced = moved[:-1] & (np.abs(steps[:-1] + steps[1:]) < np.abs(steps[:-1]) / 2)
    mostly_still = moved.sum(axis=0) <= (1 - STILL_SHARE) * present(steps)
    return np.asarray(mostly_still & (bounced.sum(axis=0) <= 1))


@dataclass(frozen=True)
class Decision:
    regressed: Flags
    suspect: Flags
    needed: Floats  # the height that `regressed` asked for
    whole_suite: bool


def decide(bars: Bars, attempts: Floats, least: float) -> Decision:
    """Decides which series regressed. The more attempts there are, the lower their bar.

    A series is suspect for as long as the attempts still to come could confirm it.
    """
    # A re-run may measure one job alone. Row n is then each series' own nth measurement.
    in_order = pack(attempts, np.argsort(np.isnan(attempts), axis=0, kind="stable"))
    changes, count = in_order - bars.series.level, present(attempts)
    high, middle, low = bars.heights(changes)
    bar = np.where(count == 1, high, np.where(count == 2, middle, low))

    # The bars allow for the machine and this does not, so one attempt on a fast one may miss it.
    worth_reporting = np.maximum(bars.series.last, 0) + least
    worse = mostly_over(changes, worth_reporting)
    whole_suite = is_whole_suite(worse & _repeatedly_over(changes, bar))
    if whole_suite:
        bar = low
    regressed = worse & _repeatedly_over(changes, bar)
    possible = (changes > worth_reporting).any(axis=0) & _repeatedly_over(changes, low)
    return Decision(
        regressed=regressed,
        suspect=possible & ~regressed & (count < MOST_ATTEMPTS),
        needed=np.maximum(highest(np.where(np.isnan(changes), np.nan, bar)), worth_reporting),
        whole_suite=whole_suite,
    )


def is_whole_suite(slowed: Flags) -> bool:
    return bool(len(slowed) >= MIN_ONE_FINDING and slowed.mean() > 0.5)


def mostly_over(changes: Floats, bar: Floats | float) -> Flags:
    return np.asarray(2 * np.count_nonzero(changes > bar, axis=0) > present(changes))


def _repeatedly_over(changes: Floats, bar: Floats) -> Flags:
    """Tells which pass the bar in all of up to three attempts.

    Of more, most will do, or enough re-runs would clear any.
    """
    over = np.count_nonzero(changes > bar, axis=0)
    enough = over >= np.minimum(present(changes), MOST_ATTEMPTS)
    return np.asarray(enough & mostly_over(changes, bar))
