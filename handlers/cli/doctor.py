import re

import click

from bot.model.notices import UserError


@click.command("doctor")
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    help="Instead, print what the bot would find in that repository's latest runs. Writes nothing.",
)
def command(repo: str | None) -> None:
    """Check the key, permissions, webhook, database and storage.

    Exits with 1 if a check failed. Warnings alone leave it at 0.
    """
    if repo is not None:
        return _survey(repo)

    from bot.render.first_step import first_step_text
    from handlers.settings import environment
    from handlers.setup.doctor import examine
    from handlers.setup.findings import shown

    env, failed = environment(), False
    for topic, finding in examine(env):
        click.echo(shown(topic, finding, env))
        failed |= finding.level == "FAILED"
    if not failed:
        click.echo(f"\nNo results yet? {first_step_text()}")
    raise SystemExit(int(failed))


def _survey(repo: str) -> None:
    from bot.github.errors import GitHubError, NotFoundError
    from bot.render.writers.plain import printable
    from handlers.settings import environment
    from handlers.setup.survey import open_repository, survey

    if not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repo, re.ASCII):
        raise UserError(f"--repo takes OWNER/NAME, not '{repo}'")
    try:
        for line in survey(*open_repository(environment(), repo)):
            click.echo(printable(line.replace("\n", " ")))
    except NotFoundError:
        raise UserError(f"{repo} does not exist, or these credentials may not read it") from None
    except GitHubError as error:
        raise UserError(f"{repo}: {error}") from None
