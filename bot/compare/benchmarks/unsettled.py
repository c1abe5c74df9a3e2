"""The benchmarks that another attempt could confirm or clear."""

from bot.model.benchmarks import BenchmarkComparison, Change


def unsettled(comparison: BenchmarkComparison) -> list[Change]:
    """The suspects, and the slowdowns of noisy benchmarks that only one attempt has shown.

    One attempt cannot tell a record spike from a slowdown, and most false alarms are those.
    """
    seen_once = [c for c in comparison.having("regressed") if c.noise and c.reason != "confirmed"]
    return [*comparison.suspects, *seen_once]
