"""The server's log: one JSON object a line, on stderr."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from urllib.parse import unquote, urlsplit

from bot.model.masking import MASK, mask
from handlers.server_settings import Settings

_EXTRAS = ("delivery", "event", "status", "outcome", "seconds", "reference", "worker")
# Replacing a shorter secret would garble ordinary words.
_SHORTEST_SECRET = 6
_about: ContextVar[Mapping[str, str] | None] = ContextVar("about", default=None)


class JsonLines(logging.Formatter):
    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__()
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._masked(record.getMessage()),
            **(_about.get() or {}),
            **{name: getattr(record, name) for name in _EXTRAS if hasattr(record, name)},
        }
        if record.exc_info:
            line["traceback"] = self._masked(self.formatException(record.exc_info))
        return json.dumps(line, default=str)

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return mask(text)


def configure(settings: Settings) -> None:
    try:
        password = unquote(urlsplit(settings.database_url).password or "")
    except ValueError:
        password = ""
    handler = logging.StreamHandler()
    secrets = [settings.webhook_secret, settings.client_secret, password]
    handler.setFormatter(JsonLines([*secrets, *settings.webhooks.values()]))
    # Libraries stay at warning: below it, some log whole requests.
    quiet = "ERROR" if settings.log_level == "ERROR" else "WARNING"
    logging.basicConfig(level=quiet, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("bot", "handlers"):
        logging.getLogger(name).setLevel(settings.log_level)
    for name in ("dbos", "github", "gunicorn.error"):
        adopt(name)


def adopt(name: str) -> None:
    """Takes over the log of a library that would write lines of its own form."""
    logger = logging.getLogger(name)
    logger.handlers, logger.propagate = [logging.NullHandler()], True


@contextmanager
def about(**fields: str) -> Iterator[None]:
    """Adds these to every line that this thread logs."""
    token = _about.set({name: value for name, value in fields.items() if value})
    try:
        yield
    finally:
        _about.reset(token)


def first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]
