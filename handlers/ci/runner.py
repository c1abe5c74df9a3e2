"""Writing to the runner, which obeys commands in a step's output. Test names must not give any."""

import secrets
from collections.abc import Mapping
from pathlib import Path

import click

from bot.model.notices import UserError
from bot.render.writers.plain import printable
from handlers.settings import Environment

_IN_MESSAGES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTIES = {**_IN_MESSAGES, **str.maketrans({":": "%3A", ",": "%2C"})}


def log(text: str) -> None:
    word = secrets.token_hex(16)
    lines = [f"::stop-commands::{word}", *map(printable, text.split("\n")), f"::{word}::"]
    click.echo("\n".join(lines))


def annotate(level: str, message: str, **properties: str | int) -> None:
    listed = ",".join(f"{k}={str(v).translate(_IN_PROPERTIES)}" for k, v in properties.items())
    click.echo(f"::{level} {listed}".rstrip() + f"::{printable(message).translate(_IN_MESSAGES)}")


def inert(message: str) -> str:
    """For stderr, whose lines may reach the runner at any point among those of stdout."""
    return " ".join(message.split()).replace("##[", "## [")


def add_summary(env: Environment, markdown: str) -> None:
    _append(env, "GITHUB_STEP_SUMMARY", f"{markdown}\n\n")


def set_outputs(env: Environment, outputs: Mapping[str, str | int]) -> None:
    """Only our own words and numbers, since workflows paste outputs into scripts."""
    _append(env, "GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))


def _append(env: Environment, variable: str, text: str) -> None:
    if variable not in env:
        return
    try:
        with Path(env[variable]).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"{variable}: {env[variable]}: {error.strerror}") from None
