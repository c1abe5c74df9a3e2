"""Signing in with GitHub. A session is an encrypted cookie, so any web process can read it."""

import base64
import contextlib
import hmac
import json
import logging
import re
import secrets
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from flask import Blueprint, abort, redirect, request
from werkzeug import Response

from bot.github.errors import GitHubError
from bot.github.users import SignIn, User
from handlers.dashboard.addresses import address
from handlers.dashboard.turnstile import Turnstile

log = logging.getLogger(__name__)

SESSION, ATTEMPT = "paritybot_session", "paritybot_sign_in"
# A session ends with GitHub's token.
_SECONDS = {SESSION: 8 * 3600, ATTEMPT: 600}
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]{0,1500}")


class Sessions:
    def __init__(self, sign_in: SignIn, public_url: str) -> None:
        self._sign_in, self._public_url = sign_in, public_url

    def user(self) -> User | None:
        session = self._read(SESSION)
        return User(**session) if session else None

    def add_routes(self, routes: Blueprint, turnstile: Turnstile) -> None:
        routes.add_url_rule("/auth/login", "login", self._login)
        routes.add_url_rule("/auth/callback", "callback", turnstile.admitting(self._callback))
        routes.add_url_rule(
            "/auth/logout", "logout", turnstile.admitting(self._logout), methods=["POST"]
        )

    def _login(self) -> Response:
        state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
        wanted = request.args.get("next", "")
        back = wanted if _OWN_PATH.fullmatch(wanted) else address("home")
        response = redirect(self._sign_in.address(self._callback_url(), state, verifier))
        self._write(response, ATTEMPT, {"state": state, "verifier": verifier, "back": back})
        return response

    def _callback(self) -> Response:
        attempt, given = self._read(ATTEMPT), request.args.get("state", "")
        if not attempt or not hmac.compare_digest(attempt["state"].encode(), given.encode()):
            abort(400, "This sign-in has expired, or began in another browser. Sign in again.")
        if not (code := request.args.get("code")):
            abort(400, "The sign-in was cancelled.")
        try:
            user = self._sign_in.finish(self._callback_url(), code, attempt["verifier"])
        except GitHubError as error:
            log.warning("a sign-in failed: %s", error)
            abort(400, "GitHub did not confirm the sign-in. Sign in again.")
        response = redirect(attempt["back"])
        response.delete_cookie(ATTEMPT)
        self._write(response, SESSION, vars(user))
        return response

    def _logout(self) -> Response:
        """Another site's form comes without the cookie, and so changes nothing."""
        response = redirect(address("home"), 303)
        if user := self.user():
            response.delete_cookie(SESSION)
            # So that a copy of the cookie is worthless too.
            with contextlib.suppress(GitHubError):
                self._sign_in.revoke(user)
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
