"""What a history says of each series: its level, its noise and the drift of its machine.

All is in log cost. Drift is what a series' peers say about the machine that a run landed on.
"""

import math
from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import (
    Counts,
    Floats,
    highest,
    log_costs,
    median,
    pack,
    packing,
    present,
    quantile,
    relative,
    trailing,
    unpack,
)
from bot.compare.benchmarks.noise.steps import without_plain_steps

SPIKE_MEMORY = 30  # runs for which a spike is expected to come again
SPIKE_LENGTH = 3  # a rise that is gone within so many runs was a spike; a longer one, a shift
NOISE_FLOOR = 0.015  # the quietest series spike too, though their history may not show it yet
MAX_SURPRISE = 8.0  # in noise units: one disastrous run must not blind the whole suite
LEVEL_RUNS = 5  # a median of five ignores two spikes and follows a shift after three runs
HALF_LIFE = 25  # runs after which an error counts half as much towards the noise
CLIP_QUANTILE = 0.9  # larger errors are clipped: they are spikes and shifts, not usual noise
MEAN_TO_DEVIATION = 1.2  # from the clipped mean error to the standard deviation of a bell curve
SHORT = 30  # with fewer values, clipping does not cover the three errors that one step causes
PEERS = 3  # the closest few say the most, and their median ignores one that really changed
MIN_ERRORS = 12  # over fewer runs, series move together by chance
MAX_CANDIDATES = 256  # peers come from an even sample, so that cost grows linearly with the suite


@dataclass(frozen=True)
class Peers:
    columns: Counts  # peers × series
    slopes: Floats  # peers × series: how far the series moves when that peer moves by 1

    def drift(self, changes: Floats) -> Floats:
        """Gives the part of each change (runs × series) that the peers predict."""
        a, b, c = np.moveaxis(changes[:, self.columns] * self.slopes, 1, 0)
        # The median without a sort. Where a peer is missing, this is one of the others.
        middle: Floats = np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c))
        return np.nan_to_num(middle)


@dataclass(frozen=True)
class Profile:
    """One entry per series, in log cost. Heights are above `level`."""

    values: Counts
    level: Floats
    last: Floats  # height of the baseline run, as measured
    noise: Floats  # as measured: the one that people see
    peers: Peers
    max_drift: Floats  # the most that the machine has added and then taken back
    # The rest are with drift removed.
    own_noise: Floats  # never under NOISE_FLOOR; the unit of margins and of surprise
    own_recent: Floats  # SPIKE_MEMORY × series: the heights of the latest values
    ceiling: Floats  # the highest of the latest runs, or the tallest recent spike
    surprise: float  # by how many noise units a run's worst series usually sets a record

    def drift(self, changes: Floats) -> Floats:
        """Gives the peers' drift, capped so that series that slow together excuse none."""
        return np.minimum(self.peers.drift(changes), self.max_drift)


def learn(logs: Floats) -> Profile:
    """Learns a profile from runs × series, where every series has at least two values."""
    # A series' own past is read with its holes closed; drift needs the runs side by side.
    order = packing(logs)
    packed = pack(logs, order)
    level = levels(packed)
    errors = forecast_errors(packed, level)

    errors_by_run = unpack(errors, order)
    peers = find_peers(errors_by_run)
    max_drift = np.maximum(peers.drift(unpack(_spikes(packed, errors), order)).max(axis=0), 0)
    own_errors = errors - pack(peers.drift(errors_by_run), order)
    heights = logs - level[-1]
    own_heights = pack(heights - np.minimum(peers.drift(heights), max_drift), order)

    own_noise = np.hypot(usual_noise(own_errors), NOISE_FLOOR)
    spikes = _spikes(own_heights, own_errors)
    return Profile(
        values=present(logs),
        level=level[-1],
        last=packed[-1] - level[-1],
        noise=usual_noise(errors),
        peers=peers,
        max_drift=max_drift,
        own_noise=own_noise,
        own_recent=own_heights[-SPIKE_MEMORY:].copy(),
        ceiling=np.fmax(highest(own_heights[-LEVEL_RUNS:]), highest(spikes[-SPIKE_MEMORY:])),
        surprise=_surprise(own_heights, spikes, own_noise),
    )


