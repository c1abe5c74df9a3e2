"""What a comparison comes to, in phrases for a report's first lines."""

from collections import Counter
from collections.abc import Sequence

from bot.model.benchmarks import BenchmarkComparison, Change, Outcome, about_speed
from bot.render.document import Paragraph, Strong, counted, joined
from bot.render.sections.benchmark_cells import once_each, percent
from bot.render.sections.benchmark_means import main_means

# A benchmark with several metrics counts once, under the first of these that it has.
_PRECEDENCE: tuple[Outcome, ...] = (
    "broken",
    "regressed",
    "suspect",
    "fixed",
    "still_failing",
    "improved",
    "changed",
    "unchanged",
    "added",
    "removed",
)


def worse_word(changes: Sequence[Change]) -> str:
    return "slower" if about_speed(changes) else "regressed"


def better_word(changes: Sequence[Change]) -> str:
    return "faster" if about_speed(changes) else "improved"


def counts_for_itself(change: Change) -> bool:
    """The reference variant is not under test, so it is no credit that it held or gained."""
    return not change.yardstick or change.outcome not in ("improved", "unchanged", "changed")


def benchmark_counts(comparison: BenchmarkComparison) -> Counter[Outcome]:
    own = [change for change in comparison.changes if counts_for_itself(change)]
    ranked = sorted(own, key=lambda change: _PRECEDENCE.index(change.outcome))
    return Counter(change.outcome for change in once_each(ranked))


def tally(comparison: BenchmarkComparison) -> Paragraph:
    counts = benchmark_counts(comparison)
    words = {
        "regressed": worse_word(comparison.having("regressed")),
        "improved": better_word(comparison.having("improved")),
        "still_failing": "still failing",
    }
    parts = [f"{count:,} {words.get(outcome, outcome)}" for outcome, count in counts.items()]
    if comparison.unexcused:
        why = "" if any(change.reason for change in comparison.unexcused) else " with no baseline"
        parts.append(f"{len(once_each(comparison.unexcused)):,} failing{why}")
    if comparison.without_baseline:
        parts.append(f"{comparison.without_baseline:,} measured with no baseline")
    means = main_means([change for change in comparison.changes if not change.yardstick])
    line = joined([", ".join(parts), means, _basis(comparison)])
    return Paragraph([Strong("Benchmarks"), " ", *line])


def _basis(comparison: BenchmarkComparison) -> str:
    compared = [c for c in comparison.changes if c.better and None not in (c.base, c.head)]
    learned = {change.benchmark for change in compared if change.noise is not None}
    if not learned:
        rule = "5% is suspect, 2× fails"
        if comparison.threshold is not None:
            rule = percent(comparison.threshold)
        why = "too little history" if comparison.history_runs else "no history"
        return f"{why}, so threshold only ({rule})" if compared else ""
    basis = f"noise learned from {counted(comparison.history_runs + 1, 'run')}"
    rest = len({change.benchmark for change in compared} - learned)
    return f"{basis}, threshold only for {rest:,} with too few" if rest else basis
