"""The commands that work on a server's stored data: `backtest`, `import` and `purge`."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

import click

from bot.model.notices import UserError
from bot.render.document import counted
from handlers.cli.options import EXISTING_FILE, format_option, read_bytes, show


@click.command("backtest")
@click.option("--repo", required=True, metavar="OWNER/NAME")
@click.option("--suite", "suite_name", help="Only this suite.")
@click.option("--branch", help="[default: the default branch]")
@format_option
def backtest(repo: str, suite_name: str | None, branch: str | None, output_format: str) -> None:
    """Replay the stored history, to see how often the bot would cry wolf and what it can catch."""
    from bot.compare.benchmarks import noise
    from bot.compare.benchmarks.history import cost_matrix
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
                result = noise.backtest(costs, min_effect=suite.threshold)
                replays.append(Replay(name, len(costs), len(series), result))
    if not replays:
        raise UserError(
            f"{repo} has no benchmark history for {suite_name or 'any suite'} on {branch}"
        )
    show(
        output_format, lambda: backtest_blocks(replays), lambda: {"suites": [*map(asdict, replays)]}
    )


@click.command("import")
@click.argument("file", type=EXISTING_FILE)
@click.option("--repo", required=True, metavar="OWNER/NAME")
@click.option("--suite", help="The suite that it is the history of.  [default: benchmarks]")
@click.option("--platform", default="", help="Where it ran, if the suite has several platforms.")
@click.option("--entry", "entries", multiple=True, help="Only this entry of the file.")
def import_history(
    file: Path, repo: str, suite: str | None, platform: str, entries: tuple[str, ...]
) -> None:
    """Load a github-action-benchmark data.js as the default branch's history."""
    from bot.formats.action_history import read_action_history
    from bot.formats.source import File
    from bot.model.results import Results
    from bot.render.writers.plain import one_line
    from handlers.cli.stored import open_repo

    history = read_action_history(File(str(file), read_bytes(file)))
    if absent := [entry for entry in entries if entry not in history]:
        raise UserError(f"{file} has no entry '{absent[0]}'; it has {', '.join(history)}")
    stored = open_repo(repo, ask_github=True)
    suites = list(stored.config.all_suites())
    suite = suite or (suites[0] if len(suites) == 1 else "benchmarks")
    if suite not in suites:
        raise UserError(f"{repo} has no suite '{suite}'; choose with --suite: {', '.join(suites)}")
    for entry in entries or history:
        for run, measurements in history[entry]:
            results = Results(measurements=[replace(m, platform=platform) for m in measurements])
            stored.store.history.remember(
                suite, stored.repo.default_branch, run, results, imported_as=entry
            )
        click.echo(
            f"{one_line(entry)}: {counted(len(history[entry]), 'run')} imported into {suite}"
        )


@click.command("purge")
@click.option("--repo", metavar="OWNER/NAME", help="Delete this removed repository's data now.")
@click.option("--all", "everything", is_flag=True, help="Delete that of every removed repository.")
def purge(repo: str | None, everything: bool) -> None:
    """List the data that is kept of removed repositories, or delete it early.

    Without an option it only lists. A deletion cannot be undone.
    """
    from bot.store import repositories
    from handlers import settings
    from handlers.cli.stored import open_store

    if repo is not None and everything:
        raise click.UsageError("give --repo or --all, not both")
    store = open_store(settings.environment(), create=False)
    with store.db.explained():
        kept = [each for each in repositories.removed(store) if each.full_name]
        if repo is not None:
            kept = [each for each in kept if each.full_name.lower() == repo.lower()]
            if not kept:
                raise UserError(
                    f"{repo} is not a removed repository with data here. "
                    "Remove it from the App first; `paritybot purge` lists those that are."
                )
        for each in kept:
            if repo is None and not everything:
                outcome = f"kept until {each.purge_at:%Y-%m-%d %H:%M} UTC"
            elif repositories.purge(store, each, datetime.now(UTC)):
                outcome = "deleted"
            else:
                outcome = "kept, because it has been installed again"
            click.echo(f"{each.full_name} (id {each.repo_id}): {outcome}")
    if not kept:
        click.echo("No data of removed repositories is kept.")
