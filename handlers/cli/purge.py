from datetime import UTC, datetime

import click

from bot.model.notices import UserError


@click.command("purge")
@click.option("--repo", metavar="OWNER/NAME", help="Delete this removed repository's data now.")
@click.option("--all", "everything", is_flag=True, help="Delete that of every removed repository.")
def command(repo: str | None, everything: bool) -> None:
    """List the data that is kept of removed repositories, or delete it early.

    Without an option it only lists. A deletion cannot be undone.
    """
    from bot.store.repositories import purge, removed
    from handlers import settings
    from handlers.cli.stored import open_store

    if repo is not None and everything:
        raise click.UsageError("give --repo or --all, not both")
    store = open_store(settings.environment(), create=False)
    with store.db.explained():
        kept = [each for each in removed(store) if each.full_name]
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
            elif purge(store, each, datetime.now(UTC)):
                outcome = "deleted"
            else:
                outcome = "kept, because it has been installed again"
            click.echo(f"{each.full_name} (id {each.repo_id}): {outcome}")
    if not kept:
        click.echo("No data of removed repositories is kept.")
