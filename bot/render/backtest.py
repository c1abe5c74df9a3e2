"""What a replay of a team's own history says about the verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.compare.benchmarks.noise import Backtest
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
    rates = {
        "False alarms (an untouched run is called regressed)": result.false_alarm_rate,
        "Untouched runs with a suspect": result.suspect_rate,
        **{f"{size}% slowdowns caught": share for size, share in result.recall.items()},
        "25% slowdowns of the whole suite caught": result.whole_suite_recall,
    }
    rows = [[name, f"{share:.1%}"] for name, share in rates.items() if share is not None]
    method = (
        f"{counted(result.trials, 'run')} played the part of a pull request, each judged by the "
        "runs before it. Lasting shifts are left out of the false alarms."
    )
    return [title, Table(["Measure", "Rate"], rows, numeric=["Rate"]), Paragraph(method)]
