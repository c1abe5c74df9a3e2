"""Signing in with GitHub. A session is an encrypted cookie, so any web process can read it."""

import base64
import contextlib
import hashlib
import hmac
import json
import logging
import re
import secrets
from datetime import UTC, datetime
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from flask import Blueprint, abort, g, redirect, request
from werkzeug import Response

from bot.github.errors import GitHubError, RefusedError
from bot.github.users import SignIn, User
from bot.store.workers import EndedSessions
from handlers.dashboard.addresses import address
from handlers.dashboard.limits import RequestLimit, with_timeout

log = logging.getLogger(__name__)

SESSION, ATTEMPT = "paritybot_session", "paritybot_sign_in"
# A session ends with GitHub's token.
_SECONDS = {SESSION: 8 * 3600, ATTEMPT: 600}
_REVOCATION_SECONDS = 2
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,1500}")


class Sessions:
    def __init__(self, sign_in: SignIn, public_url: str, ended: EndedSessions) -> None:
        self._sign_in, self._public_url, self._ended = sign_in, public_url, ended

    def user(self) -> User | None:
        session = self._read(SESSION)
        return User(**session) if session and session["token"] not in self._ended else None

    def add_routes(self, routes: Blueprint, limit: RequestLimit) -> None:
        routes.add_url_rule("/auth/login", "login", self._login)
        routes.add_url_rule("/auth/callback", "callback", limit.admitting(self._callback))
        # However busy the pages are.
        routes.add_url_rule("/auth/logout", "logout", self._logout, methods=["POST"])

    def _login(self) -> Response:
        # The way back travels in the state, which outlasts a cookie that is lost or replaced.
        back = _own_path(request.args.get("next", ""))
        state = f"{_host_mark()}~{secrets.token_urlsafe(24)}.{back}"
        verifier = secrets.token_urlsafe(48)
        response = redirect(self._sign_in.address(self._callback_url(), state, verifier))
        self._write(response, ATTEMPT, {"state": state, "verifier": verifier})
        return response

    def _callback(self) -> Response:
        attempt, given = self._read(ATTEMPT), request.args.get("state", "")
        g.back = _own_path(given.partition(".")[2])
        if not attempt or not hmac.compare_digest(attempt["state"].encode(), given.encode()):
            if g.user:
                # Another tab has signed in meanwhile.
                return redirect(g.back)
            began_on, is_marked, _ = given.partition(".")[0].partition("~")
            if is_marked and began_on != _host_mark():
                # Its cookie stayed with another name of this server, such as localhost.
                return redirect(address("login", {"next": g.back}))
            abort(400, "This sign-in has expired, or began in another browser.")
        if not (code := request.args.get("code")):
            abort(400, "The sign-in was cancelled.")
        callback = self._callback_url()
        try:
            user = with_timeout(lambda: self._sign_in.finish(callback, code, attempt["verifier"]))
        except GitHubError as error:
            log.warning("a sign-in failed: %s", error)
            status = 400 if isinstance(error, RefusedError) else 503
            abort(status, "GitHub did not confirm the sign-in.")
        response = redirect(g.back)
        response.delete_cookie(ATTEMPT)
        self._write(response, SESSION, vars(user))
        return response

    def _logout(self) -> Response:
        # Another site's form comes without the cookie, and so changes nothing.
        response = redirect(address("home"), 303)
        if user := self.user():
            response.delete_cookie(SESSION)
            self._ended.add(user.token, datetime.now(UTC))
            with contextlib.suppress(GitHubError):
                with_timeout(lambda: self._sign_in.revoke(user), _REVOCATION_SECONDS)
        return response

    def _callback_url(self) -> str:
        return f"{self._public_url or request.url_root.rstrip('/')}/auth/callback"

    def _cipher(self, cookie: str) -> Fernet:
        key = hmac.digest(self._sign_in.client_secret.encode(), cookie.encode(), "sha256")
        return Fernet(base64.urlsafe_b64encode(key))

    def _read(self, cookie: str) -> Any:
        sealed = request.cookies.get(cookie, "").encode(errors="replace")
        try:
            return json.loads(self._cipher(cookie).decrypt(sealed, _SECONDS[cookie]))
        except InvalidToken:
            return None

    def _write(self, response: Response, cookie: str, value: dict[str, str]) -> None:
        response.set_cookie(
            cookie,
            self._cipher(cookie).encrypt(json.dumps(value).encode()).decode(),
            max_age=_SECONDS[cookie],
            secure=self._callback_url().startswith("https://"),
            httponly=True,
            samesite="Lax",
        )


def _own_path(wanted: str) -> str:
    return wanted if _OWN_PATH.fullmatch(wanted) else address("home")


def _host_mark() -> str:
    """Gives what stands for the name under which the browser has reached this server."""
    return hashlib.sha256(request.host.lower().encode()).hexdigest()[:8]
