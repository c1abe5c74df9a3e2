"""Benchmarks against their baseline and history, and against another platform."""

from bot.compare.benchmarks.commits import compare_benchmarks
from bot.compare.benchmarks.platforms import compare_platforms
from bot.compare.benchmarks.rows import compare_versions

__all__ = ["compare_benchmarks", "compare_platforms", "compare_versions"]
