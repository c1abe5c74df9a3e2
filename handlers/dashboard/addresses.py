"""Links between the pages, and to the style sheet and the scripts."""

import hashlib
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from flask import Response, abort, current_app, request, send_file, url_for
from werkzeug.routing import BaseConverter

from bot.model.tasks import SubjectKey, parse_subject
from bot.render.writers.html import STYLE

# The path of the public URL, which a proxy takes off before we see a request.
PREFIX = "DASHBOARD_PREFIX"
_TYPES = {"style.css": "text/css", "charts.js": "text/javascript", "icon.svg": "image/svg+xml"}
_YEAR = 365 * 86400


class SubjectConverter(BaseConverter):
    """`commit/SHA` in a path is the subject `commit:SHA`."""

    regex = r"(?:commit|run|foreign/[^/]+)/\w+"
    part_isolating = False

    def to_python(self, value: str) -> SubjectKey | None:
        return parse_subject(value.replace("/", ":"))

    def to_url(self, value: SubjectKey | str) -> str:
        return super().to_url(str(value).replace(":", "/"))


def address(page: str, query: dict[str, Any] | None = None, **parts: Any) -> str:
    """Gives a page's address. The owner, name and subject default to those of this request."""
    endpoint = f"dashboard.{page}"
    needed = next(current_app.url_map.iter_rules(endpoint)).arguments
    own = {key: value for key, value in (request.view_args or {}).items() if key in needed}
    return _with_query(url_for(endpoint, **{**own, **parts}), query or {})


def here(**changes: Any) -> str:
    """Gives the address of this page with other filters."""
    path = url_for(request.endpoint, **(request.view_args or {})) if request.endpoint else "/"
    return _with_query(path, {**request.args.to_dict(), **changes})


def carried(*names: str) -> dict[str, str]:
    """Gives those of this request's parameters that go on to the next page."""
    return {name: request.args[name] for name in names if request.args.get(name)}


def _with_query(path: str, query: dict[str, Any]) -> str:
    prefix = "" if request.script_root else current_app.config[PREFIX]
    given = urlencode({key: value for key, value in query.items() if value not in (None, "")})
    return f"{prefix}{path}?{given}" if given else f"{prefix}{path}"


def asset(file: str) -> Response:
    if file not in _TYPES:
        abort(404)
    return send_file(BytesIO(_content(file)), _TYPES[file], max_age=_YEAR)


def asset_address(file: str) -> str:
    """Gives an address that changes with the file, so that browsers may keep it for good."""
    return address("asset", {"v": hashlib.sha256(_content(file)).hexdigest()[:12]}, file=file)


@cache
def _content(file: str) -> bytes:
    shared = STYLE.encode() if file == "style.css" else b""
    return shared + (Path(__file__).with_name("static") / file).read_bytes()
