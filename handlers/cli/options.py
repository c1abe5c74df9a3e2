"""Options and output that several commands share."""

from collections.abc import Callable, Sequence
from functools import partial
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
out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for the report's files.",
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
    from bot.config.load import config_warnings, load_config
    from handlers.settings import limits_from_environment

    data = read_bytes(path)
    config = load_config(data, str(path), limits_from_environment())
    for warning in config_warnings(data):
        warn(f"{path}: {warning}")
    return config


def warn(message: str) -> None:
    from bot.render.writers.plain import printable

    click.echo(f"Warning: {printable(message)}", err=True)


def show(
    output_format: str, blocks: Callable[[], Sequence[Block]], data: Callable[[], dict[str, Any]]
) -> None:
    """Builds only the form that was asked for."""
    if output_format == "json":
        from bot.model.masking import masked_json

        click.echo(masked_json({"version": 1, **data()}, allow_nan=False))
    elif output_format == "markdown":
        from bot.render.writers.markdown import markdown

        click.echo(markdown(blocks(), SHOWN_ROWS))
    else:
        from bot.render.writers.terminal import terminal

        click.echo(terminal(blocks(), SHOWN_ROWS))


def suite_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags that stand for keys of a suite's config, under those keys' names."""
    globs = partial(click.option, multiple=True, metavar="GLOB")
    pairs = partial(click.option, multiple=True, metavar="FROM=TO", callback=_pairs)
    options = [
        config_option,
        click.option("--suite", "suite_name", help="Which suite of the config to follow."),
        globs("--group", "groups", help="Keep only these test configs or benchmark groups."),
        globs("--exclude-group", "exclude_groups", help="Leave these groups out."),
        globs("--exclude-file", "exclude_files", help="Leave these test files out."),
        globs("--exclude-class", "exclude_classes", help="Leave these test classes out."),
        pairs("--fold", help="Count one group as another."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.partition("=")[::2] for value in values]
    if not all(source and target for source, target in pairs):
        raise click.BadParameter("write it as FROM=TO")
    return dict(pairs)
