import click


@click.command("doctor")
def command() -> None:
    """Check the key, permissions, webhook, database and storage.

    Exits with 1 if a check failed. Warnings alone leave it at 0.
    """
    from handlers.settings import environment
    from handlers.setup.doctor import examine
    from handlers.setup.findings import shown

    env, failed = environment(), False
    for topic, finding in examine(env):
        click.echo(shown(topic, finding, env))
        failed |= finding.level == "FAILED"
    raise SystemExit(int(failed))
