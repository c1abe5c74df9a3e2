"""The page on loopback that sends the browser to GitHub and takes the code that it brings back."""

import hmac
import json
import os
import secrets
import socket
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, make_response, render_template_string, request
from werkzeug.serving import WSGIRequestHandler, make_server

from bot.model.notices import UserError

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>paritybot setup</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<body style="font: 1rem/1.5 system-ui; max-width: 40rem; margin: 3rem auto; padding: 0 1rem">
<h1>{{ title }}</h1>
{% if message %}<p>{{ message }}</p>{% endif %}
{% if link %}<p><a href="{{ link }}">Install it on your repositories</a></p>{% endif %}
{% if manifest %}
<p style="overflow-wrap: anywhere">It will send its events to
<code>{{ manifest.hook_attributes.url }}</code> and ask for:</p>
<ul>{% for name, level in manifest.default_permissions.items() %}
<li>{{ name }}: {{ level }}</li>{% endfor %}
</ul>
<form method="post" action="{{ action }}">
<input type="hidden" name="manifest" value="{{ field }}">
<button autofocus style="font: inherit; padding: .5rem 1rem">Continue on GitHub</button>
</form>
{% endif %}
"""
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class _Quiet(WSGIRequestHandler):
    """A request's line holds the code."""

    def log(self, *_: Any, **__: Any) -> None:
        pass


class SetupPage:
    """`redeem` turns a code into saved credentials, and gives the address for installing."""

    def __init__(
        self, port: int, form_url: str, manifest: dict[str, Any], redeem: Callable[[str], str]
    ) -> None:
        self._form_url, self._manifest, self._redeem = form_url, manifest, redeem
        self._state = secrets.token_urlsafe(24)
        self._install_url = ""
        self._one_at_a_time = threading.Lock()
        self._finished = threading.Event()
        try:
            self._listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise UserError(
                f"port {port} cannot be used: {os.strerror(error.errno or 0)}"
            ) from None
        self.port = self._listener.getsockname()[1]
        # Others on this machine can reach the port too, so even the first page needs the state.
        self.url = f"http://127.0.0.1:{self.port}/?state={self._state}"

    def serve(self, seconds: float) -> bool:
        """Tells whether the App was created in that time."""
        app = Flask(__name__, static_folder=None)
        app.before_request(self._turn_away_others)
        app.add_url_rule("/", view_func=self._start)
        app.add_url_rule("/created", view_func=self._created)
        with self._listener:
            server = make_server(
                "127.0.0.1", 0, app, True, request_handler=_Quiet, fd=self._listener.fileno()
            )
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                self._finished.wait(seconds)
            finally:
                server.shutdown()
                # Even after Ctrl-C, a code that is being spent must end as saved credentials.
                self._one_at_a_time.acquire()
        return bool(self._install_url)

    def _turn_away_others(self) -> Response | None:
        state = request.args.get("state", "").encode()
        ours = hmac.compare_digest(state, self._state.encode())
        if ours and urlsplit(request.host_url).hostname in LOOPBACK:
            return None
        return _page(403, "Not this set-up", message="Open the address that the terminal shows.")

    def _start(self) -> Response:
        # An SSH tunnel may give the browser another port than ours.
        manifest = {**self._manifest, "redirect_url": f"{request.host_url}created"}
        action = f"{self._form_url}?state={self._state}"
        return _page(
            200,
            "Create the GitHub App",
            manifest=manifest,
            field=json.dumps(manifest),
            action=action,
        )

    def _created(self) -> Response:
        if not (code := request.args.get("code")):
            return _page(400, "GitHub sent no code", message="Start again from the first page.")
        with self._one_at_a_time:
            try:
                self._install_url = self._install_url or self._redeem(code)
            except UserError as error:
                return _page(502, "Not finished", message=f"{error}. Reload to try again.")
        message = "The terminal says where its credentials are and what to do next."
        response = _page(200, "The App is created", message=message, link=self._install_url)
        response.call_on_close(self._finished.set)
        return response


def _page(status: int, title: str, **parts: Any) -> Response:
    response = make_response(render_template_string(_PAGE, title=title, **parts), status)
    response.headers["Cache-Control"] = "no-store"
    response.headers["Referrer-Policy"] = "strict-origin"
    return response
