"""Talking to the server: with retries, and never to any other address."""

import json
import random
import re
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.client import HTTPException
from ssl import SSLCertVerificationError
from typing import IO, Any
from urllib.error import HTTPError

from bot.model.limits import MIB
from bot.model.notices import UserError
from handlers.send.packing import Body

_SILENCE_SECONDS = 300
_LONGEST_PAUSE = 30
_PROGRESS_SECONDS = 5
_PASSING = (408, 429, 500, 502, 503, 504)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        """Following one would take the token to wherever it leads."""


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    # For so many seconds after its first failure, a request is tried again.
    patience: float
    say: Callable[[str], None]

    def __post_init__(self) -> None:
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", self.url, re.ASCII):
            raise UserError("set PARITYBOT_SERVER to the server's address, such as https://HOST")
        if not re.fullmatch(r"[!-~]+", self.token):
            raise UserError("set PARITYBOT_TOKEN to what `paritybot token create` printed")

    def ask(self, expected: str, body: Body | None = None) -> dict[str, Any]:
        """Gives the answer, which is ours only if it has the `expected` key."""
        pause, until = 1.0, None
        while True:
            status, answer = self._try(body)
            if status == 200 and expected in answer:
                return answer
            problem = str(answer.get("error") or _unexpected(self.url, status))
            until = until or time.monotonic() + self.patience
            if status not in (0, *_PASSING) or time.monotonic() + pause > until:
                raise UserError(problem)
            self.say(f"Trying again: {problem}")
            # Shards that were turned away together must not come back together.
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _try(self, body: Body | None) -> tuple[int, dict[str, Any]]:
        """Gives the status, or 0 where no answer came, and the answer's JSON."""
        headers = {"Authorization": f"Bearer {self.token}", "User-Agent": "paritybot"}
        pieces = None
        if body:
            length = body.file.seek(0, 2)
            headers |= {"Content-Type": body.content_type, "Content-Length": str(length)}
            pieces = self._pieces(body.file, length)
        request = urllib.request.Request(f"{self.url.rstrip('/')}/upload", pieces, headers)
        try:
            try:
                response = urllib.request.build_opener(_NoRedirects).open(
                    request, timeout=_SILENCE_SECONDS
                )
            except HTTPError as refusal:
                response = refusal
            with response:
                return response.status, _json(response.read(MIB))
        except (OSError, HTTPException, UnicodeError) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, SSLCertVerificationError):
                raise UserError(f"{self.url}: {cause.verify_message}") from None
            return 0, {"error": f"{self.url} does not answer: {cause}"}

    def _pieces(self, file: IO[bytes], length: int) -> Iterator[bytes]:
        file.seek(0)
        told = time.monotonic()
        while piece := file.read(MIB):
            yield piece
            if time.monotonic() - told > _PROGRESS_SECONDS:
                told = time.monotonic()
                self.say(f"Sent {file.tell() // MIB:,} of {length // MIB:,} MiB")


def _json(data: bytes) -> dict[str, Any]:
    try:
        found = json.loads(data)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def _unexpected(url: str, status: int) -> str:
    if 300 <= status < 400:
        return f"{url} redirects, which is not followed. Set PARITYBOT_SERVER to the final address"
    return f"{url} answered {status}, and not as paritybot would. Is PARITYBOT_SERVER right?"
