"""What `paritybot doctor` has to say, with no secret in it."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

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


def shown(topic: str, finding: Finding, env: Environment) -> str:
    message, mend = (_without_secrets(text, env) for text in (finding.message, finding.mend))
    line = f"{finding.level:8} {topic:14} {' '.join(message.split())}"
    return printable(f"{line}\n{'':23} To mend: {mend}" if mend else line)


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
