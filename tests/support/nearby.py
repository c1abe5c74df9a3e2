"""The GitHub stand-in, with a short cut for clients in this process.

A call over a socket costs several times what the stand-in's answer does. Servers that a test
starts, downloads and the tests of `bot/github` still go over one.
"""

import sys
from contextlib import contextmanager
from contextvars import Context
from io import BytesIO
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from github.Requester import HTTPRequestsConnectionClass
from werkzeug import Response

from handlers.demo.standin.server import running


@contextmanager
def running_nearby(wrap=lambda app: app):
    """As `running`."""
    apps, over_a_socket = [], HTTPRequestsConnectionClass.getresponse

    def kept(app):
        apps.append(wrap(app))
        return apps[0]

    def getresponse(call):
        if f"http://{call.host}:{call.port}" != hub.url:
            return over_a_socket(call)
        # The caller may be inside a request of its own, to the dashboard.
        answer = Context().run(Response.from_app, apps[0], _environ(call), buffered=True)
        return SimpleNamespace(
            status=answer.status_code, getheaders=answer.headers.items, read=answer.data.decode
        )

    with running(kept) as hub, pytest.MonkeyPatch.context() as patch:
        patch.setattr(HTTPRequestsConnectionClass, "getresponse", getresponse)
        yield hub


def _environ(call):
    path, _, query = call.url.partition("?")
    body = (call.input or "").encode()
    return {
        **{f"HTTP_{name.upper().replace('-', '_')}": value for name, value in call.headers.items()},
        "HTTP_HOST": f"{call.host}:{call.port}",
        "REQUEST_METHOD": call.verb,
        "PATH_INFO": unquote(path, "latin-1"),
        "QUERY_STRING": query,
        "CONTENT_TYPE": call.headers.get("Content-Type", ""),
        "CONTENT_LENGTH": str(len(body)),
        "wsgi.input": BytesIO(body),
        "wsgi.errors": sys.stderr,
        "wsgi.url_scheme": "http",
    }
