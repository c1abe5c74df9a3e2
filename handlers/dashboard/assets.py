"""The style sheet and the scripts, all from this server."""

import gzip
import hashlib
from functools import cache
from pathlib import Path

from flask import Response, abort, request

from bot.render.writers.html_style import STYLE
from handlers.dashboard.addresses import address

_OWN = Path(__file__).with_name("static")
_TYPES = {
    "style.css": "text/css",
    "charts.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_YEAR = 365 * 86400


def asset(file: str) -> Response:
    if file not in _TYPES:
        abort(404)
    packed = bool(request.accept_encodings["gzip"])
    response = Response(_packed(file) if packed else _content(file), mimetype=_TYPES[file])
    response.headers.update({"Content-Encoding": "gzip"} if packed else {})
    response.headers["Cache-Control"] = f"public, max-age={_YEAR}, immutable"
    response.vary.add("Accept-Encoding")
    return response


def asset_address(file: str) -> str:
    return address("asset", {"v": _digest(file)}, file=file)


def _content(file: str) -> bytes:
    return STYLE.encode() * (file == "style.css") + (_OWN / file).read_bytes()


@cache
def _packed(file: str) -> bytes:
    return gzip.compress(_content(file), 5)


@cache
def _digest(file: str) -> str:
    return hashlib.sha256(_content(file)).hexdigest()[:12]
