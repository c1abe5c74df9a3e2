"""What `doctor` and `init` have to say, with no secret in it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

import click

from bot.render.writers.plain import printable
from handlers.settings import Environment

_SECRET_NAME = re.compile(r"SECRET|PASSWORD|TOKEN|PRIVATE_KEY$|ACCESS_KEY")
_IN_URL = re.compile(r"://[^/:@]*:(.+)@|(?:password|secret|token|key)\w*=([^&\s]+)", re.IGNORECASE)
_SHORTEST_SECRET = 4
# A value this long where a path belongs is the key itself.
_LONGEST_PATH = 500


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "FAILED", "skipped"]
    message: str
    mend: str = ""
    # Lines to copy into a file.
    snippet: tuple[str, ...] = ()


def show(findings: Iterable[tuple[str, Finding]], env: Environment) -> bool:
    """Prints each finding with its topic as it comes, and tells whether none has failed."""
    has_passed = True
    for topic, finding in findings:
        click.echo(_shown(topic, finding, env))
        has_passed &= finding.level != "FAILED"
    return has_passed


def _shown(topic: str, finding: Finding, env: Environment) -> str:
    message, mend = (_without_secrets(text, env) for text in (finding.message, finding.mend))
    line = f"{finding.level:8} {topic:14} {' '.join(message.split())}"
    below = [f"To mend: {mend}", *(f"  {each}" for each in finding.snippet)] if mend else []
    return printable("\n".join([line, *(f"{'':23} {each}" for each in below)]))


def _without_secrets(text: str, env: Environment) -> str:
    secrets = []
    for name, value in env.items():
        if _SECRET_NAME.search(name) or len(value) > _LONGEST_PATH:
            secrets.append(value)
        for found in _IN_URL.finditer(value):
            secrets += [found[1] or found[2], unquote(found[1] or found[2])]
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text
