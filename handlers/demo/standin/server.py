"""The stand-in's two origins: the API, and the blob storage that its downloads lead to."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any
from wsgiref.types import WSGIApplication

from flask import Flask, Response, abort, g, request
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server
from werkzeug.test import run_wsgi_app
from werkzeug.wsgi import get_input_stream

from handlers.demo.standin import (
    actions_routes,
    app_routes,
    check_routes,
    code_routes,
    issue_routes,
    signin_routes,
)
from handlers.demo.standin.hub import Hub
from handlers.demo.standin.protocol import take_address

Wrapper = Callable[[WSGIApplication], WSGIApplication]
_HOUR = 3600


class _KeepAlive(WSGIRequestHandler):
    """werkzeug's own handler closes every connection, which costs more than most answers."""

    disable_nagle_algorithm = True
    # Head and body leave together.
    wbufsize = -1

    def run_wsgi(self) -> None:
        self.environ = environ = self.make_environ()
        # Read to its end, or what a route leaves unread would be taken for the next request.
        environ["wsgi.input"] = BytesIO(get_input_stream(environ).read())
        chunks, status, headers = run_wsgi_app(self.server.app, environ, buffered=True)
        body = b"".join(chunks)
        headers.setdefault("Content-Length", len(body))
        self.send_response(int(status[:3]))
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log(self, *_: Any, **__: Any) -> None:
        pass


@contextmanager
def running(wrap: Wrapper = lambda app: app) -> Iterator[Hub]:
    """Gives a running stand-in. `wrap` may put something in front of its API."""
    with (
        socket.create_server(("127.0.0.1", 0)) as api,
        socket.create_server(("127.0.0.1", 0)) as blobs,
    ):
        # Another host name, since clients drop their credentials only when the host changes.
        hub = Hub(
            f"http://127.0.0.1:{api.getsockname()[1]}", f"http://localhost:{blobs.getsockname()[1]}"
        )
        servers = [
            make_server(
                "127.0.0.1", 0, app, threaded=True, request_handler=_KeepAlive, fd=listener.fileno()
            )
            for app, listener in ((wrap(_api(hub)), api), (_blob_storage(hub), blobs))
        ]
        for server in servers:
            threading.Thread(target=server.serve_forever, args=(_HOUR,), daemon=True).start()
        try:
            yield hub
        finally:
            for server in servers:
                _stop(server)


def _stop(server: BaseWSGIServer) -> None:
    """A server notices that it is to stop only when it wakes, so connections wake it."""
    stopping = threading.Thread(target=server.shutdown)
    stopping.start()
    while stopping.is_alive():
        with socket.socket() as waker:
            waker.connect_ex(("127.0.0.1", server.port))
        stopping.join(0.01)


def _api(hub: Hub) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["hub"] = hub
    app.url_value_preprocessor(take_address)
    app.after_request(_metered)
    app.register_blueprint(app_routes.routes)
    app.register_blueprint(signin_routes.routes)
    for module in (actions_routes, check_routes, code_routes, issue_routes):
        name = module.routes.name
        app.register_blueprint(module.routes, url_prefix="/repos/<owner>/<name>")
        app.register_blueprint(
            module.routes, url_prefix="/repositories/<int:repo_id>", name=f"{name}_by_id"
        )
    return app


def _metered(response: Response) -> Response:
    """Counts the answer against the rate limit, unless it has not changed."""
    if request.method == "GET" and response.status_code == 200:
        response.add_etag()
        response.make_conditional(request)
    if installation := g.get("installation"):
        installation.calls += response.status_code != 304
        response.headers["X-RateLimit-Limit"] = installation.limit
        response.headers["X-RateLimit-Remaining"] = max(installation.limit - installation.calls, 0)
        response.headers["X-RateLimit-Reset"] = int(time.time() // _HOUR + 1) * _HOUR
    return response


def _blob_storage(hub: Hub) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.get("/<secret>")
    def blob(secret: str) -> Response:
        if "Authorization" in request.headers:
            abort(400, "A signed address takes no Authorization header")
        if (data := hub.blobs.pop(secret, None)) is None:
            abort(403, "The signature is not valid, or has been used")
        return Response(data, content_type="application/octet-stream")

    return app