def _spikes(packed: Floats, errors: Floats) -> Floats:
    """Gives the part of each rise that the next runs took back, and NaN for the last run."""
    lowest_next = -highest(trailing(-packed[::-1], SPIKE_LENGTH + 1)[:-1])[::-1]
    return np.asarray(np.minimum(errors, packed - lowest_next))


def _surprise(heights: Floats, spikes: Floats, noise: Floats) -> float:
    """Gives `Profile.surprise`, which grows with the number of series and with their tails.

    Scaling margins by it controls false alarms per pull request, not per series.
    """
    record = heights - highest(trailing(heights, SPIKE_MEMORY + 1)[:-1])
    worst_per_run = highest((np.minimum(record, spikes) / noise).T)
    return float(recent_mean(np.clip(worst_per_run, 0, MAX_SURPRISE)))


def levels(packed: Floats) -> Floats:
    """Gives the level after each run."""
    return median(trailing(packed, LEVEL_RUNS))


def forecast_errors(packed: Floats, level: Floats) -> Floats:
    """Gives how far each run landed from the level before it. A step is not an error."""
    errors = packed - trailing(level, 2)[0]
    short = (present(packed) >= LEVEL_RUNS) & (present(packed) < SHORT)
    if short.any():
        flat = without_plain_steps(packed[-SHORT:, short])
        errors[-SHORT:, short] = flat - trailing(levels(flat), 2)[0]
    return np.asarray(errors)


def clip_outliers(errors: Floats) -> Floats:
    most = quantile(np.abs(errors), CLIP_QUANTILE)
    return np.clip(errors, -most, most)


def recent_mean(block: Floats) -> Floats:
    weights = 0.5 ** (np.arange(len(block))[::-1] / HALF_LIFE)
    total = weights @ ~np.isnan(block)
    return np.asarray(weights @ np.nan_to_num(block) / np.where(total > 0, total, 1))


def usual_noise(errors: Floats) -> Floats:
    return MEAN_TO_DEVIATION * recent_mean(np.abs(clip_outliers(errors)))


def noise_band(costs: Floats) -> tuple[Floats, float]:
    """Gives one series' level at each run that has a cost, and its relative noise, for a chart."""
    logs = log_costs(costs)
    known = ~np.isnan(logs)
    band = np.full_like(logs, np.nan)
    if not known.any():
        return band, np.nan
    packed = logs[known, None]
    level = levels(packed)
    band[known] = np.exp(level[:, 0])
    return band, float(relative(usual_noise(forecast_errors(packed, level)))[0])


def find_peers(errors: Floats) -> Peers:
    """Gives for each series those whose errors have followed its own most closely."""
    seasoned = present(errors) >= MIN_ERRORS
    candidates = np.flatnonzero(seasoned)
    if len(candidates) <= PEERS:
        shape = (PEERS, len(seasoned))
        return Peers(np.zeros(shape, dtype=np.intp), np.zeros(shape))
    candidates = candidates[:: math.ceil(len(candidates) / MAX_CANDIDATES)]

    clipped = np.nan_to_num(clip_outliers(errors))  # or one wild run would choose the peers
    lengths = np.linalg.norm(clipped[:, candidates], axis=0) + 1e-12
    likeness = clipped.T @ (clipped[:, candidates] / lengths)
    likeness[candidates, np.arange(len(candidates))] = -np.inf  # never its own peer
    best = np.argpartition(likeness, -PEERS, axis=1)[:, -PEERS:]
    slopes = np.maximum(np.take_along_axis(likeness, best, axis=1), 0) / lengths[best]
    return Peers(candidates[best].T, slopes.T * seasoned)
