"""What a replay of a team's own history says about the verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.compare.benchmarks.noise import Backtest, Rates
from bot.render.document import Block, Heading, Paragraph, Table, counted


@dataclass(frozen=True)
class Replay:
    suite: str
    runs: int
    series: int
    result: Backtest


def backtest_blocks(replays: Sequence[Replay]) -> list[Block]:
    return [block for replay in replays for block in _blocks(replay)]


def _blocks(replay: Replay) -> list[Block]:
    result = replay.result
    title = Heading(f"{replay.suite}: {counted(replay.runs, 'run')} of {replay.series:,} series")
    if result.too_short:
        return [title, Paragraph("This history is too short to replay.")]
    method = (
        f"{counted(result.trials, 'run')} played the part of a pull request, each judged by the "
        "runs before it. Lasting shifts are left out of the false alarms."
    )
    columns = {"One attempt": _one_attempt(result)}
    if result.with_reruns:
        columns["Up to three"] = _with_reruns(result.with_reruns)
        method += " The next two runs played its re-runs."
    measures = [
        "False alarms (an untouched run is called regressed)",
        "Untouched runs with a suspect",
        *(f"{size}% slowdowns caught" for size in result.recall),
        "25% slowdowns of the whole suite caught",
        "Mean attempts of an untouched run",
    ]
    rows = [list(row) for row in zip(measures, *columns.values(), strict=True)]
    return [title, Table(["Measure", *columns], rows, numeric=[*columns]), Paragraph(method)]


def _one_attempt(result: Backtest) -> list[str]:
    shares = [
        result.false_alarm_rate,
        result.suspect_rate,
        *result.recall.values(),
        result.whole_suite_recall,
    ]
    return [*map(_percent, shares), "1.00"]


def _with_reruns(rates: Rates) -> list[str]:
    shares = [rates.false_alarm_rate, None, *rates.recall.values(), rates.whole_suite_recall]
    return [*map(_percent, shares), f"{rates.mean_attempts:.2f}"]


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
