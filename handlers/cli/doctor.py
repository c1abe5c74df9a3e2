import click


@click.command("doctor")
def command() -> None:
    """Check the credentials, permissions, webhook, database and storage."""
    raise click.UsageError("not built yet")
