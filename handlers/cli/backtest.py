from dataclasses import asdict

import click

from bot.model.notices import UserError
from handlers.cli.options import format_option, show


@click.command("backtest")
@click.option("--repo", required=True, metavar="OWNER/NAME")
@click.option("--suite", "suite_name", help="Only this suite.")
@click.option("--branch", help="[default: the default branch]")
@format_option
def command(repo: str, suite_name: str | None, branch: str | None, output_format: str) -> None:
    """Replay the stored history, to see how often the bot would cry wolf and what it can catch."""
    from bot.compare.benchmarks.history import cost_matrix
    from bot.compare.benchmarks.noise import backtest
    from bot.config.schema import SuiteConfig
    from bot.model.history import Window
    from bot.render.backtest import Replay, backtest_blocks
    from handlers.cli.stored import open_repo

    stored = open_repo(repo, ask_github=False)
    branch = branch or stored.repo.default_branch
    replays = []
    for name, on in stored.store.history.suites():
        if on == branch and suite_name in (None, name):
            suite = stored.config.suites.get(name, SuiteConfig())
            history = stored.store.history.of(name, branch).values(Window(300))
            series, costs = cost_matrix(history, suite.better)
            if series:
                result = backtest(costs, min_effect=suite.threshold)
                replays.append(Replay(name, len(costs), len(series), result))
    if not replays:
        raise UserError(
            f"{repo} has no benchmark history for {suite_name or 'any suite'} on {branch}"
        )
    show(
        output_format, lambda: backtest_blocks(replays), lambda: {"suites": [*map(asdict, replays)]}
    )
