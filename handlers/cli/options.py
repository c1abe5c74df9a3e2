"""Options and output that several commands share."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.model.notices import UserError
from bot.render.document import Block

if TYPE_CHECKING:
    from bot.config.schema import Config

EXISTING_PATH = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SHOWN_ROWS = 50

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "markdown", "json"]),
    default="text",
    show_default=True,
)
config_option = click.option(
    "--config", "config_file", type=EXISTING_FILE, help="A paritybot.yml to follow."
)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def read_config(path: Path | None) -> "Config":
    from bot.config.schema import Config

    if path is None:
        return Config.model_construct()
    from bot.config.load import load_config

    return load_config(read_bytes(path), str(path))


def show(
    output_format: str, blocks: Callable[[], Sequence[Block]], data: Callable[[], dict[str, Any]]
) -> None:
    """Builds only the form that was asked for."""
    if output_format == "json":
        click.echo(json.dumps({"version": 1, **data()}, allow_nan=False))
    elif output_format == "markdown":
        from bot.render.markdown import markdown

        click.echo(markdown(blocks(), SHOWN_ROWS))
    else:
        from bot.render.terminal import terminal

        click.echo(terminal(blocks(), SHOWN_ROWS))
