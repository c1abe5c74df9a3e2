"""Links between the pages."""

from typing import Any
from urllib.parse import urlencode

from flask import current_app, request, url_for
from werkzeug.routing import BaseConverter

from bot.model.tasks import SubjectKey, parse_subject

# The path of the public URL, which a proxy takes off before we see a request.
PREFIX = "DASHBOARD_PREFIX"


class SubjectConverter(BaseConverter):
    """`commit/SHA` in a path is the subject `commit:SHA`."""

    regex = r"(?:commit|run|foreign/[^/]+)/\w+"
    part_isolating = False

    def to_python(self, value: str) -> SubjectKey | None:
        return parse_subject(value.replace("/", ":"))

    def to_url(self, value: SubjectKey | str) -> str:
        return super().to_url(str(value).replace(":", "/"))


def address(page: str, query: dict[str, Any] | None = None, **parts: Any) -> str:
    """The owner, name and subject default to those of this request."""
    endpoint = f"dashboard.{page}"
    needed = next(current_app.url_map.iter_rules(endpoint)).arguments
    own = {key: value for key, value in (request.view_args or {}).items() if key in needed}
    return _with_query(url_for(endpoint, **{**own, **parts}), query or {})


def here(**changes: Any) -> str:
    """This page, with other filters."""
    path = url_for(request.endpoint, **(request.view_args or {})) if request.endpoint else "/"
    return _with_query(path, {**request.args.to_dict(), **changes})


def carried(*names: str) -> dict[str, str]:
    """Those of this request's parameters that go on to the next page."""
    return {name: request.args[name] for name in names if request.args.get(name)}


def _with_query(path: str, query: dict[str, Any]) -> str:
    prefix = "" if request.script_root else current_app.config[PREFIX]
    given = urlencode({key: value for key, value in query.items() if value not in (None, "")})
    return f"{prefix}{path}?{given}" if given else f"{prefix}{path}"
