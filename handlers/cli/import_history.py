from dataclasses import replace
from pathlib import Path

import click

from bot.model.notices import UserError
from bot.render.document import counted
from handlers.cli.options import EXISTING_FILE, read_bytes


@click.command("import")
@click.argument("file", type=EXISTING_FILE)
@click.option("--repo", required=True, metavar="OWNER/NAME")
@click.option("--suite", help="The suite that it is the history of.  [default: benchmarks]")
@click.option("--platform", default="", help="Where it ran, if the suite has several platforms.")
@click.option("--entry", "entries", multiple=True, help="Only this entry of the file.")
def command(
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
