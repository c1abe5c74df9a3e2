"""Benchmark results for tests to compare."""

import numpy as np

from bot.model.benchmarks import Measurement


def row(name, value, **fields):
    usual = {"metric": "time", "unit": "us", "better": "lower"}
    return Measurement(name, value=value, **usual | fields)


def noisy(runs, series, noise=0.01, seed=0):
    return 100 * np.exp(noise * np.random.default_rng(seed).standard_normal((runs, series)))
