import click


@click.command("setup")
def command() -> None:
    """Create the GitHub App and save its credentials."""
    raise click.UsageError("not built yet")
