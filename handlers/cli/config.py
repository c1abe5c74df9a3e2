import json
from pathlib import Path

import click

from handlers.cli.options import EXISTING_FILE, read_config


@click.group("config")
def command() -> None:
    """Check a paritybot.yml, or print its JSON Schema."""


@command.command()
@click.argument("file", type=EXISTING_FILE)
def check(file: Path) -> None:
    """Validate a config."""
    suites = read_config(file).all_suites()
    click.echo(f"{file} is valid. Suites: {', '.join(suites)}")


@command.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from bot.config.schema import Config

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | Config.model_json_schema(), indent=2))
