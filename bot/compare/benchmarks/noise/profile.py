"""What a history says about each series: its level, its noise and how high it has reached."""

from dataclasses import dataclass

import numpy as np

from bot.compare.benchmarks.noise.arrays import (
    Counts,
    Floats,
    highest,
    pack,
    packing,
    present,
    trailing,
    unpack,
)
from bot.compare.benchmarks.noise.drift import Peers, find_peers
from bot.compare.benchmarks.noise.level import (
    LEVEL_RUNS,
    forecast_errors,
    levels,
    recent_mean,
    usual_noise,
)

SPIKE_MEMORY = 30  # runs for which a spike is expected to come again
SPIKE_LENGTH = 3  # a rise that is gone within so many runs was a spike; a longer one, a shift
NOISE_FLOOR = 0.015  # the quietest series spike too, though their history may not show it yet
MAX_SURPRISE = 8.0  # in noise units: one disastrous run must not blind the whole suite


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
        """Capped, or benchmarks that regress together would excuse one another."""
        return np.minimum(self.peers.drift(changes), self.max_drift)


def learn(logs: Floats) -> Profile:
    """Learn from runs × series, where every series has at least two values."""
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
    """The part of each rise that the next runs took back; NaN for the last run."""
    lowest_next = -highest(trailing(-packed[::-1], SPIKE_LENGTH + 1)[:-1])[::-1]
    return np.asarray(np.minimum(errors, packed - lowest_next))


def _surprise(heights: Floats, spikes: Floats, noise: Floats) -> float:
    """Grows with the number of series and the weight of their tails.

    Scaling margins by it controls false alarms per pull request, not per series.
    """
    record = heights - highest(trailing(heights, SPIKE_MEMORY + 1)[:-1])
    worst_per_run = highest((np.minimum(record, spikes) / noise).T)
    return float(recent_mean(np.clip(worst_per_run, 0, MAX_SURPRISE)))
