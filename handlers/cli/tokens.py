"""`paritybot token`."""

from datetime import UTC, datetime

import click

from bot.model.notices import UserError


@click.group()
def command() -> None:
    """Manage the tokens with which other CIs send results. Run it with the server's variables."""


@command.command()
@click.option("--repo", required=True, metavar="OWNER/NAME")
@click.option(
    "--baselines",
    is_flag=True,
    help="It may send results for branches too. A job that runs a fork's code must never see it.",
)
def create(repo: str, baselines: bool) -> None:
    """Print a new token. It is not stored, and cannot be shown again."""
    from bot.store.tokens import Tokens
    from handlers.cli.stored import open_repo

    stored = open_repo(repo, ask_github=True)
    click.echo(Tokens(stored.store.builds.db).create(stored.repo.id, baselines, datetime.now(UTC)))


@command.command("list")
@click.option("--repo", metavar="OWNER/NAME", help="Only this repository's.")
def show(repo: str | None) -> None:
    """List the tokens, each by the id that it begins with after `pbt_`."""
    from bot.store.tokens import Tokens
    from handlers import settings
    from handlers.cli.stored import open_store

    store = open_store(settings.environment(), create=False)
    names = store.names()
    listed = [
        token
        for token in Tokens(store.db).listed()
        if repo is None or names.get(token.repo_id, "").lower() == repo.lower()
    ]
    for token in listed:
        scope = "baselines" if token.baselines else "pull requests"
        used = f"last used {token.used_at:%Y-%m-%d %H:%M} UTC" if token.used_at else "never used"
        made = f"made {token.created_at:%Y-%m-%d}"
        click.echo(f"{token.id}  {names.get(token.repo_id)}  {scope:13}  {made}  {used}")
    if not listed:
        click.echo("There are no tokens.", err=True)


@command.command()
@click.argument("given", metavar="ID")
@click.option("--repo", metavar="OWNER/NAME", help="Only if it is this repository's.")
def revoke(given: str, repo: str | None) -> None:
    """End a token, given by its id or by itself."""
    from bot.store.tokens import Tokens
    from handlers import settings
    from handlers.cli.stored import open_store

    store = open_store(settings.environment(), create=False)
    tokens, names = Tokens(store.db), store.names()
    found = [
        token
        for token in tokens.named(given)
        if repo is None or names.get(token.repo_id, "").lower() == repo.lower()
    ]
    if not found:
        raise UserError("there is no such token. `paritybot token list` shows their ids")
    for token in found:
        tokens.revoke(token)
        click.echo(f"Revoked {token.id} of {names.get(token.repo_id)}")
